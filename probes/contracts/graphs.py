"""Contracts for edge lists, batch vectors, pointers and scatter indices."""

from __future__ import annotations

from typing import Any, NamedTuple, Optional

import torch

from ..plurals import count
from .problem import INTEGERS, Problem, Problems, bounds, first, in_range, type_name

OUT_OF_RANGE = "data-edge-out-of-range"


class NodeCounts(NamedTuple):
    """How many nodes each row of an edge list may refer to. None is unknown."""

    sources: Optional[int]
    targets: Optional[int]
    bipartite: bool = False  # they are two sets of nodes, so a message says which it means


def edge_form(name: str, edges: Any) -> Problems:
    if edges.dim() != 2 or edges.shape[0] != 2:
        hint = "; transpose it" if edges.dim() == 2 and edges.shape[1] == 2 else ""
        stacked = edges.dim() == 3 and edges.shape[1] == 2  # graphs of one size, as an array keeps them
        if (edges.numel() or edges.dim() > 1) and not stacked:
            yield Problem("data-edge-shape", f"{name} has shape {list(edges.shape)}, but must be [2, edges]{hint}")
    elif edges.dtype not in INTEGERS:
        severity = "error" if edges.numel() else "warning"
        yield Problem("data-index-type", f"{name} is {type_name(edges)}, but must be int64", severity)
    elif edges.dtype != torch.int64:
        yield Problem("data-index-type", f"{name} is {type_name(edges)}, and many layers take only int64", "warning")


def is_edge_list(edges: Any) -> bool:
    return bool(edges.dim() == 2 and edges.shape[0] == 2 and edges.dtype in INTEGERS and edges.numel())


def edge_range(name: str, edges: Any, nodes: NodeCounts) -> Problems:
    """For one graph."""
    if not is_edge_list(edges):
        return
    low, high = bounds(edges)
    if low < 0:
        yield Problem(OUT_OF_RANGE, f"{first(name, edges, edges < 0)}, but a node's number cannot be negative")
        return
    for row, limit, side in ((0, nodes.sources, "source node"), (1, nodes.targets, "target node")):
        if limit is not None and high >= limit and bounds(edges[row])[1] >= limit:
            place = first(name, edges[row], edges[row] >= limit).replace(f"{name}[", f"{name}[{row}, ", 1)
            noun = side if nodes.bipartite else "node"
            yield Problem(OUT_OF_RANGE, f"{place}, but the graph has {count(limit, noun)}")
            return


def crossing(name: str, edges: Any, source_batch: Any, target_batch: Any) -> Problems:
    """The edges must be in range."""
    if is_edge_list(edges):
        here, there = source_batch.index_select(0, edges[0].long()), target_batch.index_select(0, edges[1].long())
        if not torch.equal(here, there):
            at = int((here != there).nonzero()[0])
            source = f"node {int(edges[0, at])} of graph {int(here[at])}"
            target = f"node {int(edges[1, at])} of graph {int(there[at])}"
            yield Problem("data-edge-crosses-graphs", f"{name}[:, {at}] joins {source} to {target}")


def ascending(kind: str, name: str, values: Any, severity: str = "error") -> Problems:
    if values.dim() == 1 and len(values) > 1:
        falls = values[1:] < values[:-1]
        if falls.any():
            at = int(falls.nonzero()[0]) + 1
            yield Problem(
                kind,
                f"{name}[{at}] is {values[at].item()} after {values[at - 1].item()}, but it must not decrease",
                severity,
            )


def batch_vector(
    name: str, batch: Any, items: int | None, graphs: int | None = None, unsorted: str = "error"
) -> Problems:
    """`unsorted` is the severity of a vector out of order: pooling takes one, but sampling and search do not."""
    if batch.dim() != 1 or (items is not None and len(batch) != items):
        yield Problem(
            "data-batch-invalid",
            f"{name} has shape {list(batch.shape)}, but there are {count(items or 0, 'item')} to assign",
        )
        return
    yield from in_range("data-batch-invalid", name, batch, graphs, f"the batch has {count(graphs or 0, 'graph')}")
    yield from ascending("data-batch-unsorted", name, batch, unsorted)


def pointer(name: str, ptr: Any, items: int | None, whole: bool = True) -> Problems:
    """With `whole`, it must run from 0 to `items`. Otherwise it need only stay inside."""
    if ptr.dim() != 1 or not len(ptr):
        return
    yield from in_range(
        "data-ptr-invalid", name, ptr, None if items is None else items + 1, f"there are {count(items or 0, 'item')}"
    )
    yield from ascending("data-ptr-invalid", name, ptr)
    ends_early = whole and items is not None and ptr[-1] < items
    if ends_early or (whole and ptr[0] != 0):
        yield Problem(
            "data-ptr-invalid",
            f"{name} runs from {ptr[0].item()} to {ptr[-1].item()}, but must run from 0 to {items or 'the end'}",
        )


def scatter_index(name: str, index: Any, size: int | None) -> Problems:
    return in_range("data-index-out-of-range", name, index, size, f"the output has {count(size or 0, 'row')}")
