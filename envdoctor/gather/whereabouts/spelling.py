"""Whether one name may be a slip for another."""

import difflib
from collections.abc import Iterable

_ALIKE = 0.85


def plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def alike(name: str, others: Iterable[str]) -> list[str]:
    """The nearest first. One with other digits is another version, frame or scene, and no slip."""
    candidates = {each.lower(): each for each in others if each != name and _digits(each) == _digits(name)}
    return [candidates[each] for each in difflib.get_close_matches(name.lower(), candidates, 3, _ALIKE)]


def _digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))
