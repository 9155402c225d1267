"""Workers where there is no fork. A copy of a worker is a new process that is given the same calls again.

That costs an import of torch, so a process is never left idle or thrown away while it could serve. A worker that is
forked hands its own process to the first copy that needs one, and a copy that only computed on the CPU hands it on.
"""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

from ..probes.worker import calls
from .outcome import Outcome, skipped
from .worker import LOOK_SECONDS, Timeout, Worker

if TYPE_CHECKING:
    from .supervisor import Supervisor

T = TypeVar("T")
P = ParamSpec("P")


class Call(NamedTuple):
    timeout: Timeout
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def make(self, process: Worker) -> Outcome[Any]:
        return process.call(self.timeout, self.function, *self.args, **self.kwargs)

    @property
    def only_borrows(self) -> bool:
        """Whether a worker that begins with this call imports no other library, holds no GPU, and is soon closed."""
        return self.function is calls.describe_torch or (self.function is calls.open_library and self.args[0] is None)


class Snapshot:
    """The state of a worker when it was forked: the calls that led to it, and a process that is in it, if any."""

    def __init__(
        self, supervisor: "Supervisor", command: Sequence[str], history: Sequence[Call] = (), idle: Worker | None = None
    ) -> None:
        self.supervisor, self.command, self.history = supervisor, command, history
        self._idle = idle
        self._is_lent = self._is_closed = False
        self._borrowers_waiting = 0
        self._changed = threading.Condition()

    def take(self, borrowing: bool) -> Worker:
        """Borrowers go first, one at a time. A process that could not be brought to this state is dead."""
        with self._changed:
            self._borrowers_waiting += borrowing
            while (self._is_lent or (self._borrowers_waiting and not borrowing)) and not self.supervisor.cancelled:
                self._changed.wait(LOOK_SECONDS)
            self._borrowers_waiting -= borrowing
            self._is_lent = borrowing
            process, self._idle = self._idle, None
        return process or self._replayed()

    def _replayed(self) -> Worker:
        process = self.supervisor.start_process(self.command)
        for call in self.history:
            outcome = call.make(process)
            if not outcome.passed:
                process.death = outcome.failure
                break
        return process

    def give_back(self, process: Worker, is_sound: bool) -> None:
        with self._changed:
            if is_sound and not self._is_closed:
                self._idle = process
            else:
                process.close()
            self._is_lent = False
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            if self._idle:
                self._idle.close()
            self._idle = None


class ReplayingWorker(Worker):
    """It has no process until it is called."""

    def __init__(self, origin: Snapshot) -> None:
        super().__init__(origin.supervisor)
        self.far_end.close()  # the sockets that it uses are its process's
        self.channel.socket.close()
        self._origin = origin
        self._process: Worker | None = None
        self._calls: list[Call] = []  # that its process has had since the origin
        self._snapshots: list[Snapshot] = []
        self._has_borrowed = self._has_failed = False

    def call(self, timeout: Timeout, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Outcome[T]:
        call = Call(timeout, function, args, kwargs)
        with self.lock:
            if self.death:
                return self.death
            if not self._process:
                self._process, self._has_borrowed = self._origin.take(call.only_borrows), call.only_borrows
            outcome = call.make(self._process)
            self.death = self._process.death
            self._has_failed |= outcome.status not in ("passed", "skipped")
            if outcome.passed:
                self._calls.append(call)
            return outcome

    def fork(self) -> Worker:
        with self.lock:
            if self._process and not self.death:
                history = [*self._origin.history, *self._calls]
                self._origin = Snapshot(self.supervisor, self._origin.command, history, self._process)
                self._snapshots.append(self._origin)
                self._process, self._calls = None, []
            child = ReplayingWorker(self._origin)
            child.death = self.death
            return child

    def dismiss(self) -> None:
        self.close()

    def close(self) -> None:
        with self.lock:
            if self._process and self._has_borrowed:
                self._origin.give_back(self._process, is_sound=not (self.death or self._has_failed))
            elif self._process:
                self._process.close()
            self._process = None
            self.death = self.death or skipped("the worker was closed")
            for snapshot in self._snapshots:
                snapshot.close()
