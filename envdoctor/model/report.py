"""The report. JSON is its stored form, and report.schema.json is generated from these classes."""

import os
from dataclasses import dataclass
from typing import Any, Literal

from .facts import Facts
from .frozen import frozen
from .machine import GpuMemory
from .needs import Need
from .options import Options
from .plan import Plan
from .steps import FAILED, Status, Step

SCHEMA = 1
#: In a text of these fields, a line that is indented by two spaces is a shell command.
FIELDS_WITH_COMMANDS = ("fix", "passed_over", "problem")

Severity = Literal["error", "warning", "info"]
Layer = Literal["driver", "gpu", "memory", "toolkit", "torch", "extension", "project", "system", "data"]
Verdict = Literal["pass", "warn", "fail", "incomplete"]
Phase = Literal["once", "repeated", "side-stream", "squeezed"]
InputState = Literal["checked", "damaged", "not recognised", "unsupported", "not data"]


@frozen
class WrongValue:
    """One wrong value."""

    index: int
    expected: str
    actual: str


@frozen
class Mismatch:
    """How an answer was wrong."""

    kind: Literal["never written", "partly written", "wrong values", "wrong size", "wrote out of bounds"]
    case: str
    output: str
    differing: int
    total: int
    first: tuple[WrongValue, ...] = ()


@frozen
class Probe:
    """One operation, down one route, on one device."""

    op: str
    route: str
    device: str
    status: Status
    detail: str = ""  # the error, or the reason for a skip
    mismatch: Mismatch | None = None
    memory: GpuMemory | None = None  # at the moment of a failure
    phase: Phase = "once"
    runs: int | None = None
    failures: int | None = None
    peer: str | None = None  # where a copy went
    code: int | None = None  # the CUDA driver's, where one of its calls failed

    @property
    def label(self) -> str:
        """How a finding cites it."""
        where = f"{self.device} to {self.peer}" if self.peer else self.device
        return f"{self.route} {self.op} on {where}, {self.phase}"

    @property
    def failed(self) -> bool:
        return self.status in FAILED


@frozen
class Finding:
    """One cause. In `fix`, a line indented by two spaces is a shell command."""

    id: str
    severity: Severity
    layer: Layer
    summary: str
    evidence: tuple[str, ...] = ()
    fix: str = ""
    package: str | None = None
    devices: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()  # what `fix` says, as data
    cites: tuple[str, ...] = ()  # the failed probes and steps that it accounts for
    effects: tuple[str, ...] = ()  # the ids of the findings that follow from it, and have joined it


@frozen
class Rank:
    """One task of a --distributed check."""

    rank: int
    state: Literal["ok", "missing", "hung", "wrong", "error", "waiting"]
    node: str | None = None
    verdict: Verdict | None = None  # of its own check
    gpus_tested: int = 0
    detail: str = ""
    timed_out: bool = False  # with the state `error`: it entered the all-reduce, which never ended


@frozen
class Cause:
    """A likely cause of the error in a log."""

    id: str
    layer: Layer
    state: Literal["confirmed", "possible", "ruled-out"]
    summary: str
    evidence: tuple[str, ...] = ()
    fix: str = ""
    upstream: str | None = None  # a known bug, fix or workaround


#: An error that may have ended the job, one that the job went on after, or a warning in a log that has no error.
LogLevel = Literal["error", "survived", "warning"]


@frozen
class LogError:
    """The first real error in a log."""

    line: int
    text: str
    library: str | None = None  # that was running or being built
    fix: str = ""  # the next step, where the error has no cause in the machine, the install or the data
    before: str = ""  # a complaint just above its traceback, with its line's number, which may be the reason
    level: LogLevel = "error"
    later: str = ""  # another traceback further down, with its line's number


@frozen
class Input:
    """What `data` made of one file."""

    path: str
    recognised: tuple[str, ...] = ()
    unrecognised: tuple[str, ...] = ()
    state: InputState | None = None
    files: int = 1  # more, where `path` is a pattern for files that are too many to list


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of `check`, `fix`, `explain`, `data` or `run`."""

    schema: int = SCHEMA
    verdict: Verdict
    headline: str = ""
    command: Literal["check", "explain", "data", "run", "fix"] = "check"
    envdoctor: str = ""
    created: str = ""
    seconds: float = 0.0
    options: Options = Options()
    gpus_tested: int = 0
    findings: tuple[Finding, ...] = ()
    ignored: tuple[Finding, ...] = ()
    facts: Facts | None = None
    probes: tuple[Probe, ...] = ()
    steps: tuple[Step, ...] = ()
    ranks: tuple[Rank, ...] = ()
    error: LogError | None = None
    causes: tuple[Cause, ...] = ()
    inputs: tuple[Input, ...] = ()
    plan: Plan | None = None

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "warn": int(self.options.strict), "fail": 1, "incomplete": 3}[self.verdict]

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    # For scripts and notebooks. These alone reach outside model/, and only when they are called.

    def __str__(self) -> str:
        from ..report import display

        return display.as_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_markdown_(self) -> str:
        from ..report import display

        return display.as_markdown(self)

    def save(self, path: str | os.PathLike[str], *, redact: bool = True) -> None:
        """Save it as --output does: as JSON, Markdown or text, by the suffix."""
        from ..report import display

        display.save(self, path, redact)
