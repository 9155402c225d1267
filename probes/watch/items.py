"""Remembers which items of its data set a DataLoader put in each batch, so that a finding can name the item."""

from __future__ import annotations

import bisect
import collections
import functools
import re
from typing import Any, Callable, Iterator, Mapping, NamedTuple

import torch

from ..contracts import registry
from ..contracts.problem import is_dense

#: How contracts word a graph of a batch, and a place in a tensor.
_GRAPH = re.compile(r"\bgraph (\d+)(?=: | has no )")
_PLACE = re.compile(r"([\w.]+)\[(\d+(?:, \d+)*)\] is ")
_MOST_LISTED = 16
_DEEPEST_NEST = 4


class Loaded(NamedTuple):
    batch: Any
    indices: list[int]
    dataset: Any

    def item(self, position: int) -> int:
        """Its number in the whole data set, of which the loader may have a subset."""
        dataset, index = self.dataset, self.indices[position]
        while isinstance(dataset, torch.utils.data.Subset):
            dataset, index = dataset.dataset, dataset.indices[index]
        return int(index)


#: Trainers fetch one batch ahead.
recent: collections.deque[Loaded] = collections.deque(maxlen=2)


def record_indices(iterator_class: Any) -> None:
    """Workers are sent indices well ahead, and their batches come back in the same order."""
    next_index, reset = iterator_class._next_index, iterator_class._reset

    @functools.wraps(next_index)
    def recording(self: Any) -> Any:
        indices = next_index(self)
        _waiting(self).append(indices)
        return indices

    @functools.wraps(reset)
    def resetting(self: Any, *args: Any, **kwargs: Any) -> None:
        _waiting(self).clear()
        reset(self, *args, **kwargs)

    iterator_class._next_index, iterator_class._reset = recording, resetting


def _waiting(iterator: Any) -> collections.deque[Any]:
    waiting: collections.deque[Any] = vars(iterator).setdefault("_envdoctor_indices", collections.deque())
    return waiting


def take_indices(iterator: Any) -> Any:
    """Those of the batch that the iterator has just given, or has failed to."""
    waiting = _waiting(iterator)
    return waiting.popleft() if waiting else None


def note(iterator: Any, batch: Any, indices: Any) -> None:
    listed = [indices] if isinstance(indices, int) else indices
    if isinstance(listed, list) and listed and isinstance(listed[0], int) and getattr(iterator, "_in_order", True):
        recent.append(Loaded(batch, listed, iterator._dataset))


def named(message: str, value: Any) -> tuple[str, list[str]]:
    """The message, with the item if that is certain. If not, a line of evidence with the latest batch's items."""
    for loaded in reversed(recent):
        graph = _GRAPH.search(message)
        if graph and any(value is member for _, member in members(loaded.batch)):
            item = loaded.item(int(graph[1]))
            return message.replace(graph[0], f"item {item} of the data set, this batch's {graph[0]}", 1), []
        position = _position_of_place(message, value, loaded)
        if position is not None:
            return f"item {loaded.item(position)} of the data set: {message}", []
    if not recent or len(recent[-1].indices) > _MOST_LISTED:
        return message, []
    listed = ", ".join(str(recent[-1].item(position)) for position in range(len(recent[-1].indices)))
    return message, [f"the latest batch that was loaded has these items of its data set: {listed}"]


def members(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The value and all that is nested in it, each with the way to it."""
    yield name, value
    if depth == _DEEPEST_NEST or isinstance(value, torch.Tensor):
        return
    prefix = f"{name}." if name else ""
    if isinstance(value, (tuple, list)):
        for number, member in enumerate(value):
            yield from members(member, f"{prefix}{number}", depth + 1)
    elif graph := registry.read_container(value, registry.layouts().graphs):
        for key, store in graph.stores.items():
            yield from members(store.fields, f"{prefix}{key}" if key else name, depth + 1)
    elif isinstance(value, Mapping):
        for key, member in value.items():
            yield from members(member, f"{prefix}{key}", depth + 1)


def _position_of_place(message: str, value: Any, loaded: Loaded) -> int | None:
    """The tensor may have been moved, cast or flattened since it was loaded, so it is known by its values."""
    place = _PLACE.search(message)
    tensor = dict(members(value)).get(place[1]) if place else None
    if not place or not is_dense(tensor) or place[2].count(",") + 1 != tensor.dim():
        return None
    offset = 0
    for size, coordinate in zip(tensor.shape, place[2].split(", ")):
        offset = offset * size + int(coordinate)
    for field, position_of_row in _fields(loaded):
        if field.numel() == tensor.numel() and _has_same_values(field, tensor):
            return position_of_row(offset // (field.numel() // len(field)))
    return None


def _fields(loaded: Loaded) -> Iterator[tuple[torch.Tensor, Callable[[int], int]]]:
    """The batch's tensors whose rows can be traced to its items."""
    for _, member in members(loaded.batch):
        if is_dense(member) and member.dim() and len(loaded.indices) == 1:
            yield member, lambda row: 0
        elif is_dense(member) and member.dim() and len(member) == len(loaded.indices):
            yield member, lambda row: row
        elif graphs := registry.read_container(member, registry.layouts().graphs):
            for store in graphs.stores.values():
                for name, cuts in store.cuts.items():
                    field = store.fields.get(name)
                    if is_dense(cuts) and is_dense(field) and field.shape[:1] == (cuts[-1],):
                        yield field, functools.partial(bisect.bisect_right, cuts[1:].tolist())


def _has_same_values(one: torch.Tensor, other: torch.Tensor) -> bool:
    one, other = (each.detach().cpu().reshape(-1) for each in (one, other))
    return bool(torch.isclose(one.to(other.dtype).double(), other.double(), 0, 0, equal_nan=True).all())
