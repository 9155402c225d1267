"""How much memory and time one file may cost. docs/data.md states these limits.

The readers refuse what they can foresee. The rest, such as a pickle that has Python itself allocate or hash without
end, is stopped by the operating system.
"""

from __future__ import annotations

import contextlib
from typing import Iterator

from ..platforms import system
from .errors import Refused

#: Of lists, dicts and objects inside one another.
MOST_LEVELS = 100
#: For all the compressed parts of one file. What is not compressed is mapped, and has no limit.
MOST_UNPACKED = 16 << 30
#: Values that a file's tensors may have beyond those that it stores, as after `expand`.
MOST_REPEATED = 1 << 25

_BASE_MEMORY, _MEMORY_FOR_A_BYTE = 512 << 20, 100
_BASE_SECONDS, _SECONDS_FOR_A_BYTE = 10, 5 / (1 << 20)


def check_depth(levels: int) -> None:
    if levels > MOST_LEVELS:
        raise Refused(f"it is nested over {MOST_LEVELS} levels deep")


class Budget:
    """Counts what one file has cost."""

    def __init__(self) -> None:
        self._unpacked = self._repeated = 0

    def read(self, size: int) -> None:
        """This many more bytes are about to be worked on."""

    def unpack(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > MOST_UNPACKED:
            raise Refused(f"it unpacks to over {MOST_UNPACKED >> 30} GiB")
        self.read(size)

    def repeat(self, values: int) -> None:
        self._repeated += values
        if self._repeated > MOST_REPEATED:
            raise Refused(f"its tensors repeat their stored values over {MOST_REPEATED:,} times, as expand() does")


class _EnforcedBudget(Budget):
    def __init__(self, most_memory: int) -> None:
        super().__init__()
        self.caps = system.Caps(_BASE_SECONDS)
        self._memory, self._ceiling = _BASE_MEMORY, max(most_memory, _BASE_MEMORY)

    def read(self, size: int) -> None:
        self._memory += size * _MEMORY_FOR_A_BYTE
        self.caps.allow(min(self._memory, self._ceiling), size * _SECONDS_FOR_A_BYTE)


@contextlib.contextmanager
def enforced(most_memory: int) -> Iterator[Budget]:
    """For a worker, since the limits hold for the whole process."""
    if not system.HAS_CAPS:
        yield Budget()
        return
    budget = _EnforcedBudget(most_memory)
    try:
        yield budget
    finally:
        budget.caps.lift()
