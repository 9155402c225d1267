"""Finds phrases in text that may be 100 MB long, by first asking which words occur in it at all."""

import functools
import re
import string

_LETTERS = string.ascii_letters.encode()
_TO_WORDS = bytes(byte | 0x20 if byte in _LETTERS else byte if byte == 10 else 32 for byte in range(256))
_DIGITS = string.digits.encode()
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
#: The escape character, as a notebook's JSON, a pager or a web page spells it.
_ESCAPES = ("\\u001b[", "\\x1b[", "\\033[", "^[[", "\u241b[", "\ufffd[")
_GAP = r"[^a-z0-9]{1,12}"


def without_colour(text: str) -> str:
    for spelling in _ESCAPES:
        text = text.replace(spelling, "\x1b[") if spelling[0] in text else text
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _words(text: str) -> list[bytes]:
    lines = dict.fromkeys(text.encode("ascii", errors="replace").translate(_TO_WORDS, _DIGITS).split(b"\n"))
    return b" ".join(lines).split()


class Vocabulary:
    """A text's words, in lower case and without digits. Most lines of a log differ in digits alone, and count once."""

    def __init__(self, text: str) -> None:
        self._in_order = _words(text)
        self._words = set(self._in_order)

    @functools.cached_property
    def _joined(self) -> bytes:
        return b" ".join(self._in_order)

    def allows(self, phrase: "Phrase") -> bool:
        return phrase.words <= self._words and phrase.longest_run in self._joined


class Phrase:
    """The syntax is in signatures.py."""

    def __init__(self, text: str) -> None:
        self.text = text = text.strip().lower()
        pieces = [piece.translate(None, _DIGITS) for piece in re.findall(rb"[a-z0-9*]+", text.encode())]
        self.words = frozenset(piece for piece in pieces if piece and b"*" not in piece)
        self.longest_run = max(b" ".join(filter(None, pieces)).split(b"*"), key=len).strip()

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        """For lower-case text. It begins with plain letters where it can, which makes the search fast."""
        body = (
            _GAP.join(re.findall(r"[\w*]+", self.text))
            .replace(f"{_GAP}*{_GAP}", "[^a-z0-9](?:*[^a-z0-9])?")
            .replace("*", r"[^\n]{0,300}?")
        )
        return re.compile(body + (r"[^a-z0-9\n]*$" if self.text.endswith("$") else r"(?![a-z0-9])"), re.MULTILINE)

    def starts_well(self, before: str) -> bool:
        """`before` is the line up to a match, without its prefixes."""
        return not before.strip() if self.text.startswith("^") else not before[-1:].isalnum()
