"""A route is one way of computing the operations on one device."""

from __future__ import annotations

from ..ops.case import Case, Outputs


class Route:
    #: Whether the answer must equal the reference. Libraries may draw other numbers and break ties otherwise.
    exact = True

    def takes(self, op: str, case: Case) -> bool:
        return True

    def run(self, op: str, case: Case) -> Outputs:
        raise NotImplementedError

    def use_side_stream(self, side: bool) -> None:
        """Launch on a stream other than the default one from now on. Means nothing on the CPU."""

    def release_cache(self) -> None:
        """Hand cached GPU memory back to the driver."""

    def free_memory(self) -> int | None:
        """Free memory as seen from inside the context, for machines where NVML cannot tell."""
        return None
