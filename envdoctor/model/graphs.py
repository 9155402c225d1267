"""Follows links between things, such as the requirements of packages."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def reachable(starts: Iterable[T], links: Callable[[T], Iterable[T]]) -> list[T]:
    """`starts`, and all that they lead to: each once, and the nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for each in found:
        for other in links(each):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
