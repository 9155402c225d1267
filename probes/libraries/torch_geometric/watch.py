"""What `run` watches of PyG."""

from __future__ import annotations

from ...contracts.api import Arguments, Batching, Call, Layers, NodeCounts, Problems, Watch, calls, graphs, is_dense
from . import contracts, layers

_NN, _UTILS = "torch_geometric.nn", "torch_geometric.utils"


def _to_dense(given: Arguments) -> Problems:
    batch = given.get("batch")
    if not is_dense(batch):
        return
    yield from graphs.batch_vector("batch", batch, len(given["x"]) if "x" in given else None)
    if "edge_index" in given:
        yield from graphs.edge_range("edge_index", given["edge_index"], NodeCounts(len(batch), len(batch)))


WATCH = Watch(
    calls=(
        Call(_NN, ("fps",), ("x", "batch", "ratio", "random_start", "batch_size"), calls.fps, calls.keep_cloud),
        *calls.neighbour_searches(_NN),
        Call(
            _UTILS,
            ("scatter",),
            ("src", "index", "dim", "dim_size"),
            calls.scatter,
            calls.keep_scatter,
            trusted=("torch_geometric.nn.aggr", "torch_geometric.nn.conv", _UTILS),
        ),
        Call(_UTILS, ("to_dense_batch",), ("x", "batch"), _to_dense),
        Call(_UTILS, ("to_dense_adj",), ("edge_index", "batch"), _to_dense),
    ),
    layers=(Layers(("edge_index",), layers.checks),),
    batchings=(Batching("torch_geometric.data.batch", "Batch", "from_data_list", contracts.read_batch),),
    tensor_classes=("EdgeIndex", "Index"),
)
