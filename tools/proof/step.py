"""A step of the proof, and what it works with: commands under a deadline, and a list of unmet expectations."""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .machine import Machine
from .processes import Child, Finished
from .reports import Report
from .results import Results

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(__file__).with_name("scripts")
ENVDOCTOR = (sys.executable, "-m", "envdoctor")


class Skipped(Exception):
    """The machine does not allow this step."""


class Failed(Exception):
    """The step has failed, and cannot go on."""


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    python: Path | None = None  # the environment to examine, if not the proof's own
    sources: Path | None = None  # holds the source distributions
    builds: Path | None = None  # keeps what is built from them
    deep_seconds: float = 30
    pre_flights: int = 100
    timing_rounds: int = 3


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float  # its time limit
    function: Callable[["StepRun"], None]
    needs_sources: bool = False

    @property
    def description(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]


class StepRun:
    """One run of one step. An unmet expectation is noted and the step goes on, so that one run tells all it can."""

    def __init__(
        self, name: str, seconds: float, machine: Machine, settings: Settings, results: Results, scratch: Path
    ) -> None:
        self.name, self.machine, self.settings, self.results, self.scratch = name, machine, settings, results, scratch
        self.deadline = time.monotonic() + seconds
        self.python = settings.python or Path(sys.executable)
        self.python_option = ["--python", settings.python] if settings.python else []
        self.failures: list[str] = []
        self.notes: list[str] = []
        self.children: list[Child] = []
        self.cwd = scratch / "cwd"  # empty, since envdoctor looks for packages in the current folder
        self.cwd.mkdir()

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def expect(self, what: str, actual: object, expected: object) -> None:
        if actual != expected:
            self.failures.append(f"{what}: expected {expected}, got {actual}")

    def expect_success(self, what: str, done: Finished) -> bool:
        if done.code:
            self.failures.append(f"{what} ended with code {done.code}: {last_line(done.output)}")
        return done.code == 0

    def start(
        self,
        *command: object,
        packages: Path | None = None,
        cwd: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Child:
        """Start a command that can import this checkout's envdoctor, and what is in the folder `packages`."""
        if self.seconds_left <= 0:
            raise OutOfTime
        path = [packages, ROOT, os.environ.get("PYTHONPATH")]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(str(folder) for folder in path if folder),
            "PYTHONUNBUFFERED": "1",
            "TMPDIR": str(self.scratch),
            **(variables or {}),
        }
        if self.machine.toolkit:
            environment["CUDA_HOME"] = str(self.machine.toolkit)
        words = [str(word) for word in command]
        child = Child(words, environment, cwd or self.cwd, self.scratch)
        self.children.append(child)
        if cwd:
            child.title += f" (in {cwd})"
        self.results.output(f"[{self.name}] $ {child.title}")
        return child

    def end(self, child: Child, log_stdout: bool = True) -> Finished:
        done = child.end()
        self.children.remove(child)
        ending = "was stopped" if done.stopped else f"ended with code {done.code}"
        self.results.output(f"[{self.name}] {child.title} {ending} after {done.seconds:.1f} s")
        self.results.output(done.output if log_stdout else done.stderr)
        return done

    def end_all(self) -> None:
        for child in list(self.children):
            self.end(child)

    def run_to_deadline(
        self, *command: object, cwd: Path | None = None, variables: Mapping[str, str] | None = None
    ) -> Finished:
        """For a caller that keeps the output of a command that was stopped, and then raises OutOfTime itself."""
        child = self.start(*command, cwd=cwd, variables=variables)
        child.wait(self.seconds_left)
        return self.end(child)

    def run(self, *command: object, cwd: Path | None = None, variables: Mapping[str, str] | None = None) -> Finished:
        done = self.run_to_deadline(*command, cwd=cwd, variables=variables)
        if done.stopped:
            raise OutOfTime
        return done

    def envdoctor(self, label: str, *arguments: object, packages: Path | None = None) -> Report:
        """Run an envdoctor command that prints its report, and save that."""
        child = self.start(*ENVDOCTOR, *arguments, "--format", "json", packages=packages)
        child.wait(self.seconds_left)
        done = self.end(child, log_stdout=False)
        report = self.keep_report(label, done, done.stdout)
        self.expect(f"{label}: processes left behind", done.left_behind, 0)
        return report

    def check(self, label: str, *arguments: object, packages: Path | None = None) -> Report:
        return self.envdoctor(label, "check", *self.python_option, *arguments, packages=packages)

    def keep_report(self, label: str, done: Finished, text: str) -> Report:
        """Save the report of a command, also the partial one of a command that was stopped."""
        try:
            report = Report(label, done.code, json.loads(text))
        except json.JSONDecodeError:
            self.results.output(text)
            if done.stopped:
                raise OutOfTime from None
            raise Failed(f"{label}: no report, and exit code {done.code}: {last_line(done.output)}") from None
        self.results.report(self.name, label, report.json)
        self.results.output(f"{label}: {report.json['verdict']}. {report.json['headline']}")
        if done.stopped:
            raise OutOfTime
        return report


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
