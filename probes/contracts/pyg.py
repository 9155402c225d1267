"""PyG's containers, read through their attributes alone, so that live ones and loaded stand-ins look the same."""

from __future__ import annotations

from typing import Any, Dict, NamedTuple

import torch

from ..plurals import count
from . import graphs
from .problem import Problem, Problems, is_dense, within

Fields = Dict[Any, Any]
_NODE_KEYS = ("x", "feat", "pos", "batch", "node_type", "n_id", "node_feat", "node_features", "features")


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


def as_graph(value: Any, cuts: Any = None, kind: Any = None) -> Graph | None:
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
    if "HyperGraph" in getattr(kind or type(value), "__name__", "") and not hetero:  # its second row numbers hyperedges
        stores = {None: {**stores[None], "edge_attr": None, "_hypergraph": True}}
    own = _bookkeeping(value)
    return Graph(stores, _by_store(cuts or own.get("_slice_dict"), hetero), _by_store(own.get("_inc_dict"), hetero))


def _bookkeeping(value: Any) -> Fields:
    state = getattr(value, "__dict__", {})
    return getattr(state.get("_store", state.get("_global_store")), "__dict__", {})


def is_data(value: Any) -> bool:
    """A Data, HeteroData or Batch of PyG 2."""
    state = getattr(value, "__dict__", ())
    return "_store" in state or "_global_store" in state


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
    suffix = name[len("edge_index") :] if name.startswith("edge_index") else ""
    if fields.get("_hypergraph"):
        return (store, ""), (store, "_hyperedges")
    for source, target in (("_s", "_t"), ("_src", "_dst")):
        if not suffix and "x" not in fields and "x" + source in fields and "x" + target in fields:
            return (store, source), (store, target)
    return (store, suffix), (store, suffix)


def is_edge_field(name: Any) -> bool:
    listed = isinstance(name, str) and name.startswith("edge_index") and not name.endswith(("_batch", "_ptr"))
    return listed or name in ("edge_label_index", "pos_edge_label_index", "neg_edge_label_index")


def edges(graph: Graph) -> Problems:
    for store, fields in graph.stores.items():
        for name, value in fields.items():
            if is_edge_field(name) and is_dense(value):
                yield from within(str(store or ""), _edge_list(graph, store, name))


def _edge_list(graph: Graph, store: Any, name: str) -> Problems:
    fields = graph.stores[store]
    value, attributes = fields[name], fields.get("edge_attr") if name == "edge_index" else None
    yield from graphs.edge_form(name, value)
    if not graphs.is_edge_list(value):
        return
    if is_dense(attributes) and attributes.dim() and len(attributes) != value.shape[1]:
        message = f"edge_attr has {count(len(attributes), 'row')}, but there are {count(value.shape[1], 'edge')}"
        yield Problem("data-edge-shape", message, "warning")
    for problem in _ranges(graph, store, name):
        yield problem._replace(severity="warning") if _other_nodes_would_fit(fields, value) else problem


def _other_nodes_would_fit(fields: Fields, edges: Any) -> bool:
    """Nodes may lie along the second axis of x, or be the rows of a matrix under a name that is not known here."""
    nodes = node_count(fields) or 0
    matrices = [
        (key, each) for key, each in fields.items() if is_dense(each) and each.is_floating_point() and each.dim() > 1
    ]
    sizes = [each.shape[1] for key, each in matrices if key == "x" and each.dim() > 2]
    sizes += [
        len(each) for key, each in matrices if str(key).startswith("x_") and key not in ("x_s", "x_t", "x_src", "x_dst")
    ]
    return "size" not in fields and bool(edges.min() >= 0) and nodes <= int(edges.max()) < max(sizes, default=0)


def _ranges(graph: Graph, store: Any, name: str) -> list[Problem]:
    fields = graph.stores[store]
    value, ends = fields[name], _ends(store, name, fields)
    cuts: Any = graph.cuts.get(store, {}).get(name)
    added: Any = graph.added.get(store, {}).get(name)
    offsets = added.reshape(len(added), -1).t().expand(2, -1) if is_dense(added) else None
    by_graph = is_dense(cuts) and len(cuts) > 1 and cuts[-1] == value.shape[1]
    if offsets is not None and added.dim() > 1 and ends[0] == ends[1] and not isinstance(store, tuple):
        # A class of the user's that advances the two rows apart. Only those steps say how many nodes there are.
        limits = torch.cat([offsets[:, 1:] - offsets[:, :-1], offsets.new_full((2, 1), 1 << 62)], dim=1)
        return list(graphs.edges_by_graph(name, value, cuts, tuple(limits), offsets, True)) if by_graph else []

    sizes, bipartite = [node_count(graph.stores.get(end, {}), suffix) for end, suffix in ends], ends[0] != ends[1]
    if isinstance(fields.get("size"), (tuple, list)) and len(fields["size"]) == 2:
        sizes, bipartite = [size if isinstance(size, int) else None for size in fields["size"]], True
    batches: list[Any] = [
        graph.stores.get(end, {}).get(f"x{suffix}_batch" if suffix else "batch") for end, suffix in ends
    ]
    whole = list(graphs.edge_range(name, value, sizes[0], sizes[1], bipartite))
    assigned = not whole and all(is_dense(batch) and batch.shape == (size,) for batch, size in zip(batches, sizes))
    # Candidate links may be drawn across a batch on purpose.
    whole += graphs.crossing(name, value, *batches) if assigned and "label" not in name else []
    if not by_graph:
        return whole
    if assigned and not whole and graph.added:
        # Edges may have been reordered since batching. If each graph still has its own number of them, all is well.
        found = torch.bincount(batches[0].index_select(0, value[0].long()), minlength=len(cuts) - 1).cpu()
        if torch.equal(found, (cuts[1:] - cuts[:-1]).cpu()):
            return []
    nodes = _node_counts(graph, *ends[0]), _node_counts(graph, *ends[1])
    if graph.added and any(each is not None and each.sum() != size for each, size in zip(nodes, sizes)):
        return whole  # nodes were added or removed since batching
    return list(graphs.edges_by_graph(name, value, cuts, nodes, offsets, bipartite)) or whole
