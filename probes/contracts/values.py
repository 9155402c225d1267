"""One form for the numbers that a container may hold as tensors, arrays, sparse matrices or plain Python."""

from __future__ import annotations

from typing import Any, Sequence

import torch

from ..loading import arrays

_NUMBERS = frozenset((int, float, bool))


class SparseMatrix:
    """Of torch or SciPy, in any layout."""

    def __init__(self, shape: Sequence[int], stored: torch.Tensor) -> None:
        self.shape, self.stored = tuple(map(int, shape)), stored


def shape_of(value: Any) -> tuple[int, ...]:
    """Empty for a scalar, and for what is neither a tensor nor a matrix."""
    if isinstance(value, torch.Tensor) and getattr(value, "is_nested", False):
        return ()
    return value.shape if isinstance(value, (torch.Tensor, SparseMatrix)) else ()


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
    rows = value if isinstance(value[0], (list, tuple)) else [value]
    for row in rows:
        if not (isinstance(row, (list, tuple)) and len(row) == len(rows[0]) and _NUMBERS.issuperset(map(type, row))):
            return value
    try:
        return torch.tensor(value) if rows[0] else value
    except (RuntimeError, ValueError, OverflowError):  # an integer of over 64 bits
        return value
