"""Contracts for the operations that several libraries offer. Each takes a call's arguments, by their usual names."""

from __future__ import annotations

import math

import torch

from ..plurals import count
from . import graphs, points
from .containers import Container
from .edges import check_edges
from .extremes import extremes, fit
from .interface import Arguments, Call
from .operations import WRONG_SHAPE, indices, one_hot, targets_of_logits
from .problem import INTEGERS, Problem, Problems, in_range, is_dense

__all__ = ["fit", "indices", "one_hot", "targets_of_logits"]  # for the libraries, with all that is defined here

#: The names under which `envdoctor data` knows the arguments of a search or a sampling.
_SAVED_AS = {"x": "pos", "src": "pos", "batch_x": "batch"}


def _output_rows(given: Arguments, default_dim: int = -1) -> int | None:
    if given.get("out") is not None:
        return int(given["out"].shape[given.get("dim", default_dim)])
    size = given.get("dim_size")
    return None if size is None else int(size)


def scatter(given: Arguments, default_dim: int = -1) -> Problems:
    index, rows = given["index"], _output_rows(given, default_dim)
    if index.dim() == 1 and len(index) != 1:
        length = given["src"].shape[given.get("dim", default_dim)]
        if len(index) > length > 1:
            advice = "Use the index that belongs to these rows. A pooling layer returns a new batch vector."
            message = f"index has {count(len(index), 'value')}, but src has {count(length, 'row')}"
            yield Problem(WRONG_SHAPE, message, advice=advice)
    if index.dtype not in INTEGERS or not fit(index, 0, math.inf if rows is None else rows - 1):
        yield from graphs.scatter_index("index", index, rows)


def edge_range(name: str, edges: torch.Tensor, nodes: graphs.NodeCounts) -> Problems:
    """For one graph, with advice from its values."""
    limits = [math.inf if limit is None else limit for limit in (nodes.sources, nodes.targets)]
    if not graphs.is_edge_list(edges) or fit(edges, 0, min(limits) - 1):
        return
    for problem in graphs.edge_range(name, edges, nodes):
        (low, high), (other_low, other_high) = extremes(edges[0]), extremes(edges[1])
        if min(low, other_low) >= 1 and high <= limits[0] and other_high <= limits[1]:
            advice = f"No edge has node 0, so the nodes seem to count from 1. Subtract 1 from {name}."
        elif min(low, other_low) >= 0 and high < limits[1] and other_high < limits[0]:
            advice = (
                f"It would fit with its rows swapped. Sources go in the first: use {name}.flip(0) for this edge type."
            )
        else:
            advice = ""
        yield problem._replace(advice=advice)


def whole_graph(graph: Container) -> Problems:
    """For a graph that a sampler is about to index, with no check of its own."""
    for problem in check_edges(graph):
        edge_lists = [store.fields.get("edge_index") for store in graph.stores.values()]
        from_one = all(fit(edges, 1, math.inf) for edges in edge_lists if is_dense(edges))
        advice = "No edge has node 0. If the nodes count from 1, subtract 1 from edge_index."
        yield problem._replace(advice=advice) if from_one and problem.id == graphs.OUT_OF_RANGE else problem


def keep_scatter(given: Arguments) -> Arguments:
    return {"src": given["src"].detach(), "index": given["index"], "dim_size": _output_rows(given)}


def neighbours(given: Arguments) -> Problems:
    for cloud, batch in (("x", "batch"), ("x", "batch_x"), ("y", "batch_y")):
        if is_dense(given.get(batch)):
            yield from graphs.batch_vector(batch, given[batch], len(given[cloud]), given.get("batch_size"))
    for cloud in ("x", "y"):
        if is_dense(given.get(cloud)) and given[cloud].numel():
            yield from points.cloud(cloud, given[cloud])


def keep_cloud(given: Arguments) -> Arguments:
    return {_SAVED_AS.get(name, name): value for name, value in given.items() if name != "y"}


def neighbour_searches(module: str) -> tuple[Call, ...]:
    """For a module that has these four under their usual signatures."""
    return (
        Call(module, ("knn_graph",), ("x", "k", "batch"), neighbours, keep_cloud),
        Call(module, ("radius_graph",), ("x", "r", "batch"), neighbours, keep_cloud),
        Call(module, ("knn",), ("x", "y", "k", "batch_x", "batch_y"), neighbours, keep_cloud),
        Call(module, ("radius",), ("x", "y", "r", "batch_x", "batch_y"), neighbours, keep_cloud),
    )


def fps(given: Arguments) -> Problems:
    """Farthest point sampling of clouds that lie end to end."""
    name = "src" if "src" in given else "x"
    yield from points.cloud(name, given[name])
    if is_dense(given.get("ptr")):
        yield from graphs.pointer("ptr", given["ptr"], len(given[name]))
        yield from points.no_empty_cloud("ptr", given["ptr"].diff())
    elif is_dense(given.get("batch")):
        problems = list(graphs.batch_vector("batch", given["batch"], len(given[name]), given.get("batch_size")))
        yield from problems
        if not problems:
            yield from points.no_empty_cloud("batch", torch.bincount(given["batch"]))


def _padded_fps(given: Arguments) -> Problems:
    yield from points.three_columns("points", given["points"])
    yield from points.cloud("points", given["points"])


def pointnet_fps(module: str) -> Call:
    """For a module with a copy of PointNet++'s sampling kernel, under either spelling."""
    return Call(module, ("furthest_point_sample", "farthest_point_sample"), ("points",), _padded_fps)


def random_walk(given: Arguments) -> Problems:
    nodes = given.get("num_nodes")
    if "rowptr" in given:
        nodes = len(given["rowptr"]) - 1
        yield from graphs.pointer("rowptr", given["rowptr"], len(given["col"]))
    reason = f"the graph has {count(nodes or 0, 'node')}"
    for name in ("row", "col", "start", "seed"):
        if name in given:
            yield from in_range(graphs.OUT_OF_RANGE, name, given[name], nodes, reason)
    if given.get("coalesced") is False:
        yield from graphs.ascending("data-batch-unsorted", "row", given["row"])
