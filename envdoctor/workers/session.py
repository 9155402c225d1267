"""What the parts of one check share: its workers, its deadlines, and the record of its steps and probes."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import ParamSpec, Protocol, TypeVar

from ..model.options import Options
from ..model.report import Probe
from ..model.secrets import shorten
from ..model.steps import Step, StepName
from ..probes.worker.results import Built
from .outcome import Outcome
from .supervisor import Supervisor
from .worker import DISK_SECONDS, Timeout, Worker

T = TypeVar("T")
P = ParamSpec("P")
GPU_SECONDS, BUILD_SECONDS = 30.0, 600.0
#: Without persistence mode the driver starts the cards one by one, and 8 are reported to take up to 35 s.
SECONDS_FOR_A_CARD = 10.0
USUAL_MOST_CARDS = 8
LONGEST_DETAIL = 2000


class Progress(Protocol):
    def running(self, steps: list[str]) -> None:
        """These steps are running now, the oldest first."""

    def stressing(self, seconds: float) -> None:
        """The timed part of --deep begins."""


class Session:
    def __init__(self, supervisor: Supervisor, options: Options, progress: Progress | None = None) -> None:
        self.supervisor, self.options, self.progress = supervisor, options, progress
        self.gpu_timeout = options.timeout or GPU_SECONDS
        self.disk_timeout = options.timeout or DISK_SECONDS
        self.steps: dict[StepName, Step] = {}
        self.probes: list[Probe] = []
        self._card_counts: list[int] = []
        self._running: list[str] = []
        self._lock = threading.Lock()

    def count_cards(self, cards: int) -> None:
        """The PCI bus, NVML and CUDA each say how many there are, and any of them may be the first to answer."""
        self._card_counts.append(cards)

    def driver_timeout(self) -> float:
        """For a call that may have to start the driver."""
        cards = max(self._card_counts, default=0) or USUAL_MOST_CARDS
        return self.options.timeout or GPU_SECONDS + SECONDS_FOR_A_CARD * (cards - 1)

    def call(
        self, worker: Worker, label: str, timeout: Timeout, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> Outcome[T]:
        """Call a worker, and show `label` meanwhile."""
        with self._showing(label):
            return worker.call(timeout, function, *args, **kwargs)

    def step(
        self,
        worker: Worker,
        name: StepName,
        timeout: Timeout,
        function: Callable[P, T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Outcome[T]:
        """A call that the report lists."""
        started = time.monotonic()
        outcome = self.call(worker, name, timeout, function, *args, **kwargs)
        self.record(name, outcome, time.monotonic() - started)
        return outcome

    def record(self, name: StepName, outcome: Outcome[object], seconds: float = 0.0) -> None:
        """Of steps with one name, the first to fail is kept."""
        detail = outcome.result.note if isinstance(outcome.result, Built) else shorten(outcome.detail, LONGEST_DETAIL)
        with self._lock:
            earlier = self.steps.get(name)
            if not earlier or (not earlier.failed and outcome.status != "skipped"):
                self.steps[name] = Step(name, outcome.status, round(seconds, 3), detail, outcome.trace)

    @contextlib.contextmanager
    def _showing(self, label: str) -> Iterator[None]:
        self._show(self._running.append, label)
        try:
            yield
        finally:
            self._show(self._running.remove, label)

    def _show(self, change: Callable[[str], None], label: str) -> None:
        if self.progress:
            with self._lock:
                change(label)
                self.progress.running(self._running)
