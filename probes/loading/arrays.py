"""Tensors over bytes that are already in memory or mapped, with no copy and no NumPy."""

from __future__ import annotations

import functools
import math
from typing import Any, Sequence

import torch

_NUMPY = {
    "f2": torch.float16,
    "f4": torch.float32,
    "f8": torch.float64,
    "i1": torch.int8,
    "i2": torch.int16,
    "i4": torch.int32,
    "i8": torch.int64,
    "u1": torch.uint8,
    "b1": torch.bool,
    "u2": torch.int16,
    "u4": torch.int32,
    "u8": torch.int64,
}


def flat(data: Any, dtype: Any) -> Any:
    return torch.frombuffer(data, dtype=dtype) if len(data) else torch.empty(0, dtype=dtype)


def over(data: Any, dtype: Any, shape: Sequence[int]) -> Any:
    """A tensor over the start of `data`."""
    for length in shape:
        if type(length) is not int or length < 0:
            raise ValueError("an array's shape is not a list of sizes")
    size = item_size(dtype) * math.prod(shape)
    if len(data) < size:
        raise ValueError(f"it is cut short: {len(data):,} bytes of {size:,}")
    values = flat(data if len(data) == size else memoryview(data)[:size], dtype)
    return values if len(shape) == 1 else values.view(tuple(shape))


@functools.lru_cache(maxsize=None)
def item_size(dtype: Any) -> int:
    return int(torch.empty(0, dtype=dtype).element_size())


def is_numeric(descr: Any) -> bool:
    return str(descr)[1:] in _NUMPY


def from_numpy_bytes(data: Any, descr: Any, shape: Sequence[int], fortran: bool) -> Any:
    """`descr` is as in a .npy header: '<f4'. Text, dates and records give a note in place of a tensor."""
    code = str(descr)[1:]
    if code not in _NUMPY:
        is_one_string = code.startswith("U") and not shape
        return bytes(data).decode("utf-32-le", "replace").rstrip("\0") if is_one_string else f"an array of {descr}"
    stored = over(data, _NUMPY[code], shape[::-1] if fortran else shape)
    values = _as_described(stored, descr)
    return values.permute(*reversed(range(len(shape)))) if fortran and shape else values


def from_columns(columns: Any, descr: str) -> Any:
    """For a matrix of bytes whose rows hold whole values."""
    data = bytearray(columns.numel())
    flat(data, torch.uint8).view(columns.shape).copy_(columns)
    return from_numpy_bytes(data, descr, [len(columns), columns.shape[1] // int(descr[2])], fortran=False)


def _as_described(values: Any, descr: str) -> Any:
    """They were read as little-endian and signed."""
    width = values.element_size()
    if descr[0] == ">" and values.numel():
        swapped = values.view(-1).view(torch.uint8).view(-1, width).flip(1).contiguous()
        values = swapped.view(values.dtype).view(values.shape)
    return values.long() & (256**width - 1) if descr[1:] in ("u2", "u4") else values


def from_numpy(array: Any) -> Any:
    """For a live array of numbers."""
    return from_numpy_bytes(memoryview(array.ravel().view("u1")), array.dtype.str, array.shape, fortran=False)
