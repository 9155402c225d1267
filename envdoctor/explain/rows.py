"""A row: the text between two line ends of any kind.

A progress bar draws many rows on one line, with a CR between them, and an error may be printed as the last. So the
search works on rows, and lines are counted for the reader.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model.secrets import shorten
from . import lines, reading

#: A longer row is cut into several, each of which begins with the last `_OVERLAP` characters of the one before.
LONGEST_ROW = 2000
_OVERLAP = 400
LONGEST_QUOTE = 600
_ESCAPE = re.compile(r"""\\([nrt"'\\])""")
_ESCAPED = {"n": "\r", "r": "\r", "t": "\t"}


class Row(NamedTuple):
    line: int
    raw: str
    starts_a_line: bool
    ends_a_line: bool

    @property
    def text(self) -> str:
        return lines.without_prefixes(self.raw)

    def quote(self, at: int = 0) -> str:
        """For the report, so it never begins or ends inside a secret. `at` is where the part that matters begins."""
        text = self.raw
        if not self.starts_a_line or len(lines.own_part(text[:at])) >= LONGEST_QUOTE:
            text = text[at:]
        if not self.ends_a_line:
            text = shorten(text, len(text) - 1)  # its last word may be half of a secret
        return shorten(lines.without_prefixes(text), LONGEST_QUOTE)


def rows_of(piece: reading.Piece, has_line_feeds: bool) -> Iterator[Row]:
    """With no LF in the whole log, CR is what ends its lines. Blank rows are left out."""
    all_lines = piece.text.split("\n" if has_line_feeds else "\r")
    first = 1 + (piece.line_feeds_before if has_line_feeds else piece.returns_before)
    last = first + len(all_lines) - 1
    for number, line in enumerate(all_lines, first):
        if not line:
            continue
        starts = number > first or piece.starts_a_line
        ends = number < last or piece.ends_a_line
        for raw in _unescaped(line).split("\r"):
            if len(raw) > LONGEST_ROW:
                for at in range(0, len(raw) - _OVERLAP, LONGEST_ROW - _OVERLAP):
                    end = at + LONGEST_ROW
                    yield Row(number, raw[at:end], starts and not at, ends and end >= len(raw))
            elif raw and not raw.isspace():
                yield Row(number, raw, starts, ends)


def _unescaped(line: str) -> str:
    """A structured log, or the repr of an exception, has a whole traceback in one string. Its lines become rows."""
    if "\\n  File " not in line:
        return line
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), line)
