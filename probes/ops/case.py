"""What an operation is made of: cases with known answers, and the launches that compute them."""

from __future__ import annotations

import functools
from array import array
from typing import Any, Dict, Iterable, List, NamedTuple

Outputs = Dict[str, List[Any]]  # flat values, by the output's name


def ints(values: Iterable[int]) -> array[Any]:
    return array("q", values)


def floats(values: Iterable[float]) -> array[Any]:
    return array("f", values)


class Case(NamedTuple):
    name: str
    inputs: Dict[str, array[Any]]
    scalars: Dict[str, int]
    expected: Dict[str, array[Any]]
    portable: bool = True  # False where healthy libraries are free to fail
    #: A value may be off by `absolute + relative * abs(expected)`. NaN is never right.
    absolute: float = 0.0
    relative: float = 0.0


class Launch(NamedTuple):
    kernel: str
    grid: int
    block: int
    params: str  # names of the case's buffers and scalars, in the kernel's order


def over(count: int, kernel: str, params: str) -> Launch:
    """A launch over `count` items, with few enough blocks that a large case makes every thread stride."""
    return Launch(kernel, min(24, count // 128 + 1), 128, params)


class Op:
    """An operation whose cases are worked by hand. One with a kernel of ours overrides the rest."""

    def __init__(self, *worked: Case) -> None:
        self._worked = list(worked)

    def make_cases(self) -> list[Case]:
        """The tiny case first, since a mismatch is shown on the first case that fails."""
        return self._worked

    @functools.cached_property
    def cases(self) -> list[Case]:
        return self.make_cases()

    def variant(self, seed: int) -> Case:
        """A case for the repeats of --deep."""
        return self.cases[-1]

    def launches(self, case: Case) -> list[Launch]:
        raise NotImplementedError

    def workspace(self, case: Case) -> dict[str, int]:
        """Sizes in bytes of the buffers that the kernel needs besides inputs and outputs."""
        return {}

    def nearest_legal(self, case: Case, actual: Outputs) -> Outputs:
        """The right answer that agrees with a library's as far as it can. Libraries draw and break ties freely."""
        return {name: values.tolist() for name, values in case.expected.items()}
