"""Reads torch's own exception for an index, where no check of ours saw the call. See `operators.rest`."""

from __future__ import annotations

import re
from typing import Any

from ..contracts import operations
from ..contracts.problem import INTEGERS, Problem, is_dense
from . import items, places
from .alarm import Fault

_OUT_OF_BOUNDS = re.compile(r"index (-?\d+) is out of bounds for dimension (\d+) with size (\d+)")
_WRONG_MASK = re.compile(r"The shape of the mask \[.*")


def is_about_an_index(error: BaseException) -> bool:
    return bool(_OUT_OF_BOUNDS.search(str(error)))


def fault_of(error: BaseException) -> Fault | None:
    stack = places.stack_of(error)
    if not stack:
        return None
    evidence = places.here("an operation that takes an index", stack=stack)
    if mask := _WRONG_MASK.search(str(error)):
        return Fault([Problem(operations.WRONG_SHAPE, "t" + mask[0][1:])], evidence)
    found = _OUT_OF_BOUNDS.search(str(error))
    if not found:
        return None
    value, dim, size = map(int, found.groups())
    reason = f"dimension {dim} has size {size}"
    for name, index in _tensors_in_line(stack[0]):
        if index.dtype in INTEGERS and (index == value).any():
            problems = list(operations.indices(name, index, size, reason, from_end=value >= 0))
            if problems:
                return Fault(problems, evidence, {name: index})
    return Fault([Problem(operations.OUT_OF_RANGE, f"an index is {value}, but {reason}")], evidence)


def _tensors_in_line(place: places.Place) -> list[tuple[str, Any]]:
    """The variables that the line names, and what is nested in them."""
    words = set(re.findall(r"\w+", places.line(place.path, place.number)))
    named = {name: value for name, value in place.frame.f_locals.items() if name in words}
    return [
        (name, value) for name, value in items.members(named) if is_dense(value) and name.rpartition(".")[2] in words
    ]
