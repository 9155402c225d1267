"""Reads .safetensors: the length of a JSON header, the header, and then the bytes of each tensor."""

from __future__ import annotations

import json
import math
from typing import Any

import torch

from . import arrays

_LONGEST_HEADER = 100_000_000  # the format's own limit
_AS_IN_NUMPY = {
    "F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "|i1",
    "U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "|u1", "BOOL": "|b1",
}  # fmt: skip


def read(data: memoryview) -> dict[str, Any]:
    length = int.from_bytes(data[:8], "little")
    if length > _LONGEST_HEADER:
        raise ValueError("it does not begin as a .safetensors file does")
    if 8 + length > len(data):
        raise ValueError("it is cut short, inside its header")
    header, body = json.loads(bytes(data[8 : 8 + length])), data[8 + length :]
    header.pop("__metadata__", None)
    size = 0
    for start, end in sorted(entry["data_offsets"] for entry in header.values()):
        if start != size or end < start:
            raise ValueError("its header has tensors that overlap, or leave a gap")
        size = end
    if size != len(body):
        state = "is cut short" if size > len(body) else "is too long"
        raise ValueError(f"it {state}: its tensors take {size:,} bytes, and it has {len(body):,}")
    return {name: _tensor(name, entry, body) for name, entry in header.items()}


def _tensor(name: str, entry: dict[str, Any], body: memoryview) -> Any:
    start, end = entry["data_offsets"]
    kind, shape = entry["dtype"], entry["shape"]
    if kind != "BF16" and kind not in _AS_IN_NUMPY:
        return f"an array of {kind}"
    descr = _AS_IN_NUMPY.get(kind, "<i2")
    if end - start != int(descr[2]) * math.prod(map(int, shape)):
        raise ValueError(f"{name} has {end - start:,} bytes, which do not fit its shape")
    values = arrays.from_numpy_bytes(body[start:end], descr, shape, fortran=False)
    return values.view(torch.bfloat16) if kind == "BF16" else values
