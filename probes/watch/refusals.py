"""Reads the exception that a script dies of, where no check of ours saw the call."""

from __future__ import annotations

import linecache
import re
from typing import Any

from ..contracts import operations
from ..contracts.problem import INTEGERS, Problem, bounds, is_dense
from . import items, places
from .alarm import Fault

_OUT_OF_BOUNDS = re.compile(r"index (-?\d+) is out of bounds for dimension (\d+) with size (\d+)")
_OTHER_WORDINGS = re.compile(
    "index out of range in self|INDICES element is out of DATA bounds|repeats can not be negative"
)
_SIZES_DIFFER = re.compile(r"size of (?:the )?tensor (?:a )?\((\d+)\) must match the [a-z ]+\((\d+)\)")
_POSITIONS = re.compile(r"(?:^|[._])(?:pos|position|positional|pe|wpe)(?:$|[._])")
_WRONG_MASK = re.compile(r"The shape of the mask \[.*")


def is_about_an_index(error: BaseException) -> bool:
    """A library may have caught torch's exception, and raised its own."""
    text = f"{error} {error.__context__}"
    return bool(_OUT_OF_BOUNDS.search(text) or _OTHER_WORDINGS.search(text))


def fault_of(error: BaseException, are_operators_bypassed: bool) -> Fault | None:
    stack = places.stack_of(error)
    if not stack:
        return None
    return _too_long(error, stack) or (_of_index(error, stack) if are_operators_bypassed else None)


def _too_long(error: BaseException, stack: list[places.Place]) -> Fault | None:
    """A model that slices its positions gets too few for a long input, and fails as it adds them to the tokens."""
    sizes, running = _SIZES_DIFFER.search(str(error)), places.modules_of(stack)
    if not sizes or not running:
        return None
    rows, length = sorted(map(int, sizes.groups()))
    for name, table in (*running[-1].named_parameters(), *running[-1].named_buffers()):
        if _POSITIONS.search(name) and name.count(".") <= 1 and rows in table.shape[:2]:
            message = f"the input has {length:,} positions, but {name} has only {rows:,}"
            problem = Problem("data-embedding-out-of-range", message, advice=f"Truncate the input to {rows:,}.")
            return Fault([problem], places.here(stack=stack))
    return None


def _of_index(error: BaseException, stack: list[places.Place]) -> Fault | None:
    evidence = places.here("an operation that takes an index", stack=stack)
    if mask := _WRONG_MASK.search(str(error)):
        return Fault([Problem(operations.WRONG_SHAPE, "t" + mask[0][1:])], evidence)
    if wording := _OTHER_WORDINGS.search(str(error)):
        facts = ", and ".join(_describe(*each) for each in _tensors_in_line(stack[0]))
        return Fault([Problem(operations.OUT_OF_RANGE, f"{wording[0]}: {facts}".rstrip(": "))], evidence)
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


def _describe(name: str, tensor: Any) -> str:
    if tensor.dtype in INTEGERS and tensor.numel():
        low, high = bounds(tensor)
        return f"{name} runs from {low} to {high}"
    return f"{name} has shape {list(tensor.shape)}"


def _tensors_in_line(place: places.Place) -> list[tuple[str, Any]]:
    """The variables that the line names, and what is nested in them."""
    words = set(re.findall(r"\w+", linecache.getline(place.path, place.number)))
    named = {name: value for name, value in place.frame.f_locals.items() if name in words}
    return [
        (name, value) for name, value in items.members(named) if is_dense(value) and name.rpartition(".")[2] in words
    ]
