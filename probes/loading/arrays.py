"""Tensors over bytes that are already in memory or mapped, with no copy and no NumPy."""

from __future__ import annotations

import math
from typing import Any, Sequence

import torch

_NUMPY = {
    "f2": "float16",
    "f4": "float32",
    "f8": "float64",
    "i1": "int8",
    "i2": "int16",
    "i4": "int32",
    "i8": "int64",
    "u1": "uint8",
    "b1": "bool",
}
_UNSIGNED = {"u2": "int16", "u4": "int32", "u8": "int64"}


def flat(data: Any, dtype: Any) -> Any:
    return torch.frombuffer(data, dtype=dtype) if len(data) else torch.empty(0, dtype=dtype)


def from_numpy_bytes(data: Any, descr: Any, shape: Sequence[int], fortran: bool) -> Any:
    """`descr` is as in a .npy header: '<f4'. Text, dates and records give a note in place of a tensor."""
    code = str(descr)[1:]
    if code.startswith("U") and not shape:
        return bytes(data).decode("utf-32-le", errors="replace").rstrip("\0")
    if code not in _NUMPY and code not in _UNSIGNED:
        return f"an array of {descr}"
    width = int(code[1])
    size = width * math.prod(shape)
    if len(data) < size:
        raise ValueError(f"it is cut short: {len(data):,} bytes of {size:,}")
    values = flat(memoryview(data)[:size], getattr(torch, _NUMPY.get(code) or _UNSIGNED[code]))
    if descr[0] == ">" and values.numel():
        values = values.view(torch.uint8).view(-1, width).flip(1).contiguous().view(values.dtype).view(-1)
    if code in ("u2", "u4"):  # read as signed, so undo that
        values = values.long() & (256**width - 1)
    if fortran and shape:
        return values.view(tuple(reversed(shape))).permute(*reversed(range(len(shape))))
    return values.view(tuple(shape))
