"""Finds any of a great many phrases in a text, by first asking which words occur in it at all.

A phrase is matched word by word, ignoring case, and punctuation other than `_` and a dot inside a word. In it, `*`
stands for up to 300 characters of the line, `%` for a number, and `^` and `$` for the line's ends. A closing quote
will also do for `$`.
"""

import functools
import itertools
import re
import string
from collections.abc import Iterator

_DIGITS = string.digits.encode()
#: A message may be wrapped at a plain space. Where a phrase has punctuation, the line goes on.
_BETWEEN_WORDS = r"[^a-z0-9]{1,12}"
_WITHIN_A_LINE = r"[^a-z0-9\n]{1,12}"
_PUNCTUATION = re.compile(r" ?(?:[^\w*%. ]|(?<![\w*%])\.|\.(?![\w*%]))[^\w*%]*")
#: A star inside a word or at its edge, and a star that stands for whole words, or for none.
_ANY_TEXT = r"[^\n]{0,300}?"
_ANY_WORDS = r"(?:[^\n]{0,300}?[^a-z0-9])??"


def _letters_and(kept: str) -> bytes:
    """A table for bytes.translate that keeps some characters, puts letters in lower case, and makes the rest spaces."""
    table = bytearray(b" " * 256)
    for character in string.ascii_letters + kept:
        table[ord(character)] = ord(character.lower())
    return bytes(table)


_LETTERS_ONLY, _LETTERS_AND_STARS = _letters_and("\n"), _letters_and("\n*")


class Vocabulary:
    """A text's words, in lower case and without digits. Most lines of a log differ in digits alone, and count once."""

    def __init__(self, text: str) -> None:
        lines = text.encode("ascii", errors="replace").translate(_LETTERS_ONLY, _DIGITS).split(b"\n")
        self._in_order = b" ".join(dict.fromkeys(lines)).split()
        self._words = set(self._in_order)

    @functools.cached_property
    def _joined(self) -> bytes:
        return b" ".join(self._in_order)

    def allows(self, phrase: "Phrase") -> bool:
        return phrase.longest_run in self._joined

    def among(self, book: "Phrasebook") -> Iterator[tuple[str, "Phrase"]]:
        """The entries that the text may have."""
        for name, text in itertools.compress(book.entries, map(self._words.issuperset, book.words)):
            if self.allows(phrase := _phrase(text)):
                yield name, phrase


class Phrasebook:
    """Phrases, each with a name. They are split into words all at once, which is much faster than one by one."""

    def __init__(self, entries: list[tuple[str, str]]) -> None:
        self.entries = entries
        spelt = "\n".join(text for _, text in entries).encode().translate(_LETTERS_AND_STARS, _DIGITS)
        #: For each entry, its whole words: those with no star in them.
        self.words = [
            [word for word in line.split() if b"*" not in word] if b"*" in line else line.split()
            for line in spelt.split(b"\n")
        ]

    def lacking_one_of(self, present: set[bytes]) -> Iterator[tuple[str, str]]:
        """The phrases of several words that have all but one of them among these, each with that one."""
        for (_, text), words in zip(self.entries, self.words, strict=True):
            if not present.isdisjoint(words) and len(lacking := set(words) - present) == 1:
                yield text, lacking.pop().decode()


class Phrase:
    def __init__(self, text: str) -> None:
        self.text = text

    @functools.cached_property
    def longest_run(self) -> bytes:
        """The longest part that has no star, spelled as a Vocabulary would."""
        pieces = self.text.encode().translate(_LETTERS_AND_STARS, _DIGITS).split()
        return max(b" ".join(pieces).split(b"*"), key=len).strip()

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        """For lower-case text. It begins with plain letters, which makes the search fast."""
        words = _PUNCTUATION.sub("\t", self.text.lower()).strip(" \t")
        words = re.sub(r"\*[ \t]+", "* ", words)
        words = words.replace(".", r"\.").replace("%", r"\d{1,9}")
        pattern, *rest = re.split(r"((?<=[ \t])\* |\*)", words)  # then a star, what follows it, a star, and so on
        for number, (star, literal) in enumerate(zip(rest[::2], rest[1::2], strict=True), start=1):
            step = (_ANY_TEXT if star == "*" else _ANY_WORDS) + literal
            if number < len(rest) // 2:
                # Keep the first match, as an atomic group would. Else the work is multiplied by every further star.
                step = rf"(?=({step}))(?:\{number})"
            pattern += step
        ending = r"(?:['\"`]|[^a-z0-9\n]*$)" if self.text.endswith("$") else r"(?![a-z0-9])"
        pattern = pattern.replace(" ", _BETWEEN_WORDS).replace("\t", _WITHIN_A_LINE)
        return re.compile(pattern + ending, re.MULTILINE)

    def may_follow(self, before: str) -> bool:
        """`before` is the line up to a match, without its prefixes."""
        if self.text.startswith("^"):
            return not before.strip()
        return not before[-1:].isalnum() and not before.endswith("in <")  # which is a frame, "in <module>"


#: So that a process that explains many logs makes each pattern once.
_phrase = functools.cache(Phrase)
