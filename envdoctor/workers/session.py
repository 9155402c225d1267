"""What the stages of one check share: its workers, its threads, and the record of steps and probes."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, Protocol, TypeVar

from ..model.options import Options
from ..model.report import Probe
from ..model.steps import Step
from .supervisor import Outcome, Supervisor, Worker

T = TypeVar("T")
P = ParamSpec("P")
GPU_SECONDS, DISK_SECONDS, BUILD_SECONDS = 30.0, 180.0, 600.0


class Progress(Protocol):
    def running(self, steps: list[str]) -> None:
        """These steps are running now, the oldest first."""

    def stressing(self, seconds: float) -> None:
        """The timed part of --deep begins."""


class Bench:
    def __init__(self, supervisor: Supervisor, options: Options) -> None:
        self.supervisor, self.options = supervisor, options
        self.progress: Progress | None = None
        self.gpu_timeout = options.timeout or GPU_SECONDS
        self.disk_timeout = options.timeout or DISK_SECONDS
        self.steps: dict[str, Step] = {}
        self.probes: list[Probe] = []
        self._running: list[str] = []
        self._lock = threading.Lock()

    def call(self, worker: Worker, label: str, function: str, *args: object, timeout: float | None = None) -> Outcome:
        """Call a worker, and show `label` meanwhile. The default deadline is that of a GPU step."""
        self._show(self._running.append, label)
        try:
            return worker.call(function, *args, timeout=timeout or self.gpu_timeout)
        finally:
            self._show(self._running.remove, label)

    def step(self, worker: Worker, name: str, function: str, *args: object, timeout: float | None = None) -> Outcome:
        """A call that the report lists. The default deadline is that of an import."""
        started = time.monotonic()
        outcome = self.call(worker, name, function, *args, timeout=timeout or self.disk_timeout)
        self.record(name, outcome, time.monotonic() - started)
        return outcome

    def record(self, name: str, outcome: Outcome, seconds: float = 0.0) -> None:
        """Of steps with one name, the first to fail is kept."""
        note = outcome.value.get("note", "") if isinstance(outcome.value, dict) else ""
        with self._lock:
            if name not in self.steps or (not self.steps[name].failed and outcome.status != "skipped"):
                self.steps[name] = Step(
                    name, outcome.status, round(seconds, 3), outcome.detail[:2000] or note, outcome.trace
                )

    def _show(self, change: Callable[[str], None], label: str) -> None:
        if self.progress:
            with self._lock:
                change(label)
                self.progress.running(self._running)


def spawn(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Run in a thread of its own. Threads only wait, on workers and on each other, so a pool could deadlock."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
