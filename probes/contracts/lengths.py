"""Whether the fields of a graph or a cloud agree on how many nodes it has: `num_nodes`, labels, masks and splits."""

from __future__ import annotations

from typing import Any, Iterator

import torch

from ..plurals import count
from .containers import Container, Fields
from .interface import Field
from .nodes import NODE_KEYS, NodeSet
from .problem import INTEGERS, Problem, Problems, in_range, is_dense, within
from .values import as_count, first_with_rows, shape_of

MISMATCH = "data-length-mismatch"
#: Fields whose rows say how many nodes or points there are.
COUNTING_KEYS = (*NODE_KEYS, "coord", "points", "xyz")
_MOST_NAMED, _MOST_TASKS = 3, 128
#: Fields that cannot have other than a row for each node.
_ROWS_OF_NODES = ("x", "pos", "node_feat")
_EDGE_TARGETS = ("edge_label", "edge_type", "edge_y")


def check_node_counts(container: Container) -> Problems:
    """`num_nodes` against the rows of the features. Batching shifts edges by the one and stacks the other."""
    for key, store in container.stores.items():
        if store.graph_sizes is None and "num_nodes" not in store.fields:
            continue
        name = first_with_rows(store.fields, _ROWS_OF_NODES)
        if name is None:
            continue
        is_cut = is_dense(store.cuts.get(name)) and len(shape_of(store.fields[name])) < 3
        if is_cut and isinstance(store.graph_sizes, list):
            yield from within(str(key or ""), _count_of_each_graph(store.graph_sizes, name, store.cuts[name]))
        else:
            yield from within(str(key or ""), _count_of_one_graph(store.fields, name))


def _count_of_each_graph(stated: list[Any], name: str, cuts: Any) -> Problems:
    pairs = enumerate(zip(stated, cuts.diff().tolist()))
    wrong = [(graph, nodes, rows) for graph, (nodes, rows) in pairs if nodes is not None and nodes != rows]
    for graph, nodes, rows in wrong[:_MOST_NAMED]:
        yield Problem("data-num-nodes", f"graph {graph}: num_nodes is {int(nodes):,}, but {_has(name, rows)}")


def _count_of_one_graph(fields: Fields, name: str) -> Problems:
    shape, stated = shape_of(fields[name]), as_count(fields.get("num_nodes"))
    if stated is None or stated == shape[0]:
        return
    if len(shape) > 2 and stated in shape:  # in a series, nodes may lie along another axis
        return
    severity, edges = "error", fields.get("edge_index")
    if stated > shape[0] and is_dense(edges) and edges.numel() and edges.max() >= shape[0]:
        severity = "warning"  # the edges use those nodes, so the features may be those of only some
    yield Problem("data-num-nodes", f"num_nodes is {stated:,}, but {_has(name, shape[0])}", severity)


def _has(name: str, rows: int) -> str:
    return f"{name} has {count(rows, 'row')}"


def _counting_key(field: Field) -> str | None:
    """The other field whose rows are the nodes, or the points."""
    return first_with_rows(field.beside, [key for key in COUNTING_KEYS if key != field.name])


def nodes_beside(field: Field) -> int | None:
    stated = as_count(field.beside.get("num_nodes"))
    if stated is not None:
        return stated
    key = _counting_key(field)
    return shape_of(field.beside[key])[0] if key else None


def _edge_counts(beside: Fields) -> list[int]:
    shapes = [shape_of(value) for name, value in beside.items() if isinstance(name, str) and name.endswith("_index")]
    return [shape[1] for shape in shapes if len(shape) == 2 and shape[0] == 2]


def _plausible_lengths(field: Field, nodes: int) -> Iterator[int]:
    """Those of a value for each node, for each edge, for each graph, or for some chosen nodes."""
    beside = field.beside
    yield from (nodes, 1)
    yield from _edge_counts(beside)
    shape = shape_of(beside.get(_counting_key(field)))
    if len(shape) > 2:
        yield from (*shape, shape[0] * shape[1])
    for name, value in beside.items():
        if name in ("ptr", "offset") and shape_of(value):
            yield len(value) - 1 if name == "ptr" else len(value)
        elif name == "batch" and is_dense(value) and value.numel():
            yield int(value.max()) + 1
        elif name in ("batch_size", "num_graphs") and isinstance(value, int):
            yield value
        elif name != field.name and str(name).endswith(("_idx", "_index", "_id")) and len(shape_of(value)) == 1:
            yield len(value)
        elif str(name).endswith("node_mask") and is_dense(value) and value.dtype == torch.bool:
            yield from (int(value.sum()), int((~value).sum()))


def one_for_each_node(field: Field, severity: str = "error") -> Problems:
    """For a field that may instead have one for each edge or graph."""
    if is_dense(field.cuts):
        yield from _by_graph(field)
        return
    nodes, shape = nodes_beside(field), field.value.shape
    if nodes is not None and shape and nodes not in shape and shape[0] not in _plausible_lengths(field, nodes):
        yield Problem(MISMATCH, f"{_has(field.name, shape[0])}, but {_nodes(field, nodes)}", severity)


def _nodes(field: Field, nodes: int) -> str:
    key = _counting_key(field)
    if key and shape_of(field.beside[key])[0] == nodes:
        return _has(key, nodes)
    return f"the graph has {count(nodes, 'node')}"


def _by_graph(field: Field) -> Problems:
    """Where most graphs have a row for each node, the others must too."""
    nodes, rows = NodeSet(field.source).count_by_graph(), field.cuts.diff()
    if nodes is None or nodes.shape != rows.shape or (rows == rows[0]).all():
        return
    wrong = (rows != nodes).nonzero()[:, 0].tolist()
    if 2 * len(wrong) <= len(rows):
        for graph in wrong[:_MOST_NAMED]:
            message = f"{_has(field.name, int(rows[graph]))}, but the graph has {count(int(nodes[graph]), 'node')}"
            yield Problem(MISMATCH, f"graph {graph}: {message}")


def targets(field: Field) -> Problems:
    """A `y` may be of any length for a whole graph. A mask beside it shows that it is for the nodes."""
    if is_dense(field.cuts) or is_dense(field.beside.get("train_mask")):
        return one_for_each_node(field)
    return one_for_each_node(field, "warning") if _seems_to_be_for_nodes(field) else iter(())


def _seems_to_be_for_nodes(field: Field) -> bool:
    values = field.value
    if not values.dim() or values.shape[0] == 1:
        return False
    nodes = nodes_beside(field)
    if not nodes:
        return False
    may_be_tasks = values.dim() == 1 and len(values) <= _MOST_TASKS  # a whole graph's target for each task
    if values.dtype not in INTEGERS and may_be_tasks:
        return False
    if "edge_index" in field.beside and not (may_be_tasks and bool(((values == 0) | (values == 1)).all())):
        return True
    return values.dim() == 1 and nodes / 2 < len(values) < 2 * nodes


def one_for_each_edge(field: Field, edge_list: str) -> Problems:
    edges, shape = shape_of(field.beside.get(edge_list)), field.value.shape
    if len(edges) == 2 and edges[0] == 2 and shape and edges[1] not in shape:
        yield Problem(
            MISMATCH, f"{_has(field.name, shape[0])}, but {edge_list} has {count(edges[1], 'edge')}", "warning"
        )


def split_indices(field: Field) -> Problems:
    """They pick nodes, or edges where it is those that have the labels."""
    limit, noun = nodes_beside(field), "node"
    edges = max(_edge_counts(field.beside), default=0)
    has_edge_targets = any(name in field.beside for name in _EDGE_TARGETS) and "train_y" not in field.beside
    has_y_for_each_edge = shape_of(field.beside.get("y"))[:1] == (edges,)
    if edges > (limit or 0) and (has_edge_targets or has_y_for_each_edge):
        limit, noun = edges, "edge"
    return indices_of_split(field.name, field.value, limit, noun)


def indices_of_split(name: str, indices: Any, limit: int | None, noun: str) -> Problems:
    if indices.numel():
        yield from in_range("data-split-out-of-range", name, indices, limit, f"there are {count(limit or 0, noun)}")


def apart_from_training(field: Field) -> Problems:
    """For the mask or the indices of a test split."""
    test, name = field.value, field.name.replace("test", "train")
    train = field.beside.get(name)
    if name == field.name or not is_dense(train) or train.dtype != test.dtype:
        return
    if test.dtype == torch.bool:
        shared = int((train & test).sum()) if train.shape == test.shape else 0
    else:
        shared = int(torch.isin(test, train).sum()) if field.cuts is None and test.dim() == train.dim() == 1 else 0
    if shared:
        yield Problem("data-split-overlap", f"{name} and {field.name} share {count(shared, 'item')}", "warning")
