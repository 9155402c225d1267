"""Picks out every line of a log that could be its error.

A row is the text between two line ends of any kind. A progress bar draws many rows on one line, with a CR between
them, and an error may be printed as the last. So the search works on rows, and lines are counted for the reader.
"""

import functools
import itertools
import re
from typing import NamedTuple

from ..model.secrets import shorten
from . import catalog, lines, reading
from .catalog import Level
from .phrases import Phrase, Vocabulary

#: How much of the log a hit keeps on either side of its row, for the traceback.
CONTEXT = 1 << 14
#: How much of a long row is looked at on either side of a match.
REACH = 2000
LONGEST_QUOTE = 600
#: Matches of one phrase that are looked at in one chunk, should they all be harmless.
MOST_TRIES = 20

_TRACEBACK = Phrase("most recent call last")
_ROW = re.compile(r"[^\n]+")


class Hit(NamedTuple):
    signature: str | None  # its id, or None for a Python exception as such
    phrase: str | None
    level: Level
    row: int
    line: int
    quote: str  # for the report: unlike the fields below, it never begins or ends inside a secret
    text: str  # the row, without its prefixes
    before: str
    after: str


class _Search(NamedTuple):
    signature: str
    phrase: Phrase
    level: Level


def scan(path: str) -> list[Hit]:
    """For each phrase, its first mild match and its first serious one. Also the first Python exception."""
    known = catalog.load()
    pending = [
        _Search(name, Phrase(text), signature.level)
        for name, signature in known.signatures.items()
        for text in known.phrases(signature)
    ]
    found: dict[tuple[_Search, Level], Hit] = {}
    exception: Hit | None = None
    page = None
    for chunk in reading.chunks(path):
        page = _Page(chunk, page)
        for search in [search for search in pending if page.words.allows(search.phrase)]:
            if hit := page.find(search):
                found.setdefault((search, hit.level), hit)
                if hit.level == search.level:
                    pending.remove(search)
        if (not exception or exception.level == "warning") and page.may_have_exception():
            exception = page.first_exception() or exception
    hits = list(found.values())
    if exception:
        hits.append(exception)
    if page and not page.lines_so_far:  # with no LF in the whole log, CR is what ends its lines
        return [hit._replace(line=hit.row) for hit in hits]
    return hits


class _Page:
    """One chunk, behind the end of the page before it."""

    def __init__(self, chunk: reading.Chunk, previous: "_Page | None") -> None:
        self.chunk = chunk
        rows = chunk.text.replace("\r", "\n")
        self.words = Vocabulary(rows)
        self.overlap: str = previous.text[-CONTEXT:] if previous else ""
        self.text: str = self.overlap + rows
        self.lines_before: int = previous.lines_so_far if previous else 0
        self.rows_before: int = previous.rows_so_far if previous else 0
        self.lines_so_far: int = self.lines_before + chunk.text.count("\n")
        self.rows_so_far: int = self.rows_before + rows.count("\n")
        self.start = len(self.overlap)

    @functools.cached_property
    def lower(self) -> str:
        return self.text.encode("ascii", errors="replace").lower().decode()  # the same length, unlike str.lower

    def _row_around(self, at: int) -> tuple[int, int]:
        earliest, latest = max(0, at - REACH), min(len(self.text), at + REACH)
        start = self.text.rfind("\n", earliest, at) + 1
        end = self.text.find("\n", at, latest)
        return max(start, earliest), latest if end < 0 else end

    def _quote(self, start: int, at: int, end: int) -> str:
        """The row, or where its start is far from the match, the row from the match on."""
        text = self.text[start:end]
        goes_on = self.text[end] != "\n" if end < len(self.text) else not self.chunk.ends_a_line
        if at - start == REACH or len(lines.own_part(self.text[start:at])) >= LONGEST_QUOTE:
            text = self.text[at:end]
        if goes_on:
            text = shorten(text, len(text) - 1)  # its last word may be half of a secret
        return shorten(lines.without_prefixes(text), LONGEST_QUOTE)

    def _hit(self, start: int, at: int, level: Level, search: _Search | None = None) -> Hit:
        end = self._row_around(at)[1]
        return Hit(
            signature=search.signature if search else None,
            phrase=search.phrase.text if search else None,
            level=level,
            row=self.rows_before + self.text.count("\n", self.start, at) + 1,
            line=self.lines_before + self.chunk.text.count("\n", 0, at - self.start) + 1,
            quote=self._quote(start, at, end),
            text=lines.without_prefixes(self.text[start:end]),
            before=self.text[max(0, start - CONTEXT) : start],
            after=self.text[end : end + CONTEXT],
        )

    def find(self, search: _Search) -> Hit | None:
        """The first serious match, or else the first mild one."""
        mild = None
        for match in itertools.islice(search.phrase.pattern.finditer(self.lower, self.start), MOST_TRIES):
            at = match.start()
            start, end = self._row_around(at)
            before, rest = self.text[start:at], self.text[at:end]
            if lines.is_quoted_code(before, rest) or not search.phrase.may_follow(lines.own_part(before)):
                continue
            if not lines.is_mild(before, rest):
                return self._hit(start, at, search.level, search)
            mild = mild or self._hit(start, at, "warning", search)
        return mild

    def may_have_exception(self) -> bool:
        """In a long log, only a traceback is believed. A short one may be an exception pasted on its own."""
        is_short_log = not self.overlap and len(self.text) < CONTEXT
        return is_short_log or self.words.allows(_TRACEBACK) or _TRACEBACK.text in self.overlap

    def first_exception(self) -> Hit | None:
        """One that only passes another on counts as a warning, and is given only if there is no other."""
        begin, margin = self.start, 0
        if header := _TRACEBACK.pattern.search(self.lower):
            begin = max(begin, header.end())
            # Whatever stands before "Traceback" may well stand before the exception too.
            margin = max(0, header.start() - self._row_around(header.start())[0] - len("Traceback ("))
        passed_on = None
        for row in _ROW.finditer(self.text, begin):
            text = row[0][:REACH]
            for skipped, candidate in ((0, lines.without_prefixes(text)), (margin, text[margin:].rstrip())):
                if not lines.is_exception(candidate):
                    continue
                at = row.start() + skipped
                if not lines.only_passes_on(candidate):
                    return self._hit(at, at, "vague")
                passed_on = passed_on or self._hit(at, at, "warning")
        return passed_on
