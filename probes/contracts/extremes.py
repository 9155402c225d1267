"""Whether all of a tensor's values lie in a range. On a GPU each read waits for the device, so reads are remembered."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import torch

from .problem import bounds


class _Known(NamedTuple):
    tensor: weakref.ref[torch.Tensor]
    version: int  # torch counts the changes in place of a tensor and of all its views
    low: Any
    high: Any


_known: dict[int, _Known] = {}


def extremes(values: torch.Tensor) -> tuple[Any, Any]:
    """The least and the greatest value, in one read. NaN if there is one."""
    if not values.is_cuda or values.is_inference():  # NumPy may change the one unseen, and the other has no version
        return bounds(values.detach())
    key = id(values)
    known = _known.get(key)
    if known and known.version == values._version and known.tensor() is values:
        return known.low, known.high
    low, high = torch.stack([values.detach().min(), values.detach().max()]).tolist()
    _known[key] = _Known(weakref.ref(values, lambda _: _known.pop(key, None)), values._version, low, high)
    return low, high


def fit(values: torch.Tensor, least: float, most: float) -> bool:
    """A row of an edge list is a new view each time that it is used, so what it is a view of is asked first."""
    if not values.numel():
        return True
    base = values._base
    if base is not None and base.is_cuda and base.dtype == values.dtype and not base.is_floating_point():
        low, high = extremes(base)
        if least <= low and high <= most:
            return True
    low, high = extremes(values)
    return bool(least <= low and high <= most)
