"""Checks the graphs and batches that a script makes, and passes to its modules."""

from __future__ import annotations

import weakref
from itertools import chain
from typing import Any, Callable, Iterable

import torch

from ..contracts import batches, lengths, points, registry
from ..contracts.containers import Container
from ..contracts.edges import check_edges
from ..contracts.interface import WHOLE_GRAPH
from ..contracts.problem import Problems, is_dense
from . import journal
from .seen import needs_check
from .tracing import readable

_BATCH_READERS = [batching.read for batching in registry.watch().batchings]

#: The last batch that was invalid when it was made. It is reported if it still is when a module is next checked.
invalid_batch: list[Any] = []
_last_batch: Callable[[], Any] = lambda: None  # noqa: E731


def note_batches(made: Any) -> None:
    """Check what a loader or a library has just made, while it is known which graph each edge is from."""
    global _last_batch
    for value in _members(made):
        if isinstance(value, torch.Tensor) or value is _last_batch():  # as it was made, and now as its loader gives it
            continue
        batch = registry.read_container(value, _BATCH_READERS)
        if batch is None or not has_unchecked(batch, ("edge_index", "edge_index_s", "edge_index_t")):
            continue
        _last_batch = weakref.ref(value)
        journal.count_check()
        if any(problem.severity == "error" for problem in _check_batch(batch)):
            invalid_batch[:] = [value]


def _members(value: Any) -> Iterable[Any]:
    if isinstance(value, (tuple, list)):
        return value
    if isinstance(value, dict):
        return value.values()
    return [value]


def check_again(value: Any) -> Problems:
    """For the batch that was invalid. The script may have mended it since."""
    batch = registry.read_container(value, _BATCH_READERS)
    return iter(()) if batch is None else _check_batch(batch)


def _check_batch(batch: Container) -> Problems:
    if batches.has_edges_in_place(batch):
        return lengths.check_node_counts(batch)
    return chain(batches.check_offsets(batch), lengths.check_node_counts(batch), check_edges(batch))


def has_unchecked(container: Container, names: tuple[str, ...]) -> bool:
    """Whether one of these fields is new or changed, and all can be read. They count as checked from now on."""
    fields = [store.fields[name] for store in container.stores.values() for name in names if name in store.fields]
    tensors = list(filter(is_dense, fields))
    unchecked = [tensor for tensor in tensors if needs_check(tensor, WHOLE_GRAPH)]  # which are readable
    return bool(unchecked) and (len(unchecked) == len(tensors) or all(map(readable, tensors)))


def check_entering(graph: Container) -> Problems:
    """As one graph. A batch was checked graph by graph when it was made, and its edges may have been redrawn since."""
    for problem in check_edges(graph.without_cuts()):
        yield problem._replace(severity="warning") if problem.id == "data-edge-crosses-graphs" else problem
    for store in graph.stores.values():
        if is_dense(store.fields.get("pos")):
            yield from points.cloud("pos", store.fields["pos"], may_be_empty=True)
