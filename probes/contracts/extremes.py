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
    if not values.is_cuda:
        return bounds(values.detach() if values.requires_grad else values)
    low, high = torch.stack([values.detach().min(), values.detach().max()]).tolist()
    if not values.is_inference():  # such a tensor has no version
        key = id(values)
        _known[key] = _Known(weakref.ref(values, lambda _: _known.pop(key, None)), values._version, low, high)
    return low, high


def _remembered(values: torch.Tensor) -> tuple[Any, Any] | None:
    known = _known.get(id(values))
    if known is None or known.version != values._version or known.tensor() is not values:
        return None
    return known.low, known.high


def fit(values: torch.Tensor, least: float, most: float) -> bool:
    """A no always rests on a new read: an extension, a collective or `.data` writes without changing the version."""
    if not values.numel():
        return True
    if values.is_cuda and _fitted_before(values, least, most):
        return True
    low, high = extremes(values)
    return bool(least <= low and high <= most)


def _fitted_before(values: torch.Tensor, least: float, most: float) -> bool:
    """A row of an edge list is a new view each time that it is used, so the whole list is read, once."""
    ranges = [_remembered(values)]
    base = values._base
    if base is not None and base.dtype == values.dtype and not base.is_floating_point():
        ranges.append(_remembered(base) or extremes(base))
    return any(least <= low and high <= most for low, high in filter(None, ranges))
