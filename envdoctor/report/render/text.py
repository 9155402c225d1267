"""The report for a terminal: facts, then probes, then findings, and the verdict last, where the eye ends up."""

import textwrap
from collections.abc import Iterator

from ...model.needs import ONLY_BY_HAND
from ...model.report import Cause, Finding, Report
from . import common, plan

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
        start = self.paint(first, style) if style else first
        yield (start + lines[0][len(first) :]).rstrip()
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
        yield from self.fix(item.fix, f"  {action}:")

    def fix(self, fix: str, heading: str) -> Iterator[str]:
        lines = fix.splitlines()
        if not lines:
            return
        if lines[0].startswith("  "):
            yield self.paint(heading, "bold")
        else:
            yield from self.wrap(lines.pop(0), f"{heading} ", "  ", "bold")
        yield from self.commands_and_prose(lines, "  ")

    def commands_and_prose(self, lines: list[str], indent: str) -> Iterator[str]:
        for line in lines:
            if line.startswith("  "):
                yield indent + self.paint(line, "cyan")
            else:
                yield from self.wrap(line, indent)


def _facts(page: Page, report: Report) -> Iterator[str]:
    rows = list(common.fact_rows(report, report.facts)) if report.facts else []
    width = max((len(label) for label, _ in rows), default=0) + 2
    for label, text in rows:
        yield from page.wrap(text, label.ljust(width), style="bold")


def _column_widths(rows: list[tuple[str, ...]]) -> list[int]:
    """The last column, for other operations, is left out where it is empty."""
    if not rows:
        return []
    widths = [max(map(len, column)) + 2 for column in zip(common.HEADS, *rows, strict=True)]
    return widths[:-1] if all(cells[-1] == "-" for cells in rows) else widths


def _grid(page: Page, report: Report) -> Iterator[str]:
    rows = common.grid(report)
    if not rows or report.plan:
        return
    device_width = max(len(row.device) for row in rows) + 2
    route_width = max(len(row.route) for row in rows) + 2
    widths = _column_widths([row.cells for row in rows if not isinstance(row.cells, str)])
    if widths:
        heads = "".join(map(str.ljust, common.HEADS, widths)).rstrip()
        yield " " * (device_width + route_width) + page.paint(heads, "dim")
    for row in rows:
        line = row.device.ljust(device_width) + row.route.ljust(route_width)
        if isinstance(row.cells, str):
            yield from page.wrap(row.cells, line)
            continue
        for cell, width in zip(row.cells, widths, strict=False):
            line += page.paint(cell, cell if cell in _STYLES else "red") + " " * (width - len(cell))
        yield line.rstrip()


def _log_error(page: Page, report: Report) -> Iterator[str]:
    if report.error:
        where = f", in {report.error.library}" if report.error.library else ""
        yield page.paint(f"First error (line {report.error.line}{where})", "bold")
        yield from page.wrap(report.error.text, "  ")
        yield from page.fix(report.error.fix, "  Next:")


def _fix_can_mend(finding: Finding) -> bool:
    """Not if its own advice says so already."""
    installs = any(not isinstance(need, ONLY_BY_HAND) for need in finding.needs)
    return finding.severity == "error" and installs and "envdoctor fix" not in finding.fix


def _section(page: Page, section: plan.Section) -> Iterator[str]:
    yield page.paint(section.title, "bold")
    for number, step in enumerate(section.steps, 1):
        yield from page.wrap(step.summary, f"{number}. ", style="bold")
        if step.reason:
            yield from page.wrap(step.reason, "   Why: ", "   ", "dim")
        yield from page.commands_and_prose(step.fix.splitlines(), "   ")
    for text in section.lines:
        first, *rest = text.splitlines() or [""]
        yield from page.wrap(first, "- ")
        yield from page.commands_and_prose(rest, "  ")


def _verdict(page: Page, report: Report) -> Iterator[str]:
    label = "" if report.command == "explain" else f"{report.verdict.upper()}  "
    # A no-break space keeps the unit on the same line as its number.
    sentence = f"{report.headline} ({report.seconds:.1f}\u00a0s)"
    for line in page.wrap(sentence, label, style=report.verdict if label else None):
        yield line.replace("\u00a0s)", " s)")


def findings(report: Report, width: int, colour: bool) -> str:
    page = Page(width, colour)
    return "".join(f"{line}\n" for each in common.tamed(report).findings for line in page.item(each.severity, each))


def render(report: Report, width: int = 80, colour: bool = False) -> str:
    report, page = common.tamed(report), Page(width, colour)
    blocks = [_facts(page, report), _grid(page, report)]
    blocks.append(line for remark in common.remarks(report) for line in page.wrap(remark, rest="  "))
    blocks += [page.item(finding.severity, finding) for finding in common.findings_once(report)]
    if report.command == "check" and any(map(_fix_can_mend, report.findings)):
        blocks.append(page.wrap("`envdoctor fix`, with the same options, verifies such repairs and can apply them."))
    blocks.append(_log_error(page, report))
    blocks += [page.item(cause.state, cause, "Next") for cause in report.causes]
    blocks += [_section(page, section) for section in plan.sections(report.plan)]
    blocks.append(_verdict(page, report))
    paragraphs = ["\n".join(block) for block in blocks]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
