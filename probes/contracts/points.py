"""Contracts for point clouds and for the sites of sparse tensors."""

from __future__ import annotations

import math
from typing import Any, Sequence

import torch

from ..plurals import count
from .problem import INTEGERS, Problem, Problems, bounds, first, type_name


def cloud(name: str, points: Any, may_be_empty: bool = False) -> Problems:
    if not points.numel():
        yield Problem(
            "data-empty",
            f"{name} has shape {list(points.shape)}: it holds no point",
            "warning" if may_be_empty else "error",
        )
    elif points.is_floating_point() and not all(map(math.isfinite, bounds(points))):
        yield Problem("data-not-finite", first(name, points, ~torch.isfinite(points)))


def no_empty_cloud(name: str, sizes: Any, noun: str = "cloud") -> Problems:
    if sizes.numel() and not sizes.all():
        yield Problem("data-empty", f"by {name}, {noun} {int((sizes == 0).nonzero()[0])} has no point")


def three_columns(name: str, points: Any) -> Problems:
    if points.shape[-1:] != (3,):
        yield Problem(
            "data-points-shape",
            f"{name} has shape {list(points.shape)}, but this kernel reads rows of exactly 3 values",
        )


def _samples(column: Any) -> int | None:
    """How many samples this column would make, if it looks like a batch index: 0, 0, 1, 1, 2, with no step missed."""
    steps = column[1:] - column[:-1]
    low, high = bounds(steps) if len(steps) else (0, 0)
    return int(column[-1]) + 1 if column[0] == 0 and low >= 0 and high <= 1 else None


def batch_side(name: str, sites: Any, batch_first: bool, library: str) -> Problems:
    """Whether the batch index seems to be at the other end of each row from where the library reads it."""
    if batch_first:
        side, other_side, column, other_column = "first", "last", sites[:, 0], sites[:, -1]
    else:
        side, other_side, column, other_column = "last", "first", sites[:, -1], sites[:, 0]
    samples = _samples(other_column)
    low, high = bounds(column)
    if samples is None or (low >= 0 and high < max(samples, 2)):
        return
    ordered = _samples(column) is not None
    if ordered and (samples > 1 or high < 16):
        return
    complete = low == 0 and len(column.unique()) == high + 1
    # A constant column may be the z of flat data, beside a real batch index whose rows were shuffled.
    doubtful = samples == 1 and (ordered or (complete and high < 8))
    yield Problem(
        "data-batch-column",
        f"{library} reads the batch index from the {side} column of {name}, which runs from {low:g} to {high:g}; "
        f"the {other_side} column looks like the batch index ({count(samples, 'sample')})",
        "warning" if doubtful else "error",
    )


def repeated(name: str, sites: Any) -> Problems:
    keys = torch.zeros(len(sites), dtype=torch.int64, device=sites.device)
    for column in sites.unbind(1):  # a hash, since sorting whole rows is many times slower
        keys = keys * 1_000_003 + column.long()
    ordered, order = keys.sort()
    pairs = torch.stack([order[:-1], order[1:]], dim=1)[ordered[1:] == ordered[:-1]]
    pairs = pairs[(sites[pairs[:, 0]] == sites[pairs[:, 1]]).all(dim=1)]
    if len(pairs):
        one, other = sorted(pairs[0].tolist())
        yield Problem(
            "data-sites-repeated",
            f"{name}[{one}] and {name}[{other}] are both {sites[one].tolist()} ({count(len(pairs), 'repeat')} in all)",
        )


def sites(name: str, coordinates: Any, *, typed: bool, negative: str | None, limits: Sequence[int] = ()) -> Problems:
    """`typed`: they go to a kernel as they are. `negative` is the severity of a negative one; None if legal."""
    if coordinates.dim() != 2 or not coordinates.numel():
        yield Problem("data-empty", f"{name} has shape {list(coordinates.shape)}: it holds no site")
        return
    if typed and coordinates.dtype != torch.int32:
        yield Problem("data-sites-type", f"{name} is {type_name(coordinates)}, but must be int32")
    if coordinates.dtype not in INTEGERS:
        yield from cloud(name, coordinates)
        return
    if negative and bounds(coordinates)[0] < 0:
        yield Problem(
            "data-sites-out-of-range",
            f"{first(name, coordinates, coordinates < 0)}, and negative sites are dropped or confused with others",
            negative,
        )
    if len(limits) == coordinates.shape[1]:
        outside = coordinates >= coordinates.new_tensor(list(limits))
        if outside.any():
            yield Problem(
                "data-sites-out-of-range",
                f"{first(name, coordinates, outside)}, but the batch size and shape are {list(limits)}",
            )
    yield from repeated(name, coordinates)


def grid_sites(name: str, coordinates: Any, shape: Any, batch_size: Any, *, typed: bool) -> Problems:
    """Rows of a batch index and a place in a grid. Its shape and the batch size may be unknown."""
    limits = [batch_size, *map(int, shape)] if shape is not None and isinstance(batch_size, int) else []
    return sites(name, coordinates, typed=typed, negative="error", limits=limits)


def vanished(before: Any, after: Any) -> Problems:
    """For the sites that entered a module, and those that left it."""
    if len(before) and not len(after):
        spans = [high - low + 1 for low, high in zip(before.min(dim=0)[0].tolist(), before.max(dim=0)[0].tolist())]
        message = f"{count(len(before), 'site')} in, 0 out; the columns of its input span {spans}"
        yield Problem("data-sites-vanished", message)
