"""Reads a log as people save it, and gives its text in chunks, without colour codes."""

import html
import io
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model.errors import UsageError
from ..report import store

CHUNK = 1 << 19
#: Reading takes about 10 s for this much.
LARGEST = 1 << 30

#: How archives, programs and pictures begin.
_NOT_TEXT = (b"\x1f\x8b", b"PK\x03", b"\xfd7z", b"BZh9", b"\x28\xb5\x2f", b"\x7fELF", b"\x89PNG", b"\xff\xd8", b"%PDF")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
#: The escape character, as a notebook's JSON, a pager or a web page spells it.
_ESCAPES = ("\\u001b[", "\\x1b[", "\\033[", "^[[", "\u241b[", "\ufffd[")
_HTML_ENTITY = re.compile("&(?:lt|gt|amp|quot|apos|nbsp|#3[49]|#x27);")


class Chunk(NamedTuple):
    text: str  # CRLF has become LF, and a lone CR is left
    ends_a_line: bool  # false where a very long line goes on in the next chunk


def chunks(path: str) -> Iterator[Chunk]:
    with store.open_input(path) as file:
        head = file.peek(4)[:4]
        if head.startswith(_NOT_TEXT):
            raise UsageError(
                f"{path} is compressed or is not text. Unpack it, as in: zcat job.log.gz | envdoctor explain -"
            )
        encoding = json.detect_encoding(head) if head.strip(b"\0") else "utf-8"
        reader = io.TextIOWrapper(file, encoding, errors="replace", newline="")
        total = 0
        while text := reader.read(CHUNK) + reader.readline(CHUNK):
            total += len(text)
            if max(total, os.fstat(file.fileno()).st_size) > LARGEST:
                raise UsageError(
                    f"{path} is over {LARGEST >> 30} GiB. Give its end: tail -c 100M LOG | envdoctor explain -"
                )
            yield Chunk(_plain(text), ends_a_line=len(text) < 2 * CHUNK)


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
    return text.replace("\N{NO-BREAK SPACE}", " ")  # as copied from a web page or a chat
