"""The verdict in a sentence. It claims only what was checked."""

from collections import Counter

from .. import wording
from ..model.report import Finding, Report
from ..model.units import listing
from ..probes.plurals import count
from . import torch_parts
from .evidence import Evidence, InputEvidence, Script
from .quoting import by_device
from .rules import torch_answers

_CULPRITS = {
    "driver": "the driver",
    "gpu": "the GPU or its driver",
    "memory": "a lack of memory",
    "system": "the system's set-up",
    "project": "the project's set-up",
}


def of_check(e: Evidence, report: Report, gaps: list[str]) -> str:
    if e.tested:
        coverage = f"{count(len(e.tested), 'GPU')} tested."
    elif e.is_static:
        coverage = "A static answer: no GPU was tested, and nothing was run."
    else:
        coverage = "No GPU was tested."
    if e.facts.project and e.facts.project.files:
        coverage += f" Compared with {listing(list(e.facts.project.files), 4)}."
    if report.verdict == "fail":
        errors = [finding for finding in report.findings if finding.severity == "error"]
        culprits = listing(list(dict.fromkeys(_culprit(e, error) for error in errors)))
        return f"{_what_is_sound(e, errors)}At fault: {culprits}. {coverage}"
    if report.verdict == "incomplete":
        return f"No fault found, but the check is not complete ({listing(list(dict.fromkeys(gaps)))}). {coverage}"
    if report.verdict == "warn":
        warnings = sum(finding.severity == "warning" for finding in report.findings)
        return f"No error found, and {count(warnings, 'warning')}. {coverage}"
    if report.ignored:
        return f"No fault found, but for {count(len(report.ignored), 'ignored finding')}. {coverage}"
    return f"No fault found. {coverage}"


def _culprit(e: Evidence, error: Finding) -> str:
    if error.id == torch_answers.LIBRARY_WRONG.id:
        cited = [probe for probe in e.probes if probe.route == "torch" and probe.label in error.cites]
        return next(iter(torch_parts.by_part(by_device(cited)[error.devices[0]])))
    if error.package and error.layer in ("torch", "extension"):
        return error.package
    return _CULPRITS.get(error.layer, error.layer)


def _what_is_sound(e: Evidence, errors: list[Finding]) -> str:
    layers = {error.layer for error in errors}
    if not e.tested or not layers <= {"torch", "extension"} or not all(e.proven("nvrtc", gpu) for gpu in e.tested):
        return ""
    if "torch" in layers or not all(e.proven(e.facts.package("torch"), gpu) for gpu in e.tested):
        return "The GPU and driver are sound. "
    if untried := _not_tried(e):
        return f"The GPU and driver are sound, and so is torch as far as it was tried (not {listing(untried, 3)}). "
    return "The GPU, driver and torch are sound. "


def _not_tried(e: Evidence) -> list[str]:
    """torch's operations of the default depth that have not passed on every tested GPU."""
    passed = {(probe.op, probe.device) for probe in e.probes if probe.route == "torch" and probe.status == "passed"}
    return [
        wording.op_name(name)
        for name, op in torch_parts.operations().items()
        if not op.deep_only and any((name, gpu) not in passed for gpu in e.tested)
    ]


def _of_script(script: Script, report: Report) -> str:
    parts = [f"{count(script.checked, 'input')} checked"]
    if script.steps:
        parts.append(f"the loss of {count(script.steps, 'step')}")
    if script.extension_calls:
        parts.append(f"{count(script.extension_calls, 'call')} into CUDA extensions")
    tally = parts[0] if len(parts) == 1 else f"{parts[0]}, among them {listing(parts[1:])}"
    if script.processes > 1:
        tally += f", in {count(script.processes, 'process')}"
    if script.skipped:
        tally += f"; {script.skipped:,} skipped as traced or unreadable"
    if script.ending == "stopped":
        return "The script was stopped at its first fault."
    if script.ending == "unknown":
        return "The script has not reached its end."
    if report.verdict == "fail":
        return f"The script failed, and not at an invalid input that envdoctor knows. {tally}."
    if report.verdict == "warn":
        return f"No error, and {count(len(report.findings), 'warning')}. {tally}."
    if report.ignored:
        return f"No invalid input, but for {count(len(report.ignored), 'ignored finding')}. {tally}."
    return f"No invalid input. {tally}." if script.checked else "The script used nothing that `run` can check."


def of_inputs(e: InputEvidence, report: Report) -> str:
    if e.script:
        return _of_script(e.script, report)
    return f"{_of_data(report)} {_files_by_state(e)}".strip()


def _of_data(report: Report) -> str:
    severities = Counter(finding.severity for finding in report.findings)
    if report.verdict == "fail":
        return f"The data has {count(severities['error'], 'kind')} of error."
    if report.verdict == "incomplete":
        return "Not everything could be checked."
    if report.verdict == "warn":
        return f"No error in what was recognised, and {count(severities['warning'], 'warning')}."
    return "No invalid input in what was recognised."


def _files_by_state(e: InputEvidence) -> str:
    states: Counter[str | None] = Counter()
    for file in e.files:
        states[file.state] += file.files
    if states.total() < 2:
        return ""
    if list(states) == ["checked"]:
        return f"All {states.total():,} files were checked."
    return f"{states.total():,} files: {listing([f'{files:,} {state}' for state, files in states.most_common()])}."
