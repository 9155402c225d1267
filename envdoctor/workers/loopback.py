"""A worker that connects to the doctor, for Windows. There a socket cannot be counted on to survive being inherited."""

import contextlib
import os
import socket
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..probes.worker import protocol
from .worker import Worker

if TYPE_CHECKING:
    from .supervisor import Supervisor

#: How often it looks whether the process has ended, and how long whoever connects has to say the secret.
LOOK_SECONDS, SECRET_SECONDS = 0.1, 10.0


class LoopbackWorker(Worker):
    """Any program on this machine could connect too, so the worker proves itself with a secret."""

    def __init__(self, supervisor: "Supervisor") -> None:
        super().__init__(supervisor)
        self._secret = os.urandom(16).hex()
        self._listener: socket.socket | None = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(LOOK_SECONDS)
        self.address = f"{self._listener.getsockname()[1]}:{self._secret}"

    def _await_connection(self, limit: Callable[[], float]) -> None:
        started = time.monotonic()
        while self._listener:
            if self.supervisor.cancelled or self._has_ended():
                raise EOFError
            if time.monotonic() > started + limit():
                raise TimeoutError
            with contextlib.suppress(TimeoutError):
                self._admit(self._listener.accept()[0])

    def _admit(self, connection: socket.socket) -> None:
        connection.settimeout(SECRET_SECONDS)
        said = b""
        with contextlib.suppress(OSError):
            said = connection.recv(len(self._secret))
        if said == self._secret.encode():
            self.channel.socket.close()
            self.channel = protocol.Channel(connection)
            self._stop_listening()
        else:
            connection.close()

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None

    def _has_ended(self) -> bool:
        return self.poll() is not None

    def dismiss(self) -> None:
        with self.lock:
            self._stop_listening()
            super().dismiss()
