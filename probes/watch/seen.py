"""Remembers which tensors have been checked, so that one that passes through many layers is checked once."""

from __future__ import annotations

import weakref
from typing import Hashable, NamedTuple

import torch

from .tracing import readable


class _Record(NamedTuple):
    tensor: weakref.ref[torch.Tensor]
    version: int  # torch counts a tensor's changes in place


_records: dict[tuple[int, Hashable], _Record] = {}


def needs_check(tensor: torch.Tensor, context: Hashable) -> bool:
    """False if this very tensor, unchanged, was asked about in this context, or if its values cannot be read."""
    key = id(tensor), context
    record = _records.get(key)
    if record is not None and record.tensor() is tensor and record.version == _version(tensor):
        return False
    if not readable(tensor):
        return False
    _records[key] = _Record(weakref.ref(tensor, lambda _: _records.pop(key, None)), _version(tensor))
    return True


def forget() -> None:
    _records.clear()


def _version(tensor: torch.Tensor) -> int:
    is_inference = getattr(tensor, "is_inference", None)  # such a tensor has no counter
    version: int = 0 if is_inference and is_inference() else tensor._version
    return version
