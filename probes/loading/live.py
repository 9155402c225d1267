"""Checks a graph, a batch or a data set that is in memory. This alone of loading/ runs in the user's own process."""

from __future__ import annotations

import itertools
import warnings
from typing import Any, Iterator

import torch

from ..contracts import registry
from ..contracts.interface import DataOptions
from ..contracts.problem import Problem, within
from ..contracts.walk import Checker
from ..plurals import count
from ..worker.protocol import describe_error
from ..worker.results import FileContents
from .errors import Refused
from .summary import Summary


def examine(value: Any, training: bool, classes: int | None, most_items: int) -> FileContents:
    """Its `reason` says what was left out, if anything was."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given buffer is not writable")  # arrays are only read
        return _examine(value, Checker(DataOptions(training, classes)), most_items)


def _examine(value: Any, checker: Checker, most_items: int) -> FileContents:
    summary = Summary()
    left_out = ""
    items = _items(value)
    try:
        for place, item in itertools.islice(items, most_items):
            if isinstance(item, Exception):
                summary.add([Problem("data-item-raised", f"{place} cannot be loaded: {describe_error(item)}")])
            else:
                summary.add(within(place, checker.check(item)))
        if next(items, None):
            left_out = f"only the first {count(most_items, 'item')} were checked; raise max_items"
    except Refused as reason:
        left_out = str(reason)
    except Exception as error:  # such as a meta tensor, which has no values
        left_out = f"the check stopped at a value that it cannot read ({describe_error(error)})"
    return summary.contents(checker)._replace(reason=left_out)


def _items(value: Any) -> Iterator[tuple[str, Any]]:
    """Each item as a model would get it, or the exception that making it raised."""
    if isinstance(value, (torch.utils.data.DataLoader, torch.utils.data.IterableDataset)):
        return _streamed(value, "batch" if isinstance(value, torch.utils.data.DataLoader) else "item")
    if _is_data_set(value) and not any(holds(value) for holds in registry.layouts().holds_its_items):
        return _indexed(value)
    return iter([("", value)])


def _is_data_set(value: Any) -> bool:
    """A DataLoader takes any class with these two methods. An array and a graph have them too."""
    if isinstance(value, torch.utils.data.Dataset):
        return hasattr(value, "__len__")
    is_one_value = isinstance(value, (list, tuple)) or any(hasattr(value, name) for name in ("keys", "dtype"))
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and not is_one_value


def _indexed(data_set: Any) -> Iterator[tuple[str, Any]]:
    for number in range(len(data_set)):
        try:
            item = data_set[number]
        except Exception as error:
            item = error
        yield f"item {number}", item


def _streamed(stream: Any, noun: str) -> Iterator[tuple[str, Any]]:
    number = 0
    try:
        for item in stream:
            yield f"{noun} {number}", item
            number += 1
    except Exception as error:
        yield f"{noun} {number}", error
