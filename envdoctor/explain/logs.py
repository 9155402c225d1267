"""A log as rows, and the search for phrases in it.

A row is the text between two line ends of any kind. A progress bar draws many rows on one line, with a CR between
them, and an error may be printed as the last. So the search works on rows, and lines are counted for the reader.
"""

import bisect
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ..model.secrets import shorten
from . import lines, reading
from .phrases import Phrase, Phrasebook, Vocabulary

#: A longer row is cut into several, each of which begins with the last `_OVERLAP` characters of the one before.
LONGEST_ROW = 2000
_OVERLAP = 400
#: Rows are kept up to this many, from the start and from the end.
_MOST_ROWS = 40_000
LONGEST_QUOTE = 600
#: Matches of one phrase that are looked at, should they all be harmless.
MOST_TRIES = 20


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


class Match(NamedTuple):
    row: int
    at: int  # in the row
    is_mild: bool  # the row presents it as something that the job survived


class Log:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.text = "\n".join(row.raw for row in rows)
        self._starts = [0, *itertools.accumulate(len(row.raw) + 1 for row in rows)]
        self._words = Vocabulary(self.text)

    @functools.cached_property
    def _lower(self) -> str:
        return self.text.encode("ascii", errors="replace").lower().decode()  # the same length, unlike str.lower

    def between(self, start: int, end: int) -> str:
        """These rows, without their prefixes."""
        return "\n".join(row.text for row in self.rows[max(0, start) : end])

    def may_have(self, book: Phrasebook) -> Iterator[tuple[str, Phrase]]:
        """The few entries that are worth a search."""
        return self._words.among(book)

    def has(self, phrase: Phrase) -> bool:
        return self._words.allows(phrase) and bool(phrase.pattern.search(self._lower))

    def find(self, phrase: Phrase) -> Iterator[Match]:
        for found in itertools.islice(phrase.pattern.finditer(self._lower), MOST_TRIES):
            number = bisect.bisect_right(self._starts, found.start()) - 1
            raw, at = self.rows[number].raw, found.start() - self._starts[number]
            before, rest = raw[:at], raw[at:]
            is_cut_short = number == len(self.rows) - 1 and "raise " in before  # so this is all there is of the error
            if (lines.is_quoted_code(before, rest) and not is_cut_short) or lines.is_noise(raw):
                continue
            if phrase.may_follow(lines.own_part(before)):
                yield Match(number, at, lines.is_mild(before, rest))


def scan(path: str) -> Log:
    """A file, or standard input for '-'."""
    return _log(reading.from_file(path))


def scan_text(text: str) -> Log:
    return _log(reading.from_text(text))


def _log(pieces: list[reading.Piece]) -> Log:
    has_line_feeds = any(piece.line_feeds_before or "\n" in piece.text for piece in pieces)
    rows = [row for piece in pieces for row in _rows(piece, has_line_feeds)]
    del rows[_MOST_ROWS // 2 : -_MOST_ROWS // 2]
    return Log(rows)


def _rows(piece: reading.Piece, has_line_feeds: bool) -> Iterator[Row]:
    """With no LF in the whole log, CR is what ends its lines. Blank rows are left out."""
    all_lines = piece.text.split("\n" if has_line_feeds else "\r")
    first = 1 + (piece.line_feeds_before if has_line_feeds else piece.returns_before)
    last = first + len(all_lines) - 1
    for number, line in enumerate(all_lines, first):
        if not line:
            continue
        starts = number > first or piece.starts_a_line
        ends = number < last or piece.ends_a_line
        for raw in line.split("\r"):
            if len(raw) > LONGEST_ROW:
                for at in range(0, len(raw) - _OVERLAP, LONGEST_ROW - _OVERLAP):
                    end = at + LONGEST_ROW
                    yield Row(number, raw[at:end], starts and not at, ends and end >= len(raw))
            elif raw and not raw.isspace():
                yield Row(number, raw, starts, ends)
