"""Contracts for class labels and embedding ids."""

from __future__ import annotations

from typing import Any

from ..plurals import count
from .problem import INTEGERS, Problem, Problems, bounds, first, in_range

IGNORED = -100  # the default ignore_index of torch's losses


def labels(name: str, values: Any, classes: int | None, ignored: int | None = None) -> Problems:
    """With `ignored` unknown, a negative label is only suspect: many data sets mark unlabelled items with -1."""
    if values.dtype not in INTEGERS or not values.numel():
        return
    low, high = bounds(values)
    if low >= 0 and (classes is None or high < classes):
        return
    values = values.long()
    counted = values != (IGNORED if ignored is None else ignored)
    if classes is not None and (counted & (values >= classes)).any():
        place = first(name, values, counted & (values >= classes))
        yield Problem("data-label-out-of-range", f"{place}, but there are {count(classes, 'class')}, numbered from 0")
    elif (counted & (values < 0)).any():
        place = first(name, values, counted & (values < 0))
        if ignored is None:
            yield Problem(
                "data-label-out-of-range", f"{place}; a loss takes that only if it is masked out or ignored", "warning"
            )
        else:
            yield Problem("data-label-out-of-range", f"{place}, and the loss ignores only {ignored}")


def embedding_ids(name: str, ids: Any, rows: int) -> Problems:
    return in_range("data-embedding-out-of-range", name, ids, rows, f"the embedding has {count(rows, 'row')}")
