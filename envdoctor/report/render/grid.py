"""The grid of probes: a row for each route on each device, and a column for each operation."""

from collections.abc import Iterator
from typing import NamedTuple

from ... import wording
from ...model import steps
from ...model.report import Probe, Report
from ...model.routes import CORE_OPS, HARDWARE, NO_GPU, TOOLCHAINS
from .common import span
from .page import Page

_MARKS = {
    "mismatch": "WRONG",
    "error": "ERROR",
    "crashed": "CRASH",
    "timeout": "HANG",
    "passed": "ok",
    "skipped": "skipped",
}
_HEADS = (*map(wording.op_name, CORE_OPS), "other")

#: A mark for each of _HEADS, or the reason why the whole row was skipped.
Cells = tuple[str, ...] | str


class Row(NamedTuple):
    """A row of the grid of probes. Only the first row of a device names it."""

    device: str
    route: str
    cells: Cells


def _worst_mark(probes: list[Probe]) -> str:
    statuses = {probe.status for probe in probes}
    return next((mark for status, mark in _MARKS.items() if status in statuses), "-")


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


def _rows(report: Report) -> list[Row]:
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


def _column_widths(rows: list[tuple[str, ...]]) -> list[int]:
    """The last column, for other operations, is left out where it is empty."""
    if not rows:
        return []
    widths = [max(map(len, column)) + 2 for column in zip(_HEADS, *rows, strict=True)]
    return widths[:-1] if all(cells[-1] == "-" for cells in rows) else widths


def lines(page: Page, report: Report) -> Iterator[str]:
    rows = _rows(report)
    if not rows:
        return
    device_width = max(len(row.device) for row in rows) + 2
    route_width = max(len(row.route) for row in rows) + 2
    widths = _column_widths([row.cells for row in rows if not isinstance(row.cells, str)])
    if widths:
        heads = "".join(map(str.ljust, _HEADS, widths)).rstrip()
        yield " " * (device_width + route_width) + page.paint(heads, "dim")
    for row in rows:
        line = row.device.ljust(device_width) + row.route.ljust(route_width)
        if isinstance(row.cells, str):
            yield from page.wrap(row.cells, line)
            continue
        for cell, width in zip(row.cells, widths, strict=False):
            line += page.paint(cell, cell if cell in ("ok", "-", "skipped") else "red") + " " * (width - len(cell))
        yield line.rstrip()
