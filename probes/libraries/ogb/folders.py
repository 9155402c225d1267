"""Checks each file of an OGB data set's raw/ and split/ against the files that count its nodes and edges.

Graphs lie end to end in every file, and each numbers its nodes from 0. A typed graph has a folder for each type.
"""

from __future__ import annotations

import contextlib
import functools
import os
from itertools import chain
from typing import Any

import torch

from ...contracts.api import (
    Container,
    DataFile,
    NotNumbers,
    Problem,
    Problems,
    Recognised,
    Store,
    StoreKey,
    Table,
    check_edges,
    count,
    features,
    is_dense,
    labels,
    lengths,
    shape_of,
)

_SPLIT_FILES = ("train", "valid", "test", "split_dict")
_COUNTS = ("num-node-list", "num-edge-list", "num-node-dict", "num_nodes_dict", "num_edges_dict")
#: Between the parts of an edge type, in the name of a folder or an array.
_JOINT = "___"


class _Raw:
    """The counts in a raw/ folder. Each is a tensor with an entry for each graph, or None if it cannot be read."""

    def __init__(self, folder: str, file: DataFile) -> None:
        self.folder, self._load = folder, functools.lru_cache(maxsize=None)(file.load)

    def _array(self, file: str, name: str) -> Any:
        arrays = self._load(os.path.join(self.folder, file))
        return arrays.get(name) if isinstance(arrays, dict) else None

    def _column(self, path: str, name: str | None = None) -> Any:
        table = self._load(os.path.join(self.folder, path))
        try:
            if table is None or (name and name not in table.header()):
                return None
            return table.numbers("int64", bool(name), [table.header().index(name) if name else 0]).view(-1)
        except (NotNumbers, EOFError, OSError):  # which is reported when its own turn comes
            return None

    def nodes(self, kind: str | None = None) -> Any:
        stored = self._column("num-node-dict.csv.gz", kind) if kind else self._column("num-node-list.csv.gz")
        if stored is not None:
            return stored
        return self._array("num_nodes_dict.npz", kind) if kind else self._array("data.npz", "num_nodes_list")

    def has_counts(self) -> bool:
        typed = (os.path.join(self.folder, name) for name in ("num-node-dict.csv.gz", "num_nodes_dict.npz"))
        return any(map(os.path.exists, typed)) or self.nodes() is not None

    def edges(self, folder: str) -> Any:
        return self._column(os.path.join(folder, "num-edge-list.csv.gz"))

    def edges_of_type(self, kind: str) -> Any:
        return self._array("num_edges_dict.npz", kind)

    def labels_graphs(self) -> bool:
        return any(os.path.exists(os.path.join(self.folder, f"graph-label{suffix}")) for suffix in (".csv.gz", ".npz"))


def _find_raw(file: DataFile) -> _Raw | None:
    """For a file in raw/ or in split/NAME/, or in the folder of one type inside either."""
    ways = ("../..", "../../..") if file.stem in _SPLIT_FILES else ("..", "../../..")
    for way in ways:
        inside = os.path.relpath(file.folder, file.near(way)).split(os.sep)[0]
        raw = _Raw(file.near(way, "raw"), file)
        if inside == ("split" if file.stem in _SPLIT_FILES else "raw") and raw.has_counts():
            return raw
    return None


def recognise(content: Any, file: DataFile) -> Recognised | None:
    if isinstance(content, dict) and all(
        is_dense(content.get(key)) for key in ("edge_index", "num_nodes_list", "num_edges_list")
    ):
        return Recognised("edge list", _check_arrays(content), content["num_nodes_list"].numel())
    is_ours = file.stem in (*_SPLIT_FILES, *_COUNTS) or file.stem.startswith(("node", "edge", "graph-"))
    if isinstance(content, Table) and file.stem in _COUNTS:
        return Recognised("set of counts", _as_problems(_check_counts(content, file)))
    raw = _find_raw(file) if is_ours and isinstance(content, (Table, dict)) else None
    if raw is None:
        return None
    if file.stem in _SPLIT_FILES:
        return _recognise_split(content, file, raw)
    if isinstance(content, Table):
        return _recognise_table(content, file, raw)
    return _recognise_arrays(content, file, raw) if file.name.endswith(".npz") else None


def _total(counts: Any) -> int | None:
    return int(counts.sum()) if is_dense(counts) else None


def _rows(name: str, rows: int, expected: int | None, noun: str) -> Problems:
    if expected is not None and rows != expected:
        yield Problem(lengths.MISMATCH, f"{name} has {count(rows, 'row')}, but the counts give {count(expected, noun)}")


def _check_edges(edges: Any, edge_counts: Any, nodes: dict[Any, Any], kind: tuple[str, ...] | None) -> Problems:
    """`nodes` has the counts for each type of node, or under None."""
    wrong_length = list(_rows("the edge list", edges.shape[-1], _total(edge_counts), "edge"))
    if wrong_length:
        yield from wrong_length
        return
    if not all(map(is_dense, (edge_counts, *nodes.values()))):
        yield from check_edges(Container({None: Store({"edge_index": edges})}))
        return
    for counts in nodes.values():
        if len(counts) != len(edge_counts):
            yield Problem(
                lengths.MISMATCH, f"{len(counts):,} graphs have a node count, and {len(edge_counts):,} an edge count"
            )
            return
    stores: dict[StoreKey, Store] = {
        key: Store({"num_nodes": _total(counts)}, graph_sizes=counts.tolist()) for key, counts in nodes.items()
    }
    cuts = torch.cat([edge_counts.new_zeros(1), edge_counts.cumsum(0)])
    own = stores.get(kind, Store({}))
    stores[kind] = own._replace(fields={**own.fields, "edge_index": edges.long()}, cuts={"edge_index": cuts})
    yield from check_edges(Container(stores))


def _check_array(name: str, values: Any, expected: int | None, noun: str, classes: int | None = None) -> Problems:
    if not shape_of(values):
        return
    yield from _rows(name, len(values), expected, noun)
    if "label" in name:  # NaN stands for a missing one
        yield from labels.labels(name, values, classes, -1)
    else:
        yield from features.finite(name, values)


def _check_arrays(arrays: dict[str, Any]) -> Problems:
    nodes, edges = arrays["num_nodes_list"].view(-1), arrays["num_edges_list"].view(-1)
    yield from _check_edges(arrays["edge_index"], edges, {None: nodes}, None)
    for name, values in arrays.items():
        noun = str(name).partition("_")[0]
        if noun in ("node", "edge") and name != "edge_index":
            yield from _check_array(name, values, _total(nodes if noun == "node" else edges), noun)


def _check_typed_edges(edges: Any, edge_counts: Any, name: str, raw: _Raw) -> Problems:
    kind = tuple(name.split(_JOINT))
    return _check_edges(edges, edge_counts, {end: raw.nodes(end) for end in (kind[0], kind[-1])}, kind)


def _recognise_arrays(arrays: dict[str, Any], file: DataFile, raw: _Raw) -> Recognised:
    """Each array is named for its type, but for the labels of an untyped graph."""
    if file.stem in _COUNTS:
        return Recognised("set of counts", iter(()))
    if file.stem == "edge_index_dict":
        typed = (_check_typed_edges(edges, raw.edges_of_type(name), name, raw) for name, edges in arrays.items())
        return Recognised("edge list", chain.from_iterable(typed), len(arrays))
    parts = []
    for name, values in arrays.items():
        if file.stem.startswith("edge"):
            expected, noun = _total(raw.edges_of_type(name)), "edge"
        else:
            expected, noun = _items(file.stem, raw, None if name.endswith("_label") else name)
        parts.append(_check_array(f"{file.stem} {name}", values, expected, noun, file.options.classes))
    return Recognised(_noun_of(file), chain(*parts))


def _noun_of(file: DataFile) -> str:
    return "set of labels" if "label" in file.stem else "set of features"


def _items(stem: str, raw: _Raw, kind: str | None) -> tuple[int | None, str]:
    nodes = raw.nodes(kind)
    if stem.startswith("graph"):
        return len(nodes) if is_dense(nodes) else None, "graph"
    return _total(nodes), "node"


def _recognise_table(table: Table, file: DataFile, raw: _Raw) -> Recognised | None:
    if file.stem == "nodetype-has-label":
        return None
    noun = "edge list" if file.stem == "edge" else _noun_of(file)
    return Recognised(noun, _as_problems(_check_table(table, file, raw)))


def _as_problems(problems: Problems) -> Problems:
    try:
        yield from problems
    except NotNumbers as error:
        yield Problem("data-not-finite", str(error))


def _check_counts(table: Table, file: DataFile) -> Problems:
    counts = table.numbers("int64", has_header=file.stem.endswith("dict"))
    if counts.numel() and counts.min() < 0:
        yield Problem("data-num-nodes", f"a count is {int(counts.min())}")


def _check_table(table: Table, file: DataFile, raw: _Raw) -> Problems:
    kind = None if file.folder == raw.folder else file.folder_name
    if file.stem == "edge":
        edges, edge_counts = table.numbers("int64").t(), raw.edges(file.folder)
        if kind:
            yield from _check_typed_edges(edges, edge_counts, kind, raw)
        else:
            yield from _check_edges(edges, edge_counts, {None: raw.nodes()}, None)
        return
    is_of_edges = file.stem.startswith("edge")
    expected, noun = (_total(raw.edges(file.folder)), "edge") if is_of_edges else _items(file.stem, raw, kind)
    if file.stem.endswith("-feat"):
        yield from _check_array(file.stem, table.numbers("float32"), expected, noun)
        return
    yield from _rows(file.stem, table.rows(), expected, noun)
    if file.stem.endswith("-label") and file.options.classes:
        with contextlib.suppress(NotNumbers):  # a label may be missing, or be a list of words
            yield from labels.labels(file.stem, table.numbers("int64"), file.options.classes, -1)


def _recognise_split(content: Any, file: DataFile, raw: _Raw) -> Recognised | None:
    if isinstance(content, Table):
        kind = None if file.near("..", "..", "raw") == raw.folder else file.folder_name
        return Recognised("split", _as_problems(_check_split_table(content, file.stem, kind, raw)))
    splits = content if file.stem == "split_dict" else {file.stem: content}
    parts = (_check_split(name, split, raw) for name, split in splits.items())
    return Recognised("split", chain.from_iterable(parts), len(splits))


def _check_split_table(table: Table, name: str, kind: str | None, raw: _Raw) -> Problems:
    yield from _check_indices(name, table.numbers("int64").view(-1), kind, raw)


def _check_indices(name: str, indices: Any, kind: str | None, raw: _Raw) -> Problems:
    return lengths.indices_of_split(name, indices, *_items("graph" if raw.labels_graphs() else "node", raw, kind))


def _check_split(name: str, split: Any, raw: _Raw) -> Problems:
    """Indices; or a dict of them by type of node; or, for link prediction, a dict of the nodes at the links' ends."""
    if is_dense(split):
        yield from _check_indices(name, split, None, raw)
    elif isinstance(split, dict):
        for key, indices in split.items():
            is_link = str(key).startswith(("edge", "head", "tail", "source_node", "target_node"))
            if is_dense(indices) and not indices.is_floating_point() and (is_link or raw.nodes(key) is not None):
                yield from _check_indices(f"{name}.{key}", indices, None if is_link else key, raw)
