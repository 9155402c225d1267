"""PyG's containers, read through their attributes alone, so that live ones and loaded stand-ins look the same."""

from __future__ import annotations

from typing import Any, Dict, NamedTuple

import torch

from . import graphs
from .problem import Problem, Problems, count, is_dense, within

Fields = Dict[Any, Any]
_NODE_KEYS = ("x", "feat", "pos", "batch", "node_type", "n_id")  # as PyG infers num_nodes


class Graph(NamedTuple):
    """One graph, or several end to end. Each is keyed by store: None, a node type, or an edge type."""

    stores: Dict[Any, Fields]
    cuts: Dict[Any, Fields]  # where each graph's part of a field begins
    added: Dict[Any, Fields]  # what batching added to a field; empty in a data set, which adds nothing


def _fields(store: Any) -> Fields:
    state = vars(store)
    return {**state.get("_mapping", {}), "_num_nodes": state.get("_num_nodes")}


def _by_store(parts: Any, hetero: bool) -> dict[Any, Fields]:
    return {} if not isinstance(parts, dict) else dict(parts) if hetero else {None: parts}


def as_graph(value: Any, cuts: Any = None) -> Graph | None:
    """For Data, HeteroData and Batch, and for the dicts that InMemoryDataset saves."""
    state = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    hetero = "_global_store" in state
    if isinstance(value, dict):
        stores = {key: store for key, store in value.items() if isinstance(store, dict)} if hetero else {None: value}
    elif hetero:
        stores = {
            key: _fields(store) for key, store in {**state["_node_store_dict"], **state["_edge_store_dict"]}.items()
        }
    elif "_store" in state:
        stores = {None: _fields(state["_store"])}
    elif "edge_index" in state and "edge_attr" in state and "pos" in state:  # before PyG 2
        stores = {None: {**state, "_num_nodes": state.get("__num_nodes__"), "num_nodes": state.get("__num_nodes__")}}
    else:
        return None
    own = _bookkeeping(value)
    return Graph(stores, _by_store(cuts or own.get("_slice_dict"), hetero), _by_store(own.get("_inc_dict"), hetero))


def _bookkeeping(value: Any) -> Fields:
    state = getattr(value, "__dict__", {})
    return getattr(state.get("_store", state.get("_global_store")), "__dict__", {})


def is_batch(value: Any) -> bool:
    return "_slice_dict" in _bookkeeping(value)


def _node_key(fields: Fields, suffix: str) -> str | None:
    return next(
        (key + suffix for key in _NODE_KEYS if is_dense(fields.get(key + suffix)) and fields[key + suffix].dim()), None
    )


def node_count(fields: Fields, suffix: str = "") -> int | None:
    stated = fields.get("num_nodes" + suffix)
    if isinstance(stated, int) or (is_dense(stated) and stated.numel() == 1):
        return int(stated)
    key = _node_key(fields, suffix)
    return len(fields[key]) if key else None


def _node_counts(graph: Graph, store: Any, suffix: str) -> Any:
    fields, cuts = graph.stores.get(store, {}), graph.cuts.get(store, {})
    if isinstance(fields.get("_num_nodes"), list) and not suffix and None not in fields["_num_nodes"]:
        return torch.tensor([int(nodes) for nodes in fields["_num_nodes"]])
    key = _node_key({name: fields.get(name) for name in cuts}, suffix)
    return cuts[key][1:] - cuts[key][:-1] if key and is_dense(cuts[key]) else None


def _ends(store: Any, name: str, fields: Fields) -> tuple[tuple[Any, str], tuple[Any, str]]:
    """The store and the key suffix of the nodes at each end of these edges."""
    if isinstance(store, tuple):
        return (store[0], ""), (store[-1], "")
    suffix = name[len("edge_index") :]
    for source, target in (("_s", "_t"), ("_src", "_dst")):
        if not suffix and "x" not in fields and "x" + source in fields and "x" + target in fields:
            return (store, source), (store, target)
    return (store, suffix), (store, suffix)


def edges(graph: Graph) -> Problems:
    for store, fields in graph.stores.items():
        for name, value in fields.items():
            if (
                isinstance(name, str)
                and name.startswith("edge_index")
                and is_dense(value)
                and not name.endswith(("_batch", "_ptr"))
            ):
                yield from within(str(store or ""), _edge_list(graph, store, name))


def _edge_list(graph: Graph, store: Any, name: str) -> Problems:
    fields = graph.stores[store]
    value, ends = fields[name], _ends(store, name, fields)
    yield from graphs.edge_form(name, value)
    if not graphs.is_edge_list(value):
        return
    attributes = fields.get("edge_attr") if name == "edge_index" else None
    if is_dense(attributes) and attributes.dim() and len(attributes) != value.shape[1]:
        yield Problem(
            "data-edge-shape",
            f"edge_attr has {count(len(attributes), 'row')}, but there are {count(value.shape[1], 'edge')}",
            "warning",
        )
    bipartite, cuts = ends[0] != ends[1], graph.cuts.get(store, {}).get(name)
    sizes = [node_count(graph.stores.get(end, {}), suffix) for end, suffix in ends]
    stated = fields.get("size")
    if isinstance(stated, (tuple, list)) and len(stated) == 2 and all(isinstance(size, int) for size in stated):
        sizes, bipartite = list(stated), True
    batches: list[Any] = [
        graph.stores.get(end, {}).get("x" + suffix + "_batch" if suffix else "batch") for end, suffix in ends
    ]
    whole = list(graphs.edge_range(name, value, sizes[0], sizes[1], bipartite))
    assigned = not whole and all(is_dense(batch) and batch.shape == (size,) for batch, size in zip(batches, sizes))
    crossing = list(graphs.crossing(name, value, *batches)) if assigned else []
    if not is_dense(cuts) or len(cuts) < 2 or cuts[-1] != value.shape[1]:
        yield from whole + crossing
        return
    if assigned and not crossing and graph.added:
        # Edges may have been reordered since batching. If each graph still has its own number of them, all is well.
        found = torch.bincount(batches[0].index_select(0, value[0].long()), minlength=len(cuts) - 1).cpu()
        if torch.equal(found, (cuts[1:] - cuts[:-1]).cpu()):
            return
    added = graph.added.get(store, {}).get(name)
    offsets = added.reshape(len(added), -1).t().expand(2, -1) if is_dense(added) else None
    nodes = _node_counts(graph, *ends[0]), _node_counts(graph, *ends[1])
    if graph.added and any(each is not None and each.sum() != size for each, size in zip(nodes, sizes)):
        yield from whole + crossing  # nodes were added or removed since batching
    else:
        yield from list(graphs.edges_by_graph(name, value, cuts, nodes, offsets, bipartite)) or whole + crossing
