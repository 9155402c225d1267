"""Contracts for an edge_index that enters a module. Only what is certain there may stop a script."""

from __future__ import annotations

import functools
from typing import Any, Iterator

import torch

from ...contracts.api import (
    WHOLE_GRAPH,
    Arguments,
    Check,
    ModuleCall,
    NodeCounts,
    Problems,
    as_warnings,
    graphs,
    is_dense,
    within,
)

_NODE_PARAMETERS = ("x", "h", "pos", "normal")
#: These take dicts: of features by node type, and of edges by edge type.
_TYPED_LAYERS = ("HeteroConv", "HGTConv", "HANConv")


def checks(call: ModuleCall) -> Iterator[Check]:
    edges = call.arguments.get("edge_index")
    if is_dense(edges) and edges.dim():
        passes_messages = _passes_messages(call.module.__class__)
        nodes = _node_counts(call, passes_messages)

        def keep() -> Arguments:
            return {**call.tensors(), "size": (nodes.sources, nodes.targets)}

        if passes_messages:
            yield Check(edges, ("message passing", nodes), _entering_message_passing(edges, nodes), keep)
        else:
            yield Check(edges, (call.module.__class__, nodes), _entering_other_module(call, edges, nodes), keep)
        batch = call.arguments.get("batch")
        if is_dense(batch) and batch.shape == (nodes.sources,) and not nodes.bipartite:
            yield Check(edges, WHOLE_GRAPH, as_warnings(graphs.crossing("edge_index", edges, batch, batch)), keep)
    if type(call.module).__name__ in _TYPED_LAYERS:
        yield from _checks_by_type(call)


@functools.lru_cache(maxsize=4096)
def _passes_messages(module_class: Any) -> bool:
    return any(base.__name__ == "MessagePassing" for base in module_class.__mro__)


def _entering_message_passing(edges: torch.Tensor, nodes: NodeCounts) -> Problems:
    yield from graphs.edge_form("edge_index", edges)
    yield from graphs.edge_range("edge_index", edges, nodes)


def _entering_other_module(call: ModuleCall, edges: torch.Tensor, nodes: NodeCounts) -> Problems:
    problems = list(graphs.edge_range("edge_index", edges, nodes))
    if not problems:
        return
    # In a hand-written layer, -1 may be padding, and x may have a column for each node.
    columns = getattr(call.arguments.get("x"), "shape", [0])[-1]
    if edges.min() < 0 or edges.max() + 1 == columns or not _is_given_all_its_nodes(call):
        return
    if nodes.sources == edges.shape[1]:  # with a row for each edge, x may hold the edges' features and not the nodes'
        yield from as_warnings(problems)
    else:
        yield from problems


def _is_given_all_its_nodes(call: ModuleCall) -> bool:
    """A model may add nodes of its own, or leave the matter to layers that will be checked exactly."""
    inner = list(call.module.modules())
    if any(isinstance(module, (torch.nn.Embedding, torch.nn.EmbeddingBag)) for module in inner):
        return False
    return call.compiled or not any(_passes_messages(module.__class__) for module in inner)


def _node_counts(call: ModuleCall, passes_messages: bool) -> NodeCounts:
    """The most sources and targets that the arguments allow for."""
    module, given = call.module, call.arguments
    pairs = [value for name, value in given.items() if name in _NODE_PARAMETERS and _is_pair(value)]
    if pairs:
        sources, targets = _rows_of_side(module, pairs, 0), _rows_of_side(module, pairs, 1)
    elif passes_messages and type(module).__module__.startswith("torch_geometric."):
        features = given.get("x")
        sources = targets = _node_rows(module, given.get("pos") if features is None else features)
    else:
        sources = targets = _most_nodes(given)

    if "size" in given and _is_pair(given["size"]):
        stated_sources, stated_targets = given["size"]
        sources = sources if stated_sources is None else int(stated_sources)
        targets = targets if stated_targets is None else int(stated_targets)
    if sources != targets and getattr(module, "flow", "") == "target_to_source":
        # Versions of PyG differ on which is which.
        sources = targets = None if sources is None or targets is None else max(sources, targets)
    return NodeCounts(sources, targets, bipartite=sources != targets)


def _is_pair(value: Any) -> bool:
    return isinstance(value, (tuple, list)) and len(value) == 2


def _node_rows(module: Any, features: Any) -> int | None:
    if not is_dense(features) or not features.dim():
        return None
    axis = 0 if features.dim() <= 2 else getattr(module, "node_dim", 0)
    return int(features.shape[axis])


def _rows_of_side(module: Any, pairs: list[Any], side: int) -> int | None:
    for pair in pairs:
        rows = _node_rows(module, pair[side])
        if rows:
            return rows
    return None


def _most_nodes(given: Arguments) -> int | None:
    """In a user's layer, any matrix that is not one of edges may hold nodes, and any number may count them."""
    edge_count = given["edge_index"].shape[-1]
    sizes: list[int] = []
    numbers: list[int] = []
    for name, value in given.items():
        if type(value) is int:
            numbers.append(value)
        elif _is_matrix(value) and (name in _NODE_PARAMETERS or len(value) != edge_count):
            sizes.extend(value.shape[:-1])
    return max(sizes + numbers) if sizes else None


def _is_matrix(value: Any) -> bool:
    return bool(is_dense(value) and value.is_floating_point() and value.dim() > 1)


def _checks_by_type(call: ModuleCall) -> Iterator[Check]:
    dictionaries = [value for value in (*call.args, *call.arguments.values()) if isinstance(value, dict) and value]
    by_edge_type = [each for each in dictionaries if all(isinstance(key, tuple) and len(key) == 3 for key in each)]
    if not by_edge_type:
        return
    features = dictionaries[0]
    for edge_type, edges in by_edge_type[0].items():
        if is_dense(edges):
            yield _check_of_type(edge_type, edges, features)


def _check_of_type(edge_type: tuple[str, str, str], edges: torch.Tensor, features: dict[str, Any]) -> Check:
    source_type, _, target_type = edge_type
    sources = len(features[source_type]) if is_dense(features.get(source_type)) else None
    targets = len(features[target_type]) if is_dense(features.get(target_type)) else None
    nodes = NodeCounts(sources, targets, bipartite=source_type != target_type)
    problems = within(str(edge_type), graphs.edge_range("edge_index", edges, nodes))
    return Check(edges, (sources, targets), problems, lambda: {"edge_index": edges, "size": [sources, targets]})
