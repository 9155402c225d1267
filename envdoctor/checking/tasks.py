"""Runs one task: opens its route in a worker, probes each operation, and records what came of it."""

from dataclasses import replace
from typing import NamedTuple

from ..gather.collector import Collector
from ..model import steps
from ..model.packages import Package
from ..model.report import Mismatch, Probe, WrongValue
from ..model.routes import CPU
from ..model.secrets import shorten
from ..probes.worker import calls
from ..probes.worker.results import WrongAnswer
from ..workers.outcome import Outcome, reason_to_skip, skipped
from ..workers.session import LONGEST_DETAIL
from ..workers.worker import Worker
from .builds import Builds
from .imports import Imports, probes_of
from .plan import Task

#: After this many hangs, a route is given up on a device: every further one would cost a whole deadline.
MOST_HANGS = 2


class Opened(NamedTuple):
    worker: Worker
    outcome: Outcome[None]


class TaskRunner:
    def __init__(self, collector: Collector) -> None:
        self.collector, self.session, self.parents = collector, collector.session, collector.parents
        self.builds, self.imports = Builds(collector), Imports(collector)
        self.finished: list[Task] = []  # each with only the operations that passed

    def timeout(self, task: Task) -> float:
        return self.session.disk_timeout if task.device == CPU or task.slow else self.session.gpu_timeout

    def run(self, task: Task, worker: Worker | None = None) -> list[Probe]:
        """A `worker` that has a context already saves opening another. It is left running unless it fails."""
        probes: list[Probe] = []
        while remaining := task.ops[len(probes) :]:
            hangs = sum(probe.status == "timeout" for probe in probes)
            if skip := task.skipped(f"{task.route_name} hung {hangs} times" if hangs >= MOST_HANGS else None).skip:
                probes += [self.probe_of(op, task.route_name, task.device, skipped(skip)) for op in remaining]
            else:
                probes += self._run_until_failure(task, remaining, worker)
                worker = None
        self.session.probes.extend(probes)
        self.finished.append(replace(task, ops=tuple(probe.op for probe in probes if probe.status == "passed")))
        return probes

    def _run_until_failure(self, task: Task, ops: tuple[str, ...], lent: Worker | None) -> list[Probe]:
        """Many CUDA errors spoil the context for good, so what is left after one gets a new process."""
        worker, opening = self.open(task, lent)
        probes, sound = [], opening.passed
        if not opening.passed:
            probes = [self.probe_of(op, task.route_name, task.device, while_opening(opening)) for op in ops]
        for op in ops if opening.passed else ():
            label = f"{task.route_name} {op} on {task.device}"
            outcome = self.session.call(worker, label, self.timeout(task), calls.probe, op)
            probes.append(self.probe_of(op, task.route_name, task.device, outcome))
            if not (sound := outcome.passed):
                break
        if worker is not lent or not sound:
            worker.close()
        return probes

    def open(self, task: Task, worker: Worker | None = None) -> Opened:
        """Waits for the route's build or import. If that failed, the outcome is a skip that says so."""
        label, ordinal = f"open {task.route_name} on {task.device}", task.ordinal
        timeout = max(self.timeout(task), self.session.driver_timeout())
        if isinstance(task.route, Package):
            worker = self.imports.worker(task.route)
            probes = probes_of(task.route)
            return Opened(worker, self.session.call(worker, label, timeout, calls.open_library, ordinal, probes))
        built = self.builds.start(task.route, self.sm_of(task.device)).result()
        if not built.passed:
            reason = reason_to_skip(steps.building(task.route), built)
            return Opened(self.session.supervisor.no_worker(reason), skipped(reason))
        path = built.value.path
        if task.route == "extension":
            worker = self.parents.with_torch()
            return Opened(worker, self.session.call(worker, label, timeout, calls.open_extension, ordinal, path))
        if ordinal is None:
            worker = self.parents.plain.fork()
            return Opened(worker, self.session.call(worker, label, timeout, calls.open_host, path))
        if not worker or worker.death:
            worker = self.collector.gpus.started_worker()
        return Opened(worker, self.session.call(worker, label, timeout, calls.open_cubin, ordinal, path))

    def sm_of(self, device: str) -> int | None:
        if device == CPU:
            return None
        return next((gpu.sm for gpu in self.collector.gpus.found.result().gpus if gpu.device == device), None)

    def probe_of(self, op: str, route: str, device: str, outcome: Outcome[WrongAnswer | None]) -> Probe:
        """For a call that returns what was wrong, or None when the answer was right."""
        detail = shorten(outcome.detail, LONGEST_DETAIL)
        if outcome.trace and outcome.status != "error":
            detail += f"\n{outcome.trace}"
        probe = Probe(op, route, device, outcome.status, detail, code=outcome.code)
        if wrong := outcome.result:
            first = tuple(WrongValue(*value) for value in wrong.first)
            mismatch = Mismatch(wrong.kind, wrong.case, wrong.output, wrong.differing, wrong.total, first)
            probe = replace(probe, status="mismatch", mismatch=mismatch)
        if probe.failed and device != CPU:
            probe = replace(probe, memory=self.collector.gpus.memory_now(device))
        return probe


def while_opening(outcome: Outcome[object]) -> Outcome[None]:
    """A failure to open a route, as the outcome of each of its operations. A death says nothing of where it was."""
    if outcome.status in ("crashed", "timeout"):
        return replace(outcome.failure, detail=f"{outcome.detail}, while opening the device")
    return outcome.failure
