"""Runs the script as `python` would. torch is not imported until the script imports it."""

from __future__ import annotations

import atexit
import builtins
import os
import runpy
import sys
import types
from typing import Any

from .. import libraries
from ..worker.import_hook import after_import, follow
from . import alarm


def _watch(torch: types.ModuleType) -> None:
    from . import hooks

    hooks.install()


def _hide_our_frames(kind: Any, error: BaseException, trace: Any) -> None:
    frames = []
    while trace:
        frames.append(trace)
        trace = trace.tb_next
    for frame in reversed(frames):
        if not frame.tb_frame.f_code.co_filename.startswith(alarm.OURS):
            trace = types.TracebackType(trace, frame.tb_frame, frame.tb_lasti, frame.tb_lineno)
    sys.__excepthook__(kind, error.with_traceback(trace), trace)


def main(argv: list[str]) -> None:
    """argv is: the settings of alarm.py, then `-m MODULE` or the script, then its arguments."""
    alarm.configure(argv[0])
    atexit.register(alarm.finish)  # the first to be registered runs last
    follow(name for name in libraries.names() if name != "torch")
    after_import("torch", _watch)
    sys.excepthook = _hide_our_frames
    main_module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main_module).update(__builtins__=builtins, __cached__=None)
    try:
        _run(argv[1:], main_module)
    except BaseException as error:
        alarm.note_ending(error)
        raise
    finally:
        if alarm.stopped:  # even if the script caught the stop, and went on to exit in its own way
            raise SystemExit(1)


def _run(argv: list[str], main_module: types.ModuleType) -> None:
    if argv[0] == "-m":
        sys.argv = argv[1:]
        sys.path.insert(0, os.getcwd())
        runpy._run_module_as_main(argv[1])  # type: ignore[attr-defined]
        return
    sys.argv = argv
    path = main_module.__file__ = os.path.abspath(argv[0])
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(main_module))
