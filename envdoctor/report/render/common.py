"""What every form shows, as plain strings: the facts, the findings, and what was left out."""

from collections.abc import Iterator
from dataclasses import replace

from ... import wording
from ...model import steps
from ...model.errors import UsageError
from ...model.facts import Facts
from ...model.machine import Driver, Gpu, System
from ...model.packages import Torch
from ...model.report import Finding, Report
from ...model.units import listing
from ...tables import gpus

_MOST_INPUTS = 20


ASIDES = "Also found here, with no tie to this error (`envdoctor check` has the fixes):"
JUST_BEFORE = "Just before it, on"
FURTHER_DOWN = "Another error follows, on"
LOG_HEADINGS = {"error": "First error", "survived": "First error", "warning": "Warning"}


def findings_once(report: Report) -> list[Finding]:
    """Those to show whole, without a fix that one of the causes already gives."""
    given = {cause.fix for cause in report.causes}
    whole = [finding for finding in report.findings if not _is_an_aside(finding, report)]
    return [replace(finding, fix="") if finding.fix in given else finding for finding in whole]


def asides(report: Report) -> list[str]:
    """A line for each of the other findings."""
    return [f"{each.id} ({each.severity}): {each.summary}" for each in report.findings if _is_an_aside(each, report)]


def _is_an_aside(finding: Finding, report: Report) -> bool:
    """Whoever asks about one error does not want the repairs of every warning above the answer."""
    if report.command != "explain" or not report.error:
        return False
    if finding.severity == "error" and finding.id != "torch-missing":  # many logs are of an install that comes first
        return False
    return not any(f"{finding.id}: {finding.summary}" in cause.evidence for cause in report.causes)


def span(devices: list[str]) -> str:
    """'cuda:0-3' for a run of devices."""
    ordinals = [device.removeprefix("cuda:") for device in devices]
    if len(devices) == 1 or not all(map(str.isdecimal, ordinals)):
        return ",".join(devices)
    run = list(map(int, ordinals)) == list(range(int(ordinals[0]), int(ordinals[0]) + len(ordinals)))
    return f"cuda:{ordinals[0]}-{ordinals[-1]}" if run else "cuda:" + ",".join(ordinals)


def _joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def _system(system: System) -> str:
    parts = [system.os, system.machine, system.libc]
    if system.wsl:
        parts.append("WSL2")
    if system.container:
        parts.append("container")
    return _joined(*parts) or "unknown"


def _driver(driver: Driver, why_unknown: str | None) -> str:
    if driver.version or driver.libcuda:
        return f"{driver.version or 'version unknown'} (CUDA {driver.cuda or '?'})  {driver.libcuda or 'no libcuda'}"
    if why_unknown is None or "cannot open shared object" in why_unknown or "not find module" in why_unknown:
        return "none found"
    return f"unknown: {why_unknown}"


def _toolkit(report: Report, facts: Facts) -> str:
    if "toolkit" in facts.unknown:
        return f"unknown: {facts.unknown['toolkit']}"
    toolkit, compiler = facts.toolkit.selected, facts.toolkit.compiler
    parts = [
        f"nvcc {toolkit.version} in {toolkit.home}" if toolkit and toolkit.version else "no nvcc",
        f"{compiler.family} {compiler.version or ''}".strip() if compiler else "no C++ compiler",
    ]
    for step in report.steps:
        if step.name == steps.building("nvrtc") and step.passed:
            parts.append(step.detail.partition(",")[0])
    return _joined(*parts)


def _torch(torch: Torch | None, why_unknown: str | None) -> str:
    if not torch:
        return "not installed" if why_unknown is None else f"unknown: {why_unknown}"
    parts = [torch.version or "version unknown"]
    if torch.cuda:
        parts.append(f"CUDA {torch.cuda}")
    elif torch.hip:
        parts.append(f"ROCm {torch.hip}")
    elif torch.version:
        parts.append("CPU build")
    if torch.archs:
        parts.append("sm " + " ".join(arch.replace("sm_", "").replace("compute_", "ptx") for arch in torch.archs))
    return _joined(*parts)


def _gpu(gpu: Gpu) -> str:
    text = f"{wording.gpu_name(gpu)}, {wording.memory(gpu.memory, gpu.memory_total)}"
    return text if gpu.assigned else f"{text}, left to another task"


def _target(target: str) -> str:
    """With the compute capability that it was taken for. A later envdoctor's report may name a card that is new."""
    try:
        capability = gpus.capability(gpus.resolve(target)[1])
    except UsageError:
        return target
    return target if target == capability else f"{target} ({capability})"


def fact_rows(report: Report, facts: Facts) -> Iterator[tuple[str, str]]:
    yield "System", _system(facts.system)
    yield "Python", f"{facts.python.version or 'unknown'}  {facts.python.executable}"
    yield "Driver", _driver(facts.driver, facts.why_unknown("driver.libcuda"))
    yield "Toolkit", _toolkit(report, facts)
    yield "torch", _torch(facts.torch, facts.why_unknown("packages"))
    libraries = [
        f"{package.name} {package.version or ''}".strip()
        for package in facts.packages
        if (package.binaries or package.module) and package.module != "torch"
    ]
    if libraries:
        yield "Libraries", _joined(*libraries)
    alike: dict[str, list[str]] = {}
    for gpu in facts.visible:
        alike.setdefault(_gpu(gpu), []).append(gpu.device or "")
    for text, devices in alike.items():
        yield span(devices), text
    targets = [_target(target) for target in report.options.targets]
    if report.options.target_driver:
        targets.append(f"driver {report.options.target_driver}")
    if targets:
        yield "Target", _joined(*targets)


def remarks(report: Report) -> Iterator[str]:
    if report.facts and report.options.depth == "quick":
        yield "--quick: torch and the extensions were audited, but not loaded or run."
    if runs := sum(probe.runs or 0 for probe in report.probes):
        squeezed = sum(probe.runs or 0 for probe in report.probes if probe.phase == "squeezed")
        yield f"--deep: {runs:,} further runs, {squeezed:,} of them with memory squeezed."
    if report.ignored:
        names = [":".join(filter(None, [finding.id, finding.package])) for finding in report.ignored]
        yield f"Ignored: {listing(names)}."
    for file in report.inputs[:_MOST_INPUTS]:
        line = f"{file.path}: {listing(list(file.recognised)) or file.state or 'nothing recognised'}"
        if file.unrecognised:
            line += f". Not checked: {listing(list(file.unrecognised), 5)}"
        yield line
    if len(report.inputs) > _MOST_INPUTS:
        yield f"And {sum(file.files for file in report.inputs[_MOST_INPUTS:]):,} more files."
