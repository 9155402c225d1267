"""One form for the numbers that a container may hold as tensors, arrays, sparse matrices or plain Python."""

from __future__ import annotations

from array import array
from itertools import chain
from typing import Any, Sequence

import torch

from ..loading import arrays
from .containers import Fields
from .problem import is_dense

_NUMBERS = frozenset((int, float, bool))
#: The types that hold nothing else.
SCALARS = frozenset((*_NUMBERS, str, bytes, type(None)))


class SparseMatrix:
    """Of torch or SciPy, in any layout."""

    def __init__(self, shape: Sequence[int], stored: torch.Tensor) -> None:
        self.shape, self.stored = tuple(map(int, shape)), stored


def shape_of(value: Any) -> tuple[int, ...]:
    """Empty for a scalar, and for what is neither a tensor nor a matrix."""
    has_shape = isinstance(value, (torch.Tensor, SparseMatrix)) and not getattr(value, "is_nested", False)
    return value.shape if has_shape else ()


def first_with_rows(fields: Fields, keys: Sequence[str]) -> str | None:
    for key in keys:
        if key in fields and shape_of(fields[key]):
            return key
    return None


def from_array(value: Any) -> Any:
    """A tensor for a live NumPy array, and a SparseMatrix for a sparse one. Anything else stays as it is."""
    if isinstance(value, torch.Tensor):
        if value.layout == torch.strided or not shape_of(value):
            return value
        return SparseMatrix(value.shape, value._values() if value.is_sparse else value.values())
    if hasattr(type(value), "__array_interface__") and hasattr(value, "dtype"):
        if value.dtype.hasobject or not value.shape:
            return value.tolist()
        return arrays.from_numpy(value) if arrays.is_numeric(value.dtype.str) else value
    attributes = getattr(value, "__dict__", ())
    if "_shape" in attributes and "data" in attributes:  # as SciPy names them
        stored = from_array(value.data)
        return SparseMatrix(value._shape, stored) if isinstance(stored, torch.Tensor) else value
    return value


def from_list(value: Any) -> Any:
    """A tensor for a list of numbers, or of equally long lists of numbers. Anything else stays as it is."""
    if not isinstance(value, (list, tuple)) or not value:
        return value
    numbers, shape = value, [len(value)]
    if isinstance(value[0], (list, tuple)):
        if not all(isinstance(row, (list, tuple)) and len(row) == len(value[0]) for row in value):
            return value
        numbers, shape = list(chain.from_iterable(value)), [len(value), len(value[0])]
    types = set(map(type, numbers))
    if not types or not types <= _NUMBERS:
        return value
    if float in types:
        code, dtype = "d", torch.float64
    elif int in types:
        code, dtype = "q", torch.int64
    else:
        code, dtype = "b", torch.bool
    try:
        return arrays.flat(array(code, numbers), dtype).view(shape)  # several times quicker than torch.tensor
    except OverflowError:  # an integer of over 64 bits
        return value


def as_count(value: Any) -> int | None:
    """A number of things may be an int, or a tensor of one value."""
    if isinstance(value, int) or (is_dense(value) and value.numel() == 1):
        return int(value)
    return None
