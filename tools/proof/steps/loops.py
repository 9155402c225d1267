"""Steps that repeat a command."""

import statistics
import sys
import time

from ..step import ROOT, OutOfTime, StepRun
from .common import expect_no_alarm

#: Fewer runs than this say too little about alarms that come and go.
FEWEST_PRE_FLIGHTS = 10


def pre_flights(run: StepRun) -> None:
    """Up to 100 runs of `check --quick`, as many as fit, raise no alarm."""
    seconds: list[float] = []
    while len(seconds) < run.settings.pre_flights and not run.failures:
        if len(seconds) >= FEWEST_PRE_FLIGHTS and run.seconds_left < 2 * max(seconds):
            break
        started = time.monotonic()
        expect_no_alarm(run, run.check(f"run {len(seconds) + 1}", "--quick", "--min-gpus", run.machine.gpus))
        seconds.append(time.monotonic() - started)
    figures = f"{len(seconds)} runs: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
    run.notes.append(figures)
    run.results.timing(f"check --quick, {figures}")


def timings(run: StepRun) -> None:
    """Times `check --quick` beside torch's collect_env, and beside opening a context."""
    benchmark = ROOT / "tools/benchmark.py"
    done = run.run_to_deadline(sys.executable, benchmark, "--rounds", run.settings.timing_rounds, "gpu")
    figures = done.stdout
    if run.machine.rehearsal:
        figures = figures.replace("a real GPU", "the stand-in driver")
    run.results.timing(figures.rstrip())
    if done.stopped:
        raise OutOfTime
    if run.expect_success("benchmark.py", done):
        run.expect("benchmark.py found a GPU", "No GPU here" not in done.stdout, True)
