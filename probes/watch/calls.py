"""The library calls that are watched, and the contracts of each."""

from __future__ import annotations

from typing import Any, Callable, Dict, NamedTuple, Tuple

import torch

from ..contracts import graphs, labels, points
from ..contracts.problem import Problems, in_range, is_dense
from ..plurals import count

Arguments = Dict[str, Any]


class Call(NamedTuple):
    functions: str
    parameters: str  # the leading ones, in order, under the names that `contract` knows
    contract: Callable[[Arguments], Problems]
    #: Arguments -> what to save for `envdoctor data`.
    keep: Callable[[Arguments], Arguments] = dict
    #: Modules whose calls need no check, since their input had one on entering them.
    trusted: Tuple[str, ...] = ()


def _loss(given: Arguments) -> Problems:
    scores = given["input"]
    return labels.labels(
        "target", given["target"], scores.shape[min(1, scores.dim() - 1)], given.get("ignore_index", labels.IGNORED)
    )


def _embedding(given: Arguments) -> Problems:
    return labels.embedding_ids("input", given["input"], len(given["weight"]))


def _rows(given: Arguments, dim: int = -1) -> int | None:
    size = given["out"].shape[given.get("dim", dim)] if given.get("out") is not None else given.get("dim_size")
    return None if size is None else int(size)


def _scatter(given: Arguments, dim: int = -1) -> Problems:
    return graphs.scatter_index("index", given["index"], _rows(given, dim))


def _keep_scatter(given: Arguments) -> Arguments:
    return {"src": given["src"].detach(), "index": given["index"], "dim_size": _rows(given)}


def _segment_coo(given: Arguments) -> Problems:
    yield from _scatter(given, given["index"].dim() - 1)
    yield from graphs.ascending("data-batch-unsorted", "index", given["index"])


def _segment_csr(given: Arguments) -> Problems:
    return graphs.pointer("indptr", given["indptr"], len(given["src"]), whole=False)


def _neighbours(given: Arguments) -> Problems:
    for cloud, batch in (("x", "batch"), ("x", "batch_x"), ("y", "batch_y")):
        if is_dense(given.get(batch)):
            yield from graphs.batch_vector(batch, given[batch], len(given[cloud]), given.get("batch_size"))
    for cloud in ("x", "y"):
        if is_dense(given.get(cloud)) and given[cloud].numel():
            yield from points.cloud(cloud, given[cloud])


def _fps(given: Arguments) -> Problems:
    name = "src" if "src" in given else "x"
    yield from points.cloud(name, given[name])
    if is_dense(given.get("ptr")):
        yield from graphs.pointer("ptr", given["ptr"], len(given[name]))
        yield from points.no_empty_cloud("ptr", given["ptr"][1:] - given["ptr"][:-1])
    elif is_dense(given.get("batch")):
        problems = list(graphs.batch_vector("batch", given["batch"], len(given[name]), given.get("batch_size")))
        yield from problems or points.no_empty_cloud("batch", torch.bincount(given["batch"]))


def _dense_fps(given: Arguments) -> Problems:
    yield from points.three_columns("points", given["points"])
    yield from points.cloud("points", given["points"])


def _walk(given: Arguments) -> Problems:
    nodes = len(given["rowptr"]) - 1 if "rowptr" in given else given.get("num_nodes")
    if "rowptr" in given:
        yield from graphs.pointer("rowptr", given["rowptr"], len(given["col"]))
    for name in ("row", "col", "start", "seed"):
        if name in given:
            yield from in_range(
                graphs.OUT_OF_RANGE, name, given[name], nodes, f"the graph has {count(nodes or 0, 'node')}"
            )
    if given.get("coalesced") is False:
        yield from graphs.ascending("data-batch-unsorted", "row", given["row"])


def _to_dense(given: Arguments) -> Problems:
    if is_dense(given.get("batch")):
        yield from graphs.batch_vector("batch", given["batch"], len(given["x"]) if "x" in given else None)
        if "edge_index" in given:
            yield from graphs.edge_range("edge_index", given["edge_index"], len(given["batch"]), len(given["batch"]))


def _keep_loss(given: Arguments) -> Arguments:
    return {
        "logits": given["input"].detach(),
        "target": given["target"],
        "ignore_index": given.get("ignore_index", labels.IGNORED),
    }


def _keep_cloud(given: Arguments) -> Arguments:
    return {
        {"x": "pos", "src": "pos", "batch_x": "batch"}.get(name, name): value
        for name, value in given.items()
        if name != "y"
    }


_REDUCTIONS = "{0}sum{1} {0}add{1} {0}mean{1} {0}min{1} {0}max{1}"
_SCATTER = "src index dim out dim_size"
_SEARCHES = (
    Call("knn_graph", "x k batch", _neighbours, _keep_cloud),
    Call("radius_graph", "x r batch", _neighbours, _keep_cloud),
    Call("knn", "x y k batch_x batch_y", _neighbours, _keep_cloud),
    Call("radius", "x y r batch_x batch_y", _neighbours, _keep_cloud),
)
_POINTNET = (Call("furthest_point_sample farthest_point_sample", "points", _dense_fps),)

#: By module. A function that the installed version lacks is passed over.
CALLS: dict[str, tuple[Call, ...]] = {
    "torch.nn.functional": (
        Call("cross_entropy nll_loss", "input target weight size_average ignore_index", _loss, _keep_loss),
        Call(
            "embedding embedding_bag",
            "input weight",
            _embedding,
            lambda given: {"input": given["input"], "num_embeddings": len(given["weight"])},
        ),
    ),
    "torch_scatter": (
        Call("scatter_softmax scatter_log_softmax", "src index dim dim_size", _scatter, _keep_scatter),
        Call("scatter scatter_mul " + _REDUCTIONS.format("scatter_", ""), _SCATTER, _scatter, _keep_scatter),
        Call("segment_coo " + _REDUCTIONS.format("segment_", "_coo"), "src index out dim_size", _segment_coo),
        Call("segment_csr " + _REDUCTIONS.format("segment_", "_csr"), "src indptr", _segment_csr),
    ),
    "torch_cluster": (
        Call("fps", "src batch ratio random_start batch_size ptr", _fps, _keep_cloud),
        Call("random_walk", "row col start walk_length p q coalesced num_nodes", _walk),
        *_SEARCHES,
    ),
    "pyg_lib.ops": (
        Call("fps", "src ptr", _fps, _keep_cloud),
        Call("scatter_max scatter_min", _SCATTER, _scatter, _keep_scatter),
    ),
    "pyg_lib.sampler": (Call("random_walk", "rowptr col seed", _walk),),
    "torch_geometric.nn": (Call("fps", "x batch ratio random_start batch_size", _fps, _keep_cloud), *_SEARCHES),
    "torch_geometric.utils": (
        Call(
            "scatter",
            "src index dim dim_size",
            _scatter,
            _keep_scatter,
            ("torch_geometric.nn.aggr", "torch_geometric.nn.conv", "torch_geometric.utils"),
        ),
        Call("to_dense_batch", "x batch", _to_dense),
        Call("to_dense_adj", "edge_index batch", _to_dense),
    ),
    "pytorch3d.ops": (Call("sample_farthest_points", "points", lambda given: points.cloud("points", given["points"])),),
    "pcdet.ops.pointnet2.pointnet2_batch.pointnet2_utils": _POINTNET,
    "pcdet.ops.pointnet2.pointnet2_stack.pointnet2_utils": _POINTNET,
    "pointnet2_ops.pointnet2_utils": _POINTNET,
    "mmcv.ops": _POINTNET,
}
