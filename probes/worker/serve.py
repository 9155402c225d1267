"""A worker: a process that calls functions for the doctor, and can be forked to hand on what it has imported."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import importlib
import os
import resource
import signal
import socket
import sys
from typing import Any, NoReturn

from .protocol import Channel, Failure, Skip

PACKAGE = __name__.rsplit(".", 2)[0]
PR_SET_PDEATHSIG = 1
_channel: Channel


def main(argv: list[str]) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are expected, and a core of torch takes gigabytes
    faulthandler.enable()
    _serve(int(argv[0]))


def _serve(descriptor: int) -> NoReturn:
    global _channel
    os.set_inheritable(descriptor, False)
    _channel = Channel(socket.socket(fileno=descriptor))
    with contextlib.suppress(EOFError, OSError):
        while True:
            _channel.send(_answer(_channel.receive()))
    os._exit(0)  # the patient's exit handlers are slow, and may crash


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    module, _, function = request["call"].partition(":")
    try:
        return {"value": getattr(importlib.import_module(module, PACKAGE), function)(*request["args"])}
    except Skip as reason:
        return {"status": "skipped", "detail": str(reason), "trace": ""}
    except Failure as failure:
        return {"status": "error", "detail": str(failure), "trace": ""}
    except BaseException as error:  # a library that calls sys.exit has failed too
        import traceback

        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(
                (os.path.dirname(os.path.dirname(__file__)), "<frozen", os.path.dirname(importlib.__file__))
            )
        ]
        trace = "".join(traceback.format_list(frames[-6:]))
        return {"status": "error", "detail": f"{type(error).__name__}: {error}".strip(), "trace": trace}


def fork(log: str) -> int:
    """Start a copy of this worker on the socket that came with the request, and return its process id."""
    (descriptor,) = _channel.descriptors
    sys.stdout.flush()
    pid = os.fork()
    if pid:
        os.close(descriptor)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)  # a group of its own, so that it can be killed with whatever it starts
        return pid
    _channel.socket.close()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    _serve(descriptor)


def poll(pid: int) -> int | None:
    """How a fork ended: its exit code, minus its signal, or None while it lives. Never waits."""
    found, status = os.waitpid(pid, os.WNOHANG)
    if not found:
        return None
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def preload(modules: list[str], path: list[str] | None = None) -> None:
    """Import modules once, for every later fork."""
    if path is not None:
        sys.path[:] = path
    for module in modules:
        importlib.import_module(module, PACKAGE)
