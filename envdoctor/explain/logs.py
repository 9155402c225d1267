"""Reads a log as people save it, and picks out every line that could be its error."""

import html
import io
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model.errors import UsageError
from ..report import store
from .phrases import Phrase, Vocabulary, without_colour
from .signatures import SIGNATURES, Level, Signature

CHUNK, CONTEXT = 1 << 19, 1 << 14
#: Reading takes about 10 s for this much.
LARGEST = 1 << 30
#: Matches of one phrase that are looked at in one chunk, should they all be harmless.
MOST_TRIES = 20

#: What launchers, schedulers, loggers, pip and issue trackers put before each line.
_PREFIXES = (
    r">+(?=\s|$)|[|│]|`{1,3}",  # a quotation, a box or a fence
    r"\[[^\]\n]{0,60}\]:?",  # [rank0]: and the like
    r"\([\w .=,-]*pid=[^)\n]*\)",  # Ray
    r"\d{1,5}:(?=\s)",  # srun --label
    r"#\d+ [\d.]+|[\w.-]+\s+\|(?=\s)|std(?:out|err) [FP]",  # Docker and Kubernetes
    r"E(?=\s{3})",  # pytest
    r"\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,+Z-]+|\d\d:\d\d:\d\d[\d.,]*",
    r"[\w :]{0,40}\d+%\|.{0,200}?\| \S+ \[[^\]]*\]",  # a progress bar
)
_PREFIX = re.compile(rf"(?:\s*(?:{'|'.join(_PREFIXES)})){{0,8}}\s*")
#: A line of source code in a traceback, which may well quote an error's text.
_CODE = re.compile(
    r"(?:-*>|❱)?\s*\d+[\s│]{2}|-+> ?\d+\s"
    r"""|(?:if|elif|except|raise|assert|return|print|warnings\.warn|#(?!\s?error))[\s(]|f?["']"""
)
_MILD = re.compile(
    r"(?i)warn|\binfo\b|retry|skipping|falling back|recover|ignor|-laio|-lcufile|nvidia-smi: .*not found"
)
#: A warning or a note, as glog, c10d and TensorFlow mark one.
_MILD_MARK = re.compile(r"(?:^|[\[\s])[WI](?:\d{3,4}\s|\s\S+\.(?:cc|cpp):)|\[(?:WARN|INFO)")
_EXCEPTION = re.compile(
    r"[\w.]*(?:Error|Exception|Interrupt|Iteration)(?::.*)?|(?:[a-z_]\w*\.)+(?:[A-Z]\w*|error|timeout): .*"
)
#: Raised only to pass on that something else failed.
_MESSENGERS = re.compile(
    r"ChildFailedError|CalledProcessError|ProcessRaisedException|ProcessExitedException|SignalException|Caught \w+ in"
)
_TRACEBACK = Phrase("most recent call last")


class Hit(NamedTuple):
    line: int
    level: Level
    row: int  # in SIGNATURES; past its end for an exception that no signature knows
    text: str
    before: str  # the log around it
    after: str

    @property
    def signature(self) -> Signature | None:
        return SIGNATURES[self.row] if self.row < len(SIGNATURES) else None


def bare(line: str) -> str:
    """Without its prefixes, and without a progress bar that it was printed over."""
    line = line.strip("\r").rpartition("\r")[2]
    prefix = _PREFIX.match(line)
    return line[prefix.end() if prefix else 0 :].rstrip(" \t│`")


def _chunks(path: str) -> Iterator[str]:
    with store.open_input(path) as file:
        head = file.peek(4)[:4]
        if head.startswith(
            (b"\x1f\x8b", b"PK\x03", b"\xfd7z", b"BZh9", b"\x28\xb5\x2f", b"\x7fELF", b"\x89PNG", b"\xff\xd8", b"%PDF")
        ):
            raise UsageError(
                f"{path} is compressed or is not text. Unpack it, as in: zcat job.log.gz | envdoctor explain -"
            )
        encoding = json.detect_encoding(head) if head.strip(b"\0") else "utf-8"
        text, total = io.TextIOWrapper(file, encoding, errors="replace", newline=""), 0
        while chunk := text.read(CHUNK) + text.readline(CHUNK):
            total += len(chunk)
            if max(total, os.fstat(file.fileno()).st_size) > LARGEST:
                raise UsageError(
                    f"{path} is over {LARGEST >> 30} GiB. Give its end: tail -c 100M LOG | envdoctor explain -"
                )
            yield chunk


def scan(path: str) -> list[Hit]:
    """The first serious match of each signature, or else its first mild one, and the first Python exception."""
    pending = [(row, Phrase(text)) for row, signature in enumerate(SIGNATURES) for text in signature.phrases.split("|")]
    hits: list[Hit] = []
    exception, previous, lines_before = None, "", 0
    for chunk in _chunks(path):
        chunk = without_colour(chunk.replace("\0", ""))  # NULs are what UTF-16 appended to a plain log looks like
        words = Vocabulary(chunk)
        likely = [(row, phrase) for row, phrase in pending if words.allows(phrase)]
        wants_exception = (not exception or exception.level == Level.WARNING) and (
            words.allows(_TRACEBACK) or "most recent call last" in previous or (not previous and len(chunk) < CONTEXT)
        )
        if likely or wants_exception:
            page = _Page(
                previous,
                html.unescape(chunk)
                if "&" in chunk and re.search("&(?:lt|gt|amp|quot|#3[49]|#x27);", chunk)
                else chunk,
                lines_before,
            )
            for row, phrase in likely:
                if hit := page.find(row, phrase):
                    hits.append(hit)
                    if hit.level == SIGNATURES[row].level:
                        pending.remove((row, phrase))
            exception = (page.first_exception() if wants_exception else None) or exception
        previous, lines_before = chunk[-CONTEXT:], lines_before + chunk.count("\n")
    return sorted(filter(None, [*hits, exception]))


class _Page:
    """One chunk, behind the end of the chunk before it."""

    def __init__(self, previous: str, chunk: str, lines_before: int) -> None:
        self.text, self.start, self.lines_before = previous + chunk, len(previous), lines_before
        self.lower = self.text.encode("ascii", errors="replace").lower().decode()  # the same length, unlike str.lower

    def _line(self, at: int) -> tuple[int, int]:
        reach = max(0, at - 2000)
        start = max(self.text.rfind("\n", reach, at) + 1, self.text.rfind("\r", reach, at) + 1, reach)
        end = re.compile(r"[^\r\n]{0,2000}").match(self.text, at)
        return start, end.end() if end else at

    def _hit(self, at: int, level: Level, row: int) -> Hit:
        start, end = self._line(at)
        number = self.lines_before + self.text.count("\n", self.start, at) + 1
        return Hit(
            number,
            level,
            row,
            bare(self.text[start:end]),
            self.text[max(0, start - CONTEXT) : start],
            self.text[end : end + CONTEXT],
        )

    def find(self, row: int, phrase: Phrase) -> Hit | None:
        mild = None
        for _, found in zip(range(MOST_TRIES), phrase.pattern.finditer(self.lower, self.start), strict=False):
            start, end = self._line(found.start())
            lead = self.text[start : found.start()]
            raised = re.search(r"\w(?:Error|Exception): |NCCL WARN", lead)
            quoted = _CODE.match(bare(self.text[start:end])) and ('"' in lead or "'" in lead)
            own = bare(lead + "x")[:-1]
            if (not raised and (quoted or re.search(r"\s# ", lead))) or not phrase.starts_well(own):
                continue
            if raised or not (_MILD_MARK.search(lead) or _MILD.search(own + self.text[found.start() : end][:200])):
                return self._hit(found.start(), SIGNATURES[row].level, row)
            mild = mild or self._hit(found.start(), Level.WARNING, row)
        return mild

    def first_exception(self) -> Hit | None:
        header = _TRACEBACK.pattern.search(self.lower)
        # Whatever stands before "Traceback" may well stand before the exception too.
        margin = header.start() - self._line(header.start())[0] - len("Traceback (") if header else 0
        messenger = None
        for line in re.compile(r"[^\r\n]+").finditer(self.text, max(header.end() if header else 0, self.start)):
            for text in (bare(line[0][:2000]), line[0][max(0, margin) : 2000].rstrip()):
                if _EXCEPTION.fullmatch(text):
                    if not _MESSENGERS.search(text):
                        return self._hit(line.start(), Level.VAGUE, len(SIGNATURES))._replace(text=text)
                    messenger = messenger or self._hit(line.start(), Level.WARNING, len(SIGNATURES))
        return messenger
