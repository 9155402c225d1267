"""Puts into English the messages that the system's own tools print in the user's language."""

import functools
import os
import re

from ..tables import toml
from .catalog import FOLDER

#: What is left of cmd's "'x' is not recognized" in Chinese, Japanese or Korean, once it is read as UTF-8.
_GARBLED = re.compile(r"^('[\w.-]{1,80}') \N{REPLACEMENT CHARACTER}{2}.*")


def in_english(text: str) -> str:
    text = _GARBLED.sub(r"\1 is not recognized as an internal or external command", text)
    for translation, english in _pairs():
        if translation in text:
            before, _, after = text.partition(translation)
            text = " ".join(filter(None, (before.rstrip(), english, after.lstrip())))
    return text


@functools.cache
def _pairs() -> list[tuple[str, str]]:
    """The longest first, since one translation may be a part of another."""
    table = toml.read(os.path.join(FOLDER, "translations.toml"))
    pairs = [(translation, english) for english, translations in table.items() for translation in translations]
    return sorted(pairs, key=lambda pair: -len(pair[0]))
