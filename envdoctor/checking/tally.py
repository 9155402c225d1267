"""Adds up the runs of --deep into one probe for each operation and phase. That probe keeps the first failure."""

from dataclasses import replace

from ..model.report import Phase, Probe
from ..probes.worker.results import Batch, WrongAnswer
from ..workers.outcome import Outcome, skipped
from .plan import Task
from .tasks import TaskRunner


class Tally:
    def __init__(self, runner: TaskRunner, task: Task) -> None:
        self.runner, self.task = runner, task
        self._probes: dict[tuple[str, Phase], Probe] = {}

    @property
    def probes(self) -> list[Probe]:
        return list(self._probes.values())

    def runs(self, op: str, phase: Phase) -> int:
        probe = self._probes.get((op, phase))
        return (probe.runs or 0) if probe else 0

    def add(self, op: str, phase: Phase, outcome: Outcome[Batch | None]) -> None:
        batch = outcome.result
        if not batch:  # the worker died, or could not be had
            failed = int(outcome.status != "skipped")
            self._count(op, phase, outcome.failure, failed, failed)
        elif batch.error:
            first: Outcome[WrongAnswer | None] = Outcome("error", detail=batch.error, code=batch.code)
            if batch.wrong:
                first = Outcome("passed", batch.first_wrong)
            self._count(op, phase, first, max(batch.runs, 1), batch.wrong + 1)
        elif batch.runs:
            self._count(op, phase, Outcome("passed", batch.first_wrong), batch.runs, batch.wrong)
        else:
            self._count(op, phase, skipped("memory ran out before any run reached it"), 0, 0)

    def _count(self, op: str, phase: Phase, outcome: Outcome[WrongAnswer | None], runs: int, failures: int) -> None:
        earlier = self._probes.get((op, phase))
        if earlier and (earlier.failed or outcome.status == "skipped"):
            probe = earlier
        else:
            probe = self.runner.probe_of(op, self.task.route_name, self.task.device, outcome)
        if earlier:
            runs, failures = runs + (earlier.runs or 0), failures + (earlier.failures or 0)
        self._probes[op, phase] = replace(probe, phase=phase, runs=runs, failures=failures)
