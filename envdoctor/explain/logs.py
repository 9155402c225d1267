"""A log as rows, and the search for phrases in it."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from . import layouts, lines, ranks, reading, summaries
from .phrases import Phrase, Phrasebook, Vocabulary
from .rows import Row, rows_of

#: Rows are kept up to this many, from the start and from the end.
_MOST_ROWS = 40_000
#: Matches of one phrase that are looked at, should they all be harmless.
MOST_TRIES = 20
#: The same, for a phrase that only has to be somewhere.
_MOST_LOOKS = 10_000
#: A job that dies draws each of its open progress bars once more.
_MOST_OPEN_BARS = 2
#: Markdown, and the lists that an issue's template asks for.
_OF_A_REPORT = re.compile(
    r"(?m)^(?:```|#{1,4} [A-Z]|Collecting environment|PyTorch version:|Package +Version|sys\.platform)"
)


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

    @functools.cached_property
    def is_a_report(self) -> bool:
        """Whether a person has put it together, as for an issue."""
        return bool(_OF_A_REPORT.search(self.text))

    def between(self, start: int, end: int) -> str:
        """These rows, without their prefixes."""
        return "\n".join(row.text for row in self.rows[max(0, start) : end])

    @functools.cached_property
    def _rows_of_progress(self) -> list[int]:
        return [number for number, row in enumerate(self.rows) if lines.shows_progress(row.raw)]

    @property
    def last_progress(self) -> int:
        """Its row, or 0."""
        return max(self._rows_of_progress, default=0)

    def steps_above(self, row: int) -> int:
        """How many rows show the progress of training."""
        above = self._rows_of_progress[: bisect.bisect_right(self._rows_of_progress, row)]
        return sum(lines.is_of_training(self.rows[each].raw) for each in above)

    def shows_progress(self, after: int, before: int) -> bool:
        """Whether the job did some of its work between these rows."""
        rows = self._rows_of_progress
        between = rows[bisect.bisect_right(rows, after) : bisect.bisect_left(rows, before)]
        return len(between) > _MOST_OPEN_BARS or any(not lines.is_an_open_bar(self.rows[row].raw) for row in between)

    def may_have(self, book: Phrasebook) -> Iterator[tuple[str, Phrase]]:
        """The few entries that are worth a search."""
        return self._words.among(book)

    def has(self, phrase: Phrase) -> bool:
        """A phrase that begins with a letter begins a word."""
        if not self._words.allows(phrase):
            return False
        starts = (found.start() for found in itertools.islice(phrase.pattern.finditer(self._lower), _MOST_LOOKS))
        return any(not at or not self._lower[at - 1 : at + 1].isalnum() for at in starts)

    def has_below(self, row: int, pattern: str) -> bool:
        return bool(re.compile(pattern).search(self.text, self._starts[row + 1]))

    def _is_in_a_warning(self, row: int) -> bool:
        """Whether it is the source line that ends one of Python's warnings, which may quote the message."""
        is_source = lines.is_a_warnings_source(self.rows[row].raw)
        return is_source and row > 0 and lines.begins_a_warning(self.rows[row - 1].raw)

    def find(self, phrase: Phrase) -> Iterator[Match]:
        position = 0
        for _ in range(MOST_TRIES):
            if not (found := phrase.pattern.search(self._lower, position)):
                return
            number = bisect.bisect_right(self._starts, found.start()) - 1
            raw, at = self.rows[number].raw, found.start() - self._starts[number]
            before, rest = raw[:at], raw[at:]
            is_cut_short = number == len(self.rows) - 1 and "raise " in before  # so this is all there is of the error
            is_no_message = (lines.is_quoted_code(before, rest) and not is_cut_short) or lines.is_noise(raw)
            if is_no_message or not phrase.may_follow(lines.own_part(before)):
                position = found.start() + 1  # it may reach over a real one, in the next row
            else:
                position = found.end()
                yield Match(number, at, lines.is_mild(before, rest) or self._is_in_a_warning(number))


def scan(path: str) -> Log:
    """A file, or standard input for '-'."""
    return _log(reading.from_file(path))


def scan_text(text: str) -> Log:
    return _log(reading.from_text(text))


def _log(pieces: list[reading.Piece]) -> Log:
    has_line_feeds = any(piece.line_feeds_before or "\n" in piece.text for piece in pieces)
    rows = [row for piece in pieces for row in rows_of(piece, has_line_feeds)]
    del rows[_MOST_ROWS // 2 : -_MOST_ROWS // 2]
    return Log(layouts.as_python_prints_them(ranks.untangled(summaries.left_out(rows))))
