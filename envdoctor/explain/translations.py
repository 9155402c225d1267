"""Puts into English the messages that the system's own tools print in the user's language."""

import functools
import os
import re

from ..tables import toml
from .catalog import FOLDER
from .rows import Row

#: What is left of cmd's "'x' is not recognized" in Chinese, Japanese or Korean, once it is read as UTF-8.
_GARBLED = re.compile(r"^('[\w.:/\\-]{1,80}') \N{REPLACEMENT CHARACTER}{2}.*")
#: MSVC's codes are the same in every language, and so is the order of the names that a message quotes.
_MSVC = {
    "C1060": "compiler is out of heap space",
    "C1083": "Cannot open {kind} file: '{}'",
    "C2039": "'{}': is not a member of '{}'",
    "C2065": "'{}': undeclared identifier",
    "C3861": "'{}': identifier not found",
    "LNK1104": "cannot open file '{}'",
    "LNK1158": "cannot run '{}'",
    "LNK1181": "cannot open input file '{}'",
    "LNK2001": "unresolved external symbol",
    "LNK2019": "unresolved external symbol",
}
_MSVC_ERROR = re.compile(rf"\b({'|'.join(_MSVC)}) ?: ")
_MSVC_IN_ENGLISH = re.compile(r"[Cc]annot |identifier|is not a member|unresolved external|out of heap")
#: In a log that is not UTF-8, the quotes of other languages are read as replacement characters.
_QUOTE = "[\"'„«»\N{REPLACEMENT CHARACTER}]"
_QUOTED_NAME = re.compile(rf"(?<={_QUOTE})\s?(\w[\w:/\\.+-]{{0,260}})\s?{_QUOTE}", re.ASCII)
_KINDS_OF_FILE = {".obj": "compiler generated", **dict.fromkeys((".c", ".cc", ".cpp", ".cxx"), "source")}


def in_english(rows: list[Row]) -> list[Row]:
    text = "\n".join(row.raw for row in rows)
    pairs = [pair for pair in _pairs() if pair[0] in text]
    if not (pairs or "\N{REPLACEMENT CHARACTER}" in text or any(code in text for code in _MSVC)):
        return rows
    return [row._replace(raw=_translated(row.raw, pairs)) for row in rows]


def _translated(text: str, pairs: list[tuple[str, str]]) -> str:
    text = _by_msvcs_code(_GARBLED.sub(r"\1 is not recognized as an internal or external command", text))
    for translation, english in pairs:
        if translation in text:
            before, _, after = text.partition(translation)
            text = " ".join(filter(None, (before.rstrip(), english, after.lstrip())))
    return text


def _by_msvcs_code(text: str) -> str:
    error = _MSVC_ERROR.search(text)
    if not error or _MSVC_IN_ENGLISH.search(message := text[error.end() :]):
        return text
    start, english = f"{text[: error.start()]}{error[1]}: ", _MSVC[error[1]]
    if "{}" not in english:
        return f"{start}{english} {message}"
    names = list(_QUOTED_NAME.finditer(message))
    if len(names) != english.count("{}"):
        return text
    kind = _KINDS_OF_FILE.get(os.path.splitext(names[0][1])[1], "include")
    return start + english.format(*(name[1] for name in names), kind=kind) + message[names[-1].end() :]


@functools.cache
def _pairs() -> list[tuple[str, str]]:
    """The longest first, since one translation may be a part of another."""
    table = toml.read(os.path.join(FOLDER, "translations.toml"))
    pairs = [(translation, english) for english, translations in table.items() for translation in translations]
    return sorted(pairs, key=lambda pair: -len(pair[0]))
