"""Contracts for the operations that several libraries offer. Each takes a call's arguments, by their usual names."""

from __future__ import annotations

import torch

from ..plurals import count
from . import graphs, points
from .interface import Arguments, Call
from .problem import Problems, in_range, is_dense

#: The names under which `envdoctor data` knows the arguments of a search or a sampling.
_SAVED_AS = {"x": "pos", "src": "pos", "batch_x": "batch"}


def _output_rows(given: Arguments, default_dim: int = -1) -> int | None:
    if given.get("out") is not None:
        return int(given["out"].shape[given.get("dim", default_dim)])
    size = given.get("dim_size")
    return None if size is None else int(size)


def scatter(given: Arguments, default_dim: int = -1) -> Problems:
    return graphs.scatter_index("index", given["index"], _output_rows(given, default_dim))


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
        yield from points.no_empty_cloud("ptr", given["ptr"][1:] - given["ptr"][:-1])
    elif is_dense(given.get("batch")):
        problems = list(graphs.batch_vector("batch", given["batch"], len(given[name]), given.get("batch_size")))
        yield from problems or points.no_empty_cloud("batch", torch.bincount(given["batch"]))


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
