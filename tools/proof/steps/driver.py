"""Steps that use the driver directly: raw facts about it, and a neighbour that holds a GPU's memory."""

import json
import sys

from ..processes import Child
from ..step import SCRIPTS, Failed, OutOfTime, StepRun
from .common import compile_kernels, need_idle_gpus


def facts(run: StepRun) -> None:
    """Records how the real driver and torch behave, for correcting the stand-in. Judges none of it."""
    need_idle_gpus()
    right = compile_kernels(run, run.machine.capability)
    wrong = compile_kernels(run, run.machine.wrong_capability)
    count = _record(run, "driver_facts.py", sys.executable, SCRIPTS / "driver_facts.py", right, wrong)
    count += _record(run, "torch_facts.py", run.python, SCRIPTS / "torch_facts.py")
    count += _record(run, "torch_probe_facts.py", run.python, SCRIPTS / "torch_probe_facts.py")
    run.notes.append(f"{count} facts recorded")


def _record(run: StepRun, name: str, *command: object) -> int:
    """Save the facts that a script prints, also if it dies or hangs after some. Returns how many."""
    done = run.run_to_deadline(*command)
    lines = [line for line in done.stdout.splitlines() if line.startswith('{"fact"')]
    for record in map(json.loads, lines):
        run.results.fact(record["fact"], record["value"])
    if done.stopped:
        raise OutOfTime
    run.expect_success(name, done)
    return len(lines)


def neighbour(run: StepRun) -> None:
    """Beside a process that holds most of the memory, a check says so, and leaves a nearly full GPU alone."""
    need_idle_gpus()
    for mebibytes, status in ((2500, "passed"), (900, "skipped")):
        holder = run.start(sys.executable, SCRIPTS / "hold_memory.py", mebibytes)
        _wait_until_holding(run, holder)
        report = run.check(f"{mebibytes} MiB left", "--quick", "--min-free-memory", "50%")
        run.expect(f"{report.label}: exit code", report.code, 1)
        run.expect(f"{report.label}: errors", report.errors, {("memory-below-minimum", None)})
        run.expect(f"{report.label}: nvrtc on cuda:0", report.statuses(route="nvrtc", device="cuda:0"), {status})
        run.expect(f"{report.label}: the neighbour was still running", run.end(holder).stopped, True)


def _wait_until_holding(run: StepRun, holder: Child) -> None:
    while "holding" not in holder.printed():
        if holder.wait(0.05):
            raise Failed("the neighbour could not take the memory")
        if run.seconds_left <= 0:
            raise OutOfTime
