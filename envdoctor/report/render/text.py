"""The report for a terminal: facts, then probes, then findings, and the verdict last, where the eye ends up."""

import textwrap
from collections.abc import Iterator

from ...model.report import Cause, Finding, Report
from . import common

_CODES = {"bold": "1", "dim": "2", "red": "1;31", "green": "32", "yellow": "1;33", "cyan": "36"}
_STYLES = {
    "error": "red", "warning": "yellow", "info": "cyan", "fail": "red", "warn": "yellow", "pass": "green",
    "incomplete": "yellow", "confirmed": "red", "possible": "yellow", "ruled-out": "dim",
    "ok": "green", "-": "dim", "skipped": "dim",
}  # fmt: skip


class Page:
    """Wraps and colours lines. Commands are never wrapped, so that they can be pasted."""

    def __init__(self, width: int, colour: bool) -> None:
        self.width, self.colour = max(40, min(width, 120)), colour

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_CODES[_STYLES.get(style, style)]}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, first: str = "", rest: str | None = None, style: str | None = None) -> Iterator[str]:
        """`first` starts the first line and is styled; `rest` starts the others."""
        indent = " " * len(first)
        lines = textwrap.wrap(
            text, self.width, initial_indent=indent, subsequent_indent=indent if rest is None else rest,
            break_long_words=False, break_on_hyphens=False,
        ) or [indent]  # fmt: skip
        yield ((self.paint(first, style) if style else first) + lines[0][len(first) :]).rstrip()
        yield from lines[1:]

    def item(self, label: str, item: Finding | Cause, action: str = "Fix") -> Iterator[str]:
        yield f"{self.paint(label, label)}  {self.paint(item.id, 'bold')}  {self.paint(f'({item.layer})', 'dim')}"
        yield from self.wrap(item.summary, "  ")
        if label == "ruled-out":
            return
        for line in item.evidence:
            yield from self.wrap(line, "  - ", style="dim")
        if isinstance(item, Cause) and item.upstream:
            yield from self.wrap(item.upstream, "  Known: ", "  ", "bold")
        for number, line in enumerate(item.fix.splitlines()):
            if line.startswith("  "):
                yield from [self.paint(f"  {action}:", "bold")] * (number == 0)
                yield "  " + self.paint(line, "cyan")
            else:
                yield from self.wrap(line, f"  {action}: ", "  ", "bold") if number == 0 else self.wrap(line, "  ")


def _facts(page: Page, report: Report) -> Iterator[str]:
    rows = list(common.fact_rows(report, report.facts)) if report.facts else []
    width = max((len(label) for label, _ in rows), default=0) + 2
    for label, text in rows:
        yield from page.wrap(text, label.ljust(width), style="bold")


def _grid(page: Page, report: Report) -> Iterator[str]:
    rows = common.grid(report)
    if not rows:
        return
    device_width, route_width = (max(len(row[column]) for row in rows) + 2 for column in (0, 1))
    full = [cells for _, _, cells in rows if not isinstance(cells, str)]
    heads = common.HEADS if any(cells[-1] != "-" for cells in full) else common.HEADS[:-1]
    widths = (
        [max(len(head), *(len(cells[column]) for cells in full)) + 2 for column, head in enumerate(heads)]
        if full
        else []
    )
    if full:
        yield " " * (device_width + route_width) + page.paint("".join(map(str.ljust, heads, widths)).rstrip(), "dim")
    for device, route, cells in rows:
        start = device.ljust(device_width) + route.ljust(route_width)
        if isinstance(cells, str):
            yield from page.wrap(cells, start)
        else:
            painted = (
                page.paint(cell, cell if cell in _STYLES else "red") + " " * (width - len(cell))
                for cell, width in zip(cells, widths, strict=False)
            )
            yield (start + "".join(painted)).rstrip()


def _log_error(page: Page, report: Report) -> Iterator[str]:
    if report.error:
        where = f", in {report.error.library}" if report.error.library else ""
        yield page.paint(f"First error (line {report.error.line}{where})", "bold")
        yield from page.wrap(report.error.text, "  ")


def findings(report: Report, width: int, colour: bool) -> str:
    page = Page(width, colour)
    return "".join(f"{line}\n" for each in common.tamed(report).findings for line in page.item(each.severity, each))


def render(report: Report, width: int = 80, colour: bool = False) -> str:
    report, page = common.tamed(report), Page(width, colour)
    blocks = [_facts(page, report), _grid(page, report)]
    blocks.append(line for remark in common.remarks(report) for line in page.wrap(remark, rest="  "))
    blocks += [page.item(finding.severity, finding) for finding in report.findings]
    blocks.append(_log_error(page, report))
    blocks += [page.item(cause.state, cause, "Next") for cause in report.causes]
    label = "" if report.command == "explain" else f"{report.verdict.upper()}  "
    blocks.append(
        page.wrap(f"{report.headline} ({report.seconds:.1f}\u00a0s)", label, style=report.verdict if label else None)
    )
    return "\n\n".join(filter(None, map("\n".join, blocks))).replace("\u00a0s)", " s)") + "\n"
