"""What crosses between the doctor and a worker: one line of JSON each way, on a socket of their own.

A request is `{"call": "module:function", "args": [...], "kwargs": {...}}`. A module that starts with a dot is inside
probes/. The reply is `{"value": ...}`, or `{"status": "error" | "skipped", "detail": ..., "trace": ..., "code": ...}`.
"""

from __future__ import annotations

import json
import os
import socket
from typing import Any, Sequence

from ..platforms import system

#: Set in every worker's environment, so that workers of one job know each other among a GPU's processes.
JOB_MARKER = "ENVDOCTOR_JOB"


class Skip(Exception):
    """This step cannot be tried here. The message is the reason."""


class Failure(Exception):
    """This step failed, and the message says all that there is to say. No traceback is kept."""

    code: int | None = None  # the CUDA driver's, where one of its calls failed


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}".strip()


def their_frames(error: BaseException) -> str:
    """The end of its traceback, without our own frames."""
    import importlib
    import traceback

    ours = (os.path.dirname(os.path.dirname(__file__)), "<frozen", os.path.dirname(importlib.__file__))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    return "".join(traceback.format_list(frames[-6:]))


def error_code(error: BaseException) -> int | None:
    return error.code if isinstance(error, Failure) else None


class Channel:
    """One end of the socket. Requests and replies alternate, so a line never has another behind it."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.descriptors: list[int] = []  # that came with the last message

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        system.send(self.socket, json.dumps(message, default=vars).encode() + b"\n", descriptors)

    def receive(self) -> Any:
        """The next message. Raises EOFError once the other end is gone."""
        chunks = [b""]
        self.descriptors = []
        while not chunks[-1].endswith(b"\n"):
            chunk, descriptors = system.receive(self.socket, 1 << 16)
            if not chunk:
                raise EOFError
            chunks.append(chunk)
            self.descriptors += descriptors
        return json.loads(b"".join(chunks))
