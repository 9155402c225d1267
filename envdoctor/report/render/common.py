"""What every form shows, as plain strings: the facts, the grid of probes, and what was left out."""

import re
from collections.abc import Iterator

from ... import wording
from ...model import codec
from ...model.facts import Facts, Gpu
from ...model.report import Probe, Report
from ...model.routes import CORE_OPS
from ...model.units import listing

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
_MULTILINE = ("fix", "detail", "trace")


def inert(text: str, multiline: bool = False) -> str:
    """Without terminal escapes, control characters or changes of writing direction."""
    if text.isprintable():
        return text
    text = _CONTROLS.sub(" ", _ESCAPES.sub("", text))
    return text if multiline else text.replace("\n", " ")


def tamed(report: Report) -> Report:
    return codec.map_text(report, lambda field, text: inert(text, field in _MULTILINE))


def span(devices: list[str]) -> str:
    """'cuda:0-3' for a run of devices."""
    ordinals = [device.removeprefix("cuda:") for device in devices]
    if len(devices) == 1 or not all(map(str.isdecimal, ordinals)):
        return ",".join(devices)
    run = list(map(int, ordinals)) == list(range(int(ordinals[0]), int(ordinals[0]) + len(ordinals)))
    return f"cuda:{ordinals[0]}-{ordinals[-1]}" if run else "cuda:" + ",".join(ordinals)


def fact_rows(report: Report, facts: Facts) -> Iterator[tuple[str, str]]:
    system, driver, torch, tools = facts.system, facts.driver, facts.torch, facts.toolkit
    yield (
        "System",
        ", ".join(
            filter(None, [system.os, system.machine, system.libc, "WSL2" * system.wsl, "container" * system.container])
        )
        or "unknown",
    )
    yield "Python", f"{facts.python.version or 'unknown'}  {facts.python.executable}"
    if driver.version or driver.libcuda:
        yield (
            "Driver",
            f"{driver.version or 'version unknown'} (CUDA {driver.cuda or '?'})  {driver.libcuda or 'no libcuda'}",
        )
    else:
        absent = "cannot open shared object" in facts.unknown.get("driver.libcuda", "cannot open shared object")
        yield "Driver", "none found" if absent else f"unknown: {facts.unknown['driver.libcuda']}"
    nvcc = (
        f"nvcc {tools.selected.version} in {tools.selected.home}"
        if tools.selected and tools.selected.version
        else "no nvcc"
    )
    compiler = (
        f"{tools.compiler.family} {tools.compiler.version or ''}".strip() if tools.compiler else "no C++ compiler"
    )
    nvrtc = next(
        (
            step.detail.partition(",")[0]
            for step in report.steps
            if step.name == "build nvrtc" and step.status == "passed"
        ),
        None,
    )
    yield (
        "Toolkit",
        f"unknown: {facts.unknown['toolkit']}"
        if "toolkit" in facts.unknown
        else ", ".join(filter(None, [nvcc, compiler, nvrtc])),
    )
    if torch:
        build = (
            f"CUDA {torch.cuda}"
            if torch.cuda
            else f"ROCm {torch.hip}"
            if torch.hip
            else "CPU build"
            if torch.version
            else None
        )
        archs = " ".join(arch.replace("sm_", "").replace("compute_", "ptx") for arch in torch.archs)
        yield "torch", ", ".join(filter(None, [torch.version or "version unknown", build, archs and f"sm {archs}"]))
    else:
        yield "torch", f"unknown: {facts.unknown['packages']}" if "packages" in facts.unknown else "not installed"
    extensions = [
        f"{p.name} {p.version or ''}".strip()
        for p in facts.packages
        if (p.binaries or p.module) and p.module != "torch"
    ]
    if extensions:
        yield "Libraries", ", ".join(extensions)
    alike: dict[str, list[str]] = {}
    for gpu in facts.visible:
        alike.setdefault(_describe(gpu), []).append(gpu.device or "")
    for text, devices in alike.items():
        yield span(devices), text
    if report.options.targets or report.options.target_driver:
        yield (
            "Target",
            ", ".join(
                [
                    *report.options.targets,
                    *([f"driver {report.options.target_driver}"] if report.options.target_driver else []),
                ]
            ),
        )


def _describe(gpu: Gpu) -> str:
    return (
        f"{wording.gpu_name(gpu)}, "
        f"{wording.memory(gpu.memory, gpu.memory_total)}{'' if gpu.assigned else ', left to another task'}"
    )


def _cell(probes: list[Probe]) -> str:
    return next((mark for status, mark in MARKS.items() if any(probe.status == status for probe in probes)), "-")


def grid(report: Report) -> list[tuple[str, str, tuple[str, ...] | str]]:
    """Rows of (device, route, cells or the reason for a skip). Devices with the same results share their rows."""
    by_device: dict[str, dict[str, list[Probe]]] = {}
    for probe in report.probes:
        if probe.op != "squeeze":
            route = wording.op_name(probe.op) if probe.route == "driver" else probe.route
            by_device.setdefault(probe.device, {}).setdefault(route, []).append(probe)
    notes = {step.name: step.detail for step in report.steps if step.status == "passed"}
    alike: dict[tuple[tuple[str, tuple[str, ...] | str], ...], list[str]] = {}
    for device, routes in by_device.items():
        rows: list[tuple[str, tuple[str, ...] | str]] = []
        for route, probes in routes.items():
            if all(probe.status == "skipped" for probe in probes):
                built = probes[0].detail == "no GPU" and f"build {route}" in notes
                rows.append(
                    (route, "compiled, not run" if built else f"skipped: {probes[0].detail.partition(chr(10))[0]}")
                )
            else:
                core = [_cell([probe for probe in probes if probe.op == op]) for op in CORE_OPS]
                rows.append((route, (*core, _cell([probe for probe in probes if probe.op not in CORE_OPS]))))
        alike.setdefault(tuple(rows), []).append(device)
    real = {gpu.device for gpu in report.facts.gpus} | {"cpu"} if report.facts else set(by_device)
    return [
        ((span(devices) if devices[0] in real else "no GPU") if number == 0 else "", route, cells)
        for rows_of, devices in alike.items()
        for number, (route, cells) in enumerate(rows_of)
    ]


def remarks(report: Report) -> Iterator[str]:
    if report.facts and report.options.depth == "quick":
        yield "--quick: torch and the extensions were audited, but not loaded or run."
    if runs := sum(probe.runs or 0 for probe in report.probes):
        squeezed = sum(probe.runs or 0 for probe in report.probes if probe.phase == "squeezed")
        yield f"--deep: {runs:,} further runs, {squeezed:,} of them with memory squeezed."
    if report.ignored:
        names = [":".join(filter(None, [finding.id, finding.package])) for finding in report.ignored]
        yield f"Ignored: {listing(names)}."
    for each in report.inputs[:20]:
        yield f"{each.path}: {listing(list(each.recognised)) or 'nothing recognised'}" + (
            f". Not checked: {listing(list(each.unrecognised), 5)}" if each.unrecognised else ""
        )
    if len(report.inputs) > 20:
        yield f"And {len(report.inputs) - 20:,} more files."
