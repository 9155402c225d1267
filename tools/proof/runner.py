"""Runs steps one after another within a budget, and says honestly how each ended."""

import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from .machine import Machine
from .results import Results
from .step import Failed, OutOfTime, Settings, Skipped, Step, StepRun


class Status(Enum):
    PASSED = "passed"
    REHEARSED = "rehearsed"  # would have passed, but the driver is not a real one
    FAILED = "FAILED"
    SKIPPED = "skipped"
    UNFINISHED = "unfinished"  # the budget ran out, or the run was interrupted
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Outcome:
    step: str
    status: Status
    seconds: float = 0.0
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        heading = f"{self.status.value:<11}{self.step:<20}{self.seconds:6.1f} s"
        return "\n    ".join([heading, *self.details])


class Runner:
    def __init__(self, machine: Machine, settings: Settings, results: Results, budget: float) -> None:
        self.machine, self.settings, self.results = machine, settings, results
        self.deadline = time.monotonic() + budget
        self.interrupted = False

    def run(self, step: Step) -> Outcome:
        seconds = min(step.seconds, self.deadline - time.monotonic())
        if self.interrupted:
            outcome = Outcome(step.name, Status.NOT_RUN, details=("the run was interrupted",))
        elif seconds <= 0:
            outcome = Outcome(step.name, Status.NOT_RUN, details=("the budget was spent",))
        else:
            outcome = self._attempt(step, seconds)
            self.results.timing(f"step {step.name}: {outcome.seconds:.1f} s, {outcome.status.value}")
        self.results.summary(str(outcome))
        return outcome

    def _attempt(self, step: Step, seconds: float) -> Outcome:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="proof-", ignore_cleanup_errors=True) as scratch:
            run = StepRun(step.name, seconds, self.machine, self.settings, self.results, Path(scratch))
            try:
                status = self._call(step, run, whole_limit=seconds == step.seconds)
            finally:
                run.end_all()
        if run.failures:
            status = Status.FAILED
        return Outcome(step.name, status, time.monotonic() - started, (*run.failures, *run.notes))

    def _call(self, step: Step, run: StepRun, whole_limit: bool) -> Status:
        """The step's status, unless it has noted a failure."""
        try:
            step.function(run)
        except Skipped as reason:
            run.notes.append(str(reason))
            return Status.SKIPPED
        except KeyboardInterrupt:
            self.interrupted = True
            run.notes.append("the run was interrupted")
            return Status.UNFINISHED
        except OutOfTime:
            if not whole_limit:
                run.notes.append("the budget ran out")
                return Status.UNFINISHED
            run.failures.append(f"it did not end within its {step.seconds:g} s")
        except Failed as failure:
            run.failures.append(str(failure))
        except Exception as error:
            self.results.output(traceback.format_exc())
            run.failures.append(f"the step itself raised {error!r}")
        return Status.REHEARSED if self.machine.rehearsal else Status.PASSED


def exit_code(outcomes: Sequence[Outcome]) -> int:
    """As envdoctor's own: 0 for a pass, 1 for a failure, 3 where something was not shown."""
    statuses = {outcome.status for outcome in outcomes}
    if Status.FAILED in statuses:
        return 1
    return 0 if statuses == {Status.PASSED} else 3


def tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.status.value for outcome in outcomes)
    return ", ".join(f"{count} {status}" for status, count in counts.items())
