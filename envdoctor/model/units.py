"""Versions, sizes and counts, as people write and read them."""

import re

from .errors import UsageError

MIB, GIB = 1 << 20, 1 << 30


def numbers(version: str | None) -> tuple[int, ...]:
    """The leading numbers of a version: '2.3.1+cu121' -> (2, 3, 1). Empty when there are none."""
    found = re.match(r"\d{1,9}(\.\d{1,9})*", version or "")
    return tuple(map(int, found[0].split("."))) if found else ()


def dotted(parts: tuple[int, ...]) -> str:
    return ".".join(map(str, parts))


def size(amount: int) -> str:
    return f"{amount / GIB:.1f} GiB" if amount >= GIB else f"{amount // MIB} MiB"


def parse_memory(text: str, total: int) -> int:
    """Bytes for '20GiB', '20G' (the same), '20GB' (decimal) or '80%' of `total`."""
    found = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*(?:(%)|([kmgt])(i?b?))\s*", text.lower())
    if not found or (found[2] and float(found[1]) > 100):
        raise UsageError(f"{text!r} is not an amount of memory; write 20GiB, 20G, 512M or 80%")
    if found[2]:
        return int(total * float(found[1]) / 100)
    return int(float(found[1]) * (1000 if found[4] == "b" else 1024) ** ("kmgt".index(found[3]) + 1))


def listing(items: list[str], limit: int = 8) -> str:
    """'a', 'a and b', 'a, b and c', 'a, b and 5 more'."""
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
