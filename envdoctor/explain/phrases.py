"""Finds phrases in text that may be 100 MB long, by first asking which words occur in it at all."""

import functools
import re
import string

_LETTERS = string.ascii_letters.encode()
_TO_WORDS = bytes(byte | 0x20 if byte in _LETTERS else byte if byte == 10 else 32 for byte in range(256))
_DIGITS = string.digits.encode()
#: Colour codes, also as a notebook's JSON or a job's web page spells them.
COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033|\^\[|\u241b|\ufffd)\[[0-9;?]*[A-Za-z]")
_GAP = r"[^a-z0-9]{1,12}"


def vocabulary(text: str) -> set[bytes]:
    """Its words, in lower case and without digits. Most lines of a log differ in digits alone, and count once."""
    lines = set(text.encode("ascii", errors="replace").translate(_TO_WORDS, _DIGITS).split(b"\n"))
    return set(b" ".join(lines).split())


class Phrase:
    """The syntax is in signatures.py."""

    def __init__(self, text: str) -> None:
        self.text = text = text.strip().lower()
        pieces = re.findall(r"[a-z0-9*]+", text)
        self.words = frozenset(piece.encode().translate(None, _DIGITS) for piece in pieces if "*" not in piece) - {b""}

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
