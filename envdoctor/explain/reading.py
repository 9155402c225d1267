"""Reads a log as people save it, and gives the parts of it that are worth a close look, without colour codes.

A short log is given whole. Of a long one, that is its start, its end, and what stands around the words of failure in
between. So all the work that follows is bounded, whatever the log's size and content.
"""

import html
import io
import itertools
import json
import os
import re
import string
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.errors import UsageError
from ..report import store

CHUNK = 1 << 17
#: Reading takes about 10 s for this much.
LARGEST = 1 << 30

#: Words of failure, and how many characters are kept after each.
MARKERS = {
    b"most recent call last": 6000,
    **dict.fromkeys([b"runtimeerror", b"cuda error", b"error:", b"error ", b"fail", b"fatal", b"assert"], 400),
    **dict.fromkeys([b"warn", b"cannot ", b"killed", b" fault", b"out of memory", b"no kernel", b" xid "], 400),
}
_KEPT_BEFORE = 600
#: For each marker: how many different lines are kept in all, and how many lines are looked at in one chunk.
_MOST_KEPT, _MOST_SEEN = 24, 40

#: How archives, programs and pictures begin.
_NOT_TEXT = (b"\x1f\x8b", b"PK\x03", b"\xfd7z", b"BZh9", b"\x28\xb5\x2f", b"\x7fELF", b"\x89PNG", b"\xff\xd8", b"%PDF")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
#: The escape character, as a notebook's JSON, a pager or a web page spells it.
_ESCAPES = ("\\u001b[", "\\x1b[", "\\033[", "^[[", "\u241b[", "\ufffd[")
#: As copied from a web page or a chat, or as gcc quotes a name.
_TYPOGRAPHIC = {"\N{NO-BREAK SPACE}": " ", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_HTML_ENTITY = re.compile("&(?:lt|gt|amp|quot|apos|nbsp|#3[49]|#x27);")


class Piece(NamedTuple):
    """Some of a log's text, and its place."""

    text: str
    line_feeds_before: int = 0
    returns_before: int = 0
    starts_a_line: bool = True
    ends_a_line: bool = True

    def part(self, start: int, end: int) -> "Piece":
        return Piece(
            self.text[start:end],
            self.line_feeds_before + self.text.count("\n", 0, start),
            self.returns_before + self.text.count("\r", 0, start),
            starts_a_line=self.text[start - 1] in "\r\n" if start else self.starts_a_line,
            ends_a_line=self.text[end] in "\r\n" if end < len(self.text) else self.ends_a_line,
        )


def from_file(path: str) -> list[Piece]:
    with store.open_input(path) as file:
        head = file.peek(4)[:4]
        if head.startswith(_NOT_TEXT):
            raise UsageError(
                f"{path} is compressed or is not text. Unpack it, as in: zcat job.log.gz | envdoctor explain -"
            )
        _refuse_if_huge(os.fstat(file.fileno()).st_size, path)
        encoding = json.detect_encoding(head) if head.strip(b"\0") else "utf-8"
        return _excerpt(_chunks(io.TextIOWrapper(file, encoding, errors="replace", newline=""), path))


def from_text(text: str) -> list[Piece]:
    return _excerpt(_chunks(io.StringIO(text, newline=""), "The log"))


def _refuse_if_huge(size: int, name: str) -> None:
    if size > LARGEST:
        raise UsageError(f"{name} is over {LARGEST >> 30} GiB. Give its end: tail -c 100M LOG | envdoctor explain -")


def _chunks(reader: io.TextIOBase, name: str) -> Iterator[Piece]:
    total = line_feeds = returns = 0
    starts_a_line = True
    while text := reader.read(CHUNK) + reader.readline(CHUNK):
        total += len(text)
        _refuse_if_huge(total, name)
        ends_a_line = len(text) < 2 * CHUNK
        yield Piece(text, line_feeds, returns, starts_a_line, ends_a_line)
        line_feeds += text.count("\n")
        if not line_feeds:  # only then do they number the lines
            returns += text.count("\r")
        starts_a_line = ends_a_line


def _excerpt(chunks: Iterator[Piece]) -> list[Piece]:
    first = list(itertools.islice(chunks, 1))
    middle: list[Piece] = []
    last: deque[Piece] = deque()
    sieve = _Sieve()
    for chunk in chunks:
        last.append(chunk)
        if len(last) > 2:
            middle += sieve.sift(last.popleft())
    pieces = [*first, *middle, *_joined(last)] if sieve.was_used else _joined([*first, *last])
    return [piece._replace(text=_plain(piece.text)) for piece in pieces]


def _joined(neighbours: Sequence[Piece]) -> list[Piece]:
    """As one piece, since a very long line may run from one into the next."""
    if not neighbours:
        return []
    text = "".join(piece.text for piece in neighbours)
    return [neighbours[0]._replace(text=text, ends_a_line=neighbours[-1].ends_a_line)]


class _Sieve:
    """Keeps the surroundings of each marker, until that marker has been seen on too many different lines."""

    def __init__(self) -> None:
        self._seen: dict[bytes, set[bytes]] = {marker: set() for marker in MARKERS}
        self._owed = 0  # characters that a marker in the chunk before asked for
        self.was_used = False

    def sift(self, chunk: Piece) -> list[Piece]:
        self.was_used = True
        lower = chunk.text.encode("ascii", errors="replace").lower()  # the same length, unlike str.lower
        wanted = [(0, self._owed)] if self._owed else []
        for marker, seen in self._seen.items():
            wanted += [(max(0, at - _KEPT_BEFORE), at + MARKERS[marker]) for at in _new_places(lower, marker, seen)]
        spans: list[tuple[int, int]] = []
        for start, end in sorted(wanted):
            if spans and start <= spans[-1][1]:
                start, earlier_end = spans.pop()
                end = max(end, earlier_end)
            spans.append((start, end))
        self._owed = max(0, spans[-1][1] - len(lower)) if spans else 0
        return [chunk.part(start, end) for start, end in spans]


def _new_places(lower: bytes, marker: bytes, seen: set[bytes]) -> Iterator[int]:
    """Lines that differ in their digits alone count once. A traceback is told from another by its first frames."""
    at = 0
    for _ in range(_MOST_SEEN):
        if len(seen) >= _MOST_KEPT or (at := lower.find(marker, at)) < 0:
            return
        text = lower[at : at + 300]
        if MARKERS[marker] < 1000:
            text = text.partition(b"\n")[0]
        key = text.translate(None, string.digits.encode())[:200]
        if key not in seen:
            seen.add(key)
            yield at
        at += len(text)


def _plain(text: str) -> str:
    """Each step first looks for a single character, which is much faster than looking for several."""
    text = text.replace("\0", "")  # NULs are what UTF-16 appended to a plain log looks like
    for spelling in _ESCAPES:
        if spelling[0] in text:
            text = text.replace(spelling, "\x1b[")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "&" in text:
        text = _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")  # a terminal adds a CR to a CRLF
    for typographic, plain in _TYPOGRAPHIC.items():
        text = text.replace(typographic, plain)
    return text
