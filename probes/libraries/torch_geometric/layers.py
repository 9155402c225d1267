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
    calls,
    count,
    graphs,
    is_dense,
    within,
)

_NODE_PARAMETERS = ("x", "h", "pos", "normal")
#: These take dicts: of features by node type, and of edges by edge type.
_TYPED_LAYERS = ("HeteroConv", "HGTConv", "HANConv")
_made_of_layers: set[type] = set()
_STACKED_ADVICE = (
    "Batching seems to have stacked the graphs' edges. It joins and offsets only keys that have `index` in their name: "
    "rename the key, or define __inc__ and __cat_dim__."
)


def checks(call: ModuleCall) -> Iterator[Check]:
    edges, module_class = call.arguments.get("edge_index"), call.module.__class__
    if is_dense(edges) and edges.dim():
        is_known = _is_known_layer(module_class)
        batch = call.arguments.get("batch")
        if not is_known and batch is None and not _may_index_itself(call):
            return
        nodes = _node_counts(call, is_known)

        def keep() -> Arguments:
            return {**call.tensors(), "size": (nodes.sources, nodes.targets)}

        if is_known:
            yield Check(edges, ("known layer", nodes), _entering_known_layer(edges, nodes), keep, raises_on_cpu=True)
            if "edge_type" in call.arguments:
                yield from _checks_of_relations(call)
        elif _may_index_itself(call):
            yield Check(edges, (module_class, nodes), _entering_other_module(call, edges, nodes), keep, is_guess=True)
        if is_dense(batch) and batch.shape == (nodes.sources,) and not nodes.bipartite:
            yield Check(edges, WHOLE_GRAPH, _crossing(edges, batch), keep)
    elif hasattr(getattr(edges, "storage", None), "_col") and _is_known_layer(module_class):
        yield _check_of_sparse_tensor(call, edges)
    if module_class.__name__ in _TYPED_LAYERS:
        yield from _checks_by_type(call)


@functools.lru_cache(maxsize=4096)
def _passes_messages(module_class: Any) -> bool:
    return any(base.__name__ == "MessagePassing" for base in module_class.__mro__)


@functools.lru_cache(maxsize=4096)
def _is_known_layer(module_class: Any) -> bool:
    """One of PyG's own, whose arguments are sure to mean what their names say."""
    return _passes_messages(module_class) and module_class.__module__.startswith("torch_geometric.")


def _entering_known_layer(edges: torch.Tensor, nodes: NodeCounts) -> Problems:
    for problem in graphs.edge_form("edge_index", edges):
        is_stacked = edges.dim() == 2 and len(edges) > 2 and len(edges) % 2 == 0 and edges.shape[1] != 2
        yield problem._replace(advice=_STACKED_ADVICE) if is_stacked else problem
    yield from calls.edge_range("edge_index", edges, nodes)


def _crossing(edges: torch.Tensor, batch: torch.Tensor) -> Problems:
    if calls.fit(edges, 0, len(batch) - 1):
        yield from as_warnings(graphs.crossing("edge_index", edges, batch, batch))


def _checks_of_relations(call: ModuleCall) -> Iterator[Check]:
    """RGCNConv goes through its relations one by one, and so drops an edge of any other without a word."""
    types, relations = call.arguments.get("edge_type"), getattr(call.module, "num_relations", None)
    if is_dense(types) and isinstance(relations, int):
        problems = calls.indices("edge_type", types, relations, f"the layer has {count(relations, 'relation')}")
        yield Check(types, ("relations", relations), problems, call.tensors)


def _check_of_sparse_tensor(call: ModuleCall, adjacency: Any) -> Check:
    """torch_sparse's SparseTensor. Its product with the features reads rows with no check."""
    columns = adjacency.storage._col
    features: Any = call.arguments.get("x")
    rows = _node_rows(call.module, features[0] if _is_pair(features) else features)
    nodes = adjacency.sparse_size(1) if rows is None else rows
    problems = calls.indices("col", columns, nodes, f"the graph has {count(nodes, 'node')}")
    problems = (problem._replace(id=graphs.OUT_OF_RANGE) for problem in problems)
    return Check(columns, nodes, problems, lambda: {"col": columns, "num_nodes": nodes})


def _may_index_itself(call: ModuleCall) -> bool:
    """Otherwise it is a model made of layers, and may add nodes before those have their own check."""
    if call.compiled or _passes_messages(call.module.__class__):
        return True
    if call.module.__class__.__module__.startswith("torch_geometric.utils."):  # these only pass the edges on
        return False
    if call.module.__class__ not in _made_of_layers and any(
        _passes_messages(inner.__class__) for inner in call.module.modules()
    ):
        _made_of_layers.add(call.module.__class__)
    return call.module.__class__ not in _made_of_layers


def _entering_other_module(call: ModuleCall, edges: torch.Tensor, nodes: NodeCounts) -> Problems:
    problems = list(calls.edge_range("edge_index", edges, nodes))
    if not problems:
        return
    # In a hand-written layer, -1 may be padding, x may have a column for each node, and the layer may hold the nodes.
    columns = getattr(call.arguments.get("x"), "shape", [0])[-1]
    is_padded = edges.min() < 0 and not _passes_messages(call.module.__class__)
    if not is_padded and edges.max() + 1 != columns and not _holds_nodes(call.module, int(edges.max()) + 1):
        yield from problems


def _holds_nodes(module: Any, nodes: int) -> bool:
    """The weights of a layer inside it are no nodes, but an embedding's are."""
    holders = [module, *(inner for inner in module.modules() if "Embedding" in type(inner).__name__)]
    held = [
        each for one in holders for each in (*one._parameters.values(), *one._buffers.values(), *vars(one).values())
    ]
    return any(is_dense(each) and each.dim() > 1 and len(each) >= nodes for each in held)


def _node_counts(call: ModuleCall, is_known: bool) -> NodeCounts:
    """The most sources and targets that the arguments allow for."""
    module, given = call.module, call.arguments
    if is_known and is_dense(given.get("x")) and "size" not in given and "pos" not in given:  # as in most calls
        rows = _node_rows(module, given["x"])
        return NodeCounts(rows, rows)
    pairs = [value for name, value in given.items() if name in _NODE_PARAMETERS and _is_pair(value)]
    if pairs:
        sources, targets = _rows_of_side(module, pairs, 0), _rows_of_side(module, pairs, 1)
    elif is_known:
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
    problems = within(str(edge_type), calls.edge_range("edge_index", edges, nodes))
    return Check(edges, (sources, targets), problems, lambda: {"edge_index": edges, "size": [sources, targets]})
