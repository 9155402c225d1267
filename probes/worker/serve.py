"""A worker: a process that calls functions for the doctor, and can be forked to hand on what it has imported."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import os
import signal
import socket
import sys
from typing import Any, Callable, NoReturn, Sequence

from ..platforms import system
from .protocol import Channel, Failure, Skip, describe_error, error_code, their_frames

PACKAGE = __name__.rsplit(".", 2)[0]
PR_SET_PDEATHSIG = 1
_channel: Channel


def main(argv: list[str]) -> NoReturn:
    """argv has the doctor's address and the temporary folder, which a wrapper script might drop from TMPDIR."""
    prepare(argv[1])
    _serve(system.connect(argv[0]))


def prepare(scratch: str) -> None:
    system.prepare_worker(scratch)
    faulthandler.enable(2)


def _serve(connection: socket.socket) -> NoReturn:
    global _channel
    _channel = Channel(connection)
    connection.set_inheritable(False)
    with contextlib.suppress(EOFError, OSError):
        while True:
            _channel.send(_answer(_channel.receive()))
    os._exit(0)  # a library's exit handlers are slow, and may crash


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    module, _, name = request["call"].partition(":")
    try:
        function = getattr(importlib.import_module(module, PACKAGE), name)
        return {"value": function(*request["args"], **request["kwargs"])}
    except Skip as reason:
        return {"status": "skipped", "detail": str(reason)}
    except BaseException as error:  # a library that calls sys.exit has failed too
        trace = "" if isinstance(error, Failure) else their_frames(error)
        return {"status": "error", "detail": describe_error(error), "trace": trace, "code": error_code(error)}


def fork(log: str) -> int:
    """Start a copy of this worker on the socket that came with the request, and return its process id."""
    if sys.platform == "win32":
        raise NotImplementedError
    (descriptor,) = _channel.descriptors
    try:
        pid = serve_in_a_fork(descriptor, log, _channel.socket.close)
    except OSError as error:
        raise Failure(f"cannot fork: {error.strerror}") from None
    finally:
        os.close(descriptor)
    with contextlib.suppress(OSError):
        os.setpgid(pid, pid)  # a group of its own, so that it can be killed with whatever it starts
    return pid


def serve_in_a_fork(descriptor: int, log: str, first: Callable[[], None]) -> int:
    """The new process calls `first`, and then answers on that socket. It never returns."""
    if sys.platform == "win32":
        raise NotImplementedError
    sys.stdout.flush()
    pid = os.fork()
    if pid:
        return pid
    try:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        first()
        _serve(socket.socket(fileno=descriptor))
    except BaseException as error:
        os.write(2, f"{describe_error(error)}\n".encode(errors="replace"))
    finally:
        os._exit(1)


def poll(pid: int) -> int | None:
    """How a fork ended: its exit code, minus its signal, or None while it lives. Never waits."""
    if sys.platform == "win32":
        raise NotImplementedError
    try:
        found, status = os.waitpid(pid, os.WNOHANG)
    except ChildProcessError:  # whoever started us ignores SIGCHLD, and then no exit code is kept
        return 0
    if not found:
        return None
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def preload(modules: Sequence[str], path: Sequence[str]) -> None:
    """For a worker of the doctor's own interpreter: import modules once, for every later fork."""
    sys.path[:] = path
    system.allow_many_open_files()  # the audit keeps a file open for each library that it maps
    gc.set_threshold(100_000)  # its forks make little garbage, and a collection copies every page that it visits
    for module in modules:
        importlib.import_module(module)
