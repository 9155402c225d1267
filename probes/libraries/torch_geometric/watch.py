"""What `run` watches of PyG."""

from __future__ import annotations

import math

from ...contracts.api import (
    Arguments,
    Batching,
    Call,
    Layers,
    NodeCounts,
    Problem,
    Problems,
    Watch,
    calls,
    graphs,
    is_dense,
)
from . import contracts, layers

_NN, _UTILS = "torch_geometric.nn", "torch_geometric.utils"


def _to_dense(given: Arguments) -> Problems:
    batch = given.get("batch")
    if not is_dense(batch):
        return
    yield from graphs.batch_vector("batch", batch, len(given["x"]) if "x" in given else None)
    if "edge_index" in given:
        yield from graphs.edge_range("edge_index", given["edge_index"], NodeCounts(len(batch), len(batch)))


def _scatter(given: Arguments) -> Problems:
    return calls.scatter(given, default_dim=0)


def _sampled(given: Arguments) -> Problems:
    graph = contracts.read_graph(given["data"])
    return calls.whole_graph(graph) if graph else iter(())


def _sampler(module: str, name: str) -> Call:
    return Call(module, (f"{name}.__init__",), ("self", "data"), _sampled, lambda given: {"data": given["data"]})


def _normalised(given: Arguments) -> Problems:
    """GCN divides each weight by the square root of its nodes' degrees."""
    edges, weights = given["edge_index"], given["edge_weight"]
    if not is_dense(edges) or not is_dense(weights) or weights.dim() != 1 or calls.fit(weights, 0, math.inf):
        return
    nodes = edges[1 if given.get("flow", "source_to_target") == "source_to_target" else 0]
    if not calls.fit(edges, 0, (given.get("num_nodes") or math.inf) - 1):
        return
    degrees = weights.new_zeros(int(edges.max()) + 1).index_add(0, nodes, weights.detach())
    if given.get("add_self_loops", True):
        loop_weight = 2 if given.get("improved") else 1
        degrees += loop_weight
        degrees[nodes[edges[0] == edges[1]]] -= loop_weight  # these keep their own loop
    if (degrees < 0).any():
        node = int((degrees < 0).nonzero()[0])
        edge = int(((nodes == node) & (weights < 0)).nonzero()[0])
        message = (
            f"edge_weight[{edge}] is {weights[edge].item():g}, which makes the degree of node {node} negative, "
            "and its square root NaN"
        )
        yield Problem("data-value-out-of-range", message, advice="Make the weights positive, or pass normalize=False.")


_GCN_PARAMETERS = ("edge_index", "edge_weight", "num_nodes", "improved", "add_self_loops", "flow")

WATCH = Watch(
    calls=(
        Call(_NN, ("fps",), ("x", "batch", "ratio", "random_start", "batch_size"), calls.fps, calls.keep_cloud),
        *calls.neighbour_searches(_NN),
        Call(
            _UTILS,
            ("scatter",),
            ("src", "index", "dim", "dim_size"),
            _scatter,
            calls.keep_scatter,
            trusted=("torch_geometric.nn.aggr", "torch_geometric.nn.conv", f"{_UTILS}."),
            raises_on_cpu=True,
        ),
        Call(f"{_NN}.conv.gcn_conv", ("gcn_norm",), _GCN_PARAMETERS, _normalised, only_with="edge_weight"),
        _sampler("torch_geometric.sampler.neighbor_sampler", "NeighborSampler"),
        _sampler("torch_geometric.sampler.hgt_sampler", "HGTSampler"),
        _sampler("torch_geometric.loader.cluster", "ClusterData"),
        _sampler("torch_geometric.loader.graph_saint", "GraphSAINTSampler"),
        _sampler("torch_geometric.loader.shadow", "ShaDowKHopSampler"),
        Call(_UTILS, ("to_dense_batch",), ("x", "batch"), _to_dense),
        Call(_UTILS, ("to_dense_adj",), ("edge_index", "batch"), _to_dense),
    ),
    layers=(Layers(("edge_index",), layers.checks),),
    batchings=(Batching("torch_geometric.data.batch", "Batch", "from_data_list", contracts.read_batch),),
    tensor_classes=("EdgeIndex", "Index"),
)
