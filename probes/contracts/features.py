"""Whether the features of nodes, edges and points are finite."""

from __future__ import annotations

import math
from typing import Any

import torch

from .problem import Problem, Problems, bounds, first, is_dense

_VALUES_AT_A_TIME = 1 << 24  # it keeps the memory small


def finite(name: str, values: Any, cuts: Any = None) -> Problems:
    """`cuts` says where each graph's rows begin, if there are several graphs."""
    if not values.is_floating_point() or values.element_size() == 1 or not values.numel():
        return
    is_half = values.element_size() == 2  # for which older versions of torch cannot find the bounds
    if not is_half and all(map(math.isfinite, bounds(values))):
        return
    rows = values.reshape(1) if not values.dim() else values
    step = max(1, _VALUES_AT_A_TIME * len(rows) // rows.numel())
    is_wrong = torch.cat([~torch.isfinite(part).reshape(len(part), -1).all(dim=1) for part in rows.split(step)])
    if not is_wrong.any():
        return
    row, place, start = int(is_wrong.to(torch.uint8).argmax()), "", 0
    if is_dense(cuts) and len(cuts) > 2 and cuts[-1] == len(rows):
        graph = int((cuts <= row).sum()) - 1
        place, start = f"graph {graph}: ", int(cuts[graph])
    wrong = int(is_wrong.sum())
    more = f" ({wrong:,} of {len(rows):,} rows have such a value)" if wrong > 1 else ""
    where = first(name, rows[row], ~torch.isfinite(rows[row]), before=[row - start])
    yield Problem("data-not-finite", f"{place}{where}{more}")
