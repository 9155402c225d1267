"""Lays out lines of text for a terminal."""

import textwrap
from collections.abc import Iterator

from ...model.report import Cause, Finding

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
