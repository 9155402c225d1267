"""What every form shows, as plain strings: the facts, the grid of probes, and what was left out."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ... import wording
from ...model import codec, steps
from ...model.facts import Driver, Facts, Gpu, System, Torch
from ...model.report import FIELDS_WITH_COMMANDS, Finding, Probe, Report
from ...model.routes import CORE_OPS, HARDWARE, NO_GPU, TOOLCHAINS
from ...model.units import listing
from .. import fixes

MARKS = {
    "mismatch": "WRONG",
    "error": "ERROR",
    "crashed": "CRASH",
    "timeout": "HANG",
    "passed": "ok",
    "skipped": "skipped",
}
HEADS = (*map(wording.op_name, CORE_OPS), "other")

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MULTILINE = ("detail", "trace")
_MOST_INPUTS = 20

#: A mark for each of HEADS, or the reason why the whole row was skipped.
Cells = tuple[str, ...] | str


class Row(NamedTuple):
    """A row of the grid of probes. Only the first row of a device names it."""

    device: str
    route: str
    cells: Cells


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)


def inert(text: str, multiline: bool = False) -> str:
    """Without terminal escapes, control characters or changes of writing direction."""
    if text.isprintable():
        return text
    text = _CONTROLS.sub(" ", without_escapes(text))
    return text if multiline else text.replace("\n", " ")


def inert_fix(fix: str) -> str:
    """A command that cannot be shown as it is would act on something else."""
    lines = fix.split("\n")
    shown = [inert(line) for line in lines]
    if all(inert(line) == line and fixes.is_whole(line) for line in lines if fixes.is_command(line)):
        return "\n".join(shown)
    return fixes.commented_out(shown)


def tamed(report: Report) -> Report:
    """With every text made inert."""

    def tame(field: str, text: str) -> str:
        return inert_fix(text) if field in FIELDS_WITH_COMMANDS else inert(text, field in _MULTILINE)

    return codec.map_text(report, tame)


def findings_once(report: Report) -> list[Finding]:
    """Without a fix that one of the causes already gives."""
    given = {cause.fix for cause in report.causes}
    return [replace(finding, fix="") if finding.fix in given else finding for finding in report.findings]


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
    targets = list(report.options.targets)
    if report.options.target_driver:
        targets.append(f"driver {report.options.target_driver}")
    if targets:
        yield "Target", _joined(*targets)


def _worst_mark(probes: list[Probe]) -> str:
    statuses = {probe.status for probe in probes}
    return next((mark for status, mark in MARKS.items() if status in statuses), "-")


def _cells(route: str, probes: list[Probe], built: set[str]) -> Cells:
    if all(probe.status == "skipped" for probe in probes):
        reason = probes[0].detail.partition("\n")[0]
        if reason == NO_GPU and route in built:
            return "compiled, not run"
        return f"skipped: {reason}"
    core = [_worst_mark([probe for probe in probes if probe.op == op]) for op in CORE_OPS]
    return (*core, _worst_mark([probe for probe in probes if probe.op not in CORE_OPS]))


def _device_label(report: Report, devices: list[str]) -> str:
    """With no GPU, the GPU routes are recorded as skipped on a cuda:0 that does not exist."""
    if report.facts and devices[0] not in ("cpu", *(gpu.device for gpu in report.facts.gpus)):
        return "no GPU"
    return span(devices)


def grid(report: Report) -> list[Row]:
    """Devices with the same results share their rows."""
    by_device: dict[str, dict[str, list[Probe]]] = {}
    for probe in report.probes:
        if probe.op != "squeeze":
            route = wording.op_name(probe.op) if probe.route == HARDWARE else probe.route
            by_device.setdefault(probe.device, {}).setdefault(route, []).append(probe)

    passed = {step.name for step in report.steps if step.passed}
    built: set[str] = {toolchain for toolchain in TOOLCHAINS if steps.building(toolchain) in passed}
    alike: dict[tuple[tuple[str, Cells], ...], list[str]] = {}
    for device, routes in by_device.items():
        results = tuple((route, _cells(route, probes, built)) for route, probes in routes.items())
        alike.setdefault(results, []).append(device)

    rows = []
    for results, devices in alike.items():
        label = _device_label(report, devices)
        for route, cells in results:
            rows.append(Row(label, route, cells))
            label = ""
    return rows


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
