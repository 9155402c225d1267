"""A route is one way of computing the operations on one device."""

from __future__ import annotations

from typing import ContextManager

from ..ops import OPS
from ..ops.case import Case, Op, Outputs


class Route:
    #: Whether the answer must equal the reference. Libraries may draw other numbers and break ties otherwise.
    exact = True

    def op(self, name: str) -> Op:
        return OPS[name]

    def cases(self, op: str) -> list[Case]:
        return self.op(op).cases

    def run(self, op: str, case: Case, during: ContextManager[object]) -> Outputs:
        """`during` is entered around the code under test, and not while inputs and outputs are moved."""
        raise NotImplementedError

    def use_side_stream(self, side: bool) -> None:
        """Launch on a stream other than the default one from now on. Means nothing on the CPU."""

    def release_cache(self) -> None:
        """Hand cached GPU memory back to the driver."""

    def fill_cache(self) -> list[object]:
        """Take all cached GPU memory, for as long as the result is kept."""
        return []
