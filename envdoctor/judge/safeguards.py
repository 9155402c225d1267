"""What holds whatever the rules do: one that raises costs only itself, and no failure goes unmentioned."""

import os
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from .. import wording
from ..model.report import Probe
from ..model.steps import CUT_SHORT, Step
from ..model.units import listing
from .evidence import AnyEvidence
from .quoting import describe
from .registry import DEVICES, Detection, Kind

E = TypeVar("E", bound=AnyEvidence)
REPORT_IT = "Please report this, with --format markdown."
ALLOW_MORE_TIME = "On a slow network disk, allow more with --timeout. Otherwise it hangs, and so will your job."

INTERRUPTED = Kind("check-interrupted", "warning", "system", "Ctrl-C or SIGTERM stopped the check.", incomplete=True)
RULE_FAILED = Kind(
    "rule-failed",
    "warning",
    "system",
    "A rule of envdoctor's raised an exception, so whatever it looks for was not judged.",
    incomplete=True,
)
TIMED_OUT = Kind(
    "step-timed-out", "warning", "system", "An import, a build or a file scan ran out of time.", incomplete=True
)
STEP_FAILED = Kind(
    "step-failed",
    "warning",
    "system",
    "envdoctor could not read some facts, so rules that need them said nothing.",
    incomplete=True,
)
UNEXPLAINED = Kind(
    "probe-unexplained", "warning", "system", "A probe failed, and no rule could say why.", incomplete=True
)


def apply(rules: Iterable[Callable[[E], Iterable[Detection]]], e: E) -> list[Detection]:
    detections: list[Detection] = []
    for rule in rules:
        try:
            for detection in rule(e):
                detections.append(detection)  # what it yields before it raises still stands
        except Exception as error:
            detections.append(bug(f"The rule `{rule.__name__}`", error))
    return [*detections, *_interruption(e), *_uncited(e, detections)]


def bug(what: str, error: Exception) -> Detection:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    seen = [wording.quote(f"{type(error).__name__}: {error}"), f"at {os.path.basename(frame.filename)}:{frame.lineno}"]
    return RULE_FAILED(f"{what} failed. This is a bug in envdoctor.", seen, REPORT_IT)


def _interruption(e: AnyEvidence) -> Iterator[Detection]:
    if e.interrupted:
        stopped: list[str] = [step.name for step in e.steps if step.detail == CUT_SHORT]
        stopped += [f"{probe.route} on {probe.device}" for probe in e.probes if probe.detail == CUT_SHORT]
        seen = [f"cut short: {listing(list(dict.fromkeys(stopped)))}"] if stopped else []
        yield INTERRUPTED("The check was interrupted.", seen, "Run it again.")


def _uncited(e: AnyEvidence, detections: list[Detection]) -> Iterator[Detection]:
    cited: set[Probe | Step] = {failure for detection in detections for failure in detection.cites}
    for step in e.steps:
        if step.status == "timeout" and step not in cited:
            yield timed_out(step)
        elif step.failed and step not in cited:
            yield STEP_FAILED(f"The step `{step.name}` failed.", wording.step_failure(step), REPORT_IT, cites=[step])
    for probe in e.probes:
        if probe.failed and probe not in cited:
            summary = f"{probe.route} failed on {DEVICES}."
            yield UNEXPLAINED(summary, describe([probe]), REPORT_IT, device=probe.device, cites=[probe])


def timed_out(step: Step) -> Detection:
    summary = f"`{step.name}` did not finish in time."
    return TIMED_OUT(summary, wording.step_failure(step), ALLOW_MORE_TIME, cites=[step])
