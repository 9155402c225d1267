"""envdoctor's kernels under compute-sanitizer."""

import os
import re
import shutil
import sys

from ..step import SCRIPTS, OutOfTime, Skipped, StepRun
from .common import compile_kernels, need_toolkit

REFUSAL = "Device not supported"
#: The last line of memcheck or of racecheck, when it has watched a program and found nothing.
CLEAN = re.compile(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards")


def memcheck(run: StepRun) -> None:
    """compute-sanitizer finds no bad memory access in the kernels."""
    _sanitize(run, "memcheck")


def racecheck(run: StepRun) -> None:
    """compute-sanitizer finds no race in the kernels' shared memory."""
    _sanitize(run, "racecheck")


def _sanitize(run: StepRun, tool: str) -> None:
    folders = [os.environ["PATH"], str(need_toolkit(run) / "bin")]
    sanitizer = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
    if not sanitizer:
        raise Skipped("compute-sanitizer is not installed")
    program = [sys.executable, SCRIPTS / "launch_kernels.py", compile_kernels(run, run.machine.capability)]
    done = run.run_to_deadline(sanitizer, "--tool", tool, "--error-exitcode", 9, *program)
    if REFUSAL in done.output:
        raise Skipped(f'compute-sanitizer says "{REFUSAL}"')
    if done.stopped:
        raise OutOfTime
    if run.expect_success(tool, done):
        run.expect("the kernels ran, and were right", "every answer is right" in done.stdout, True)
        run.expect(f"{tool} gave a clean summary", bool(CLEAN.search(done.output)), True)
