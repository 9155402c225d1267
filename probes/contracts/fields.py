"""What a tensor is, by its key and the keys beside it, and so which contracts it has."""

from __future__ import annotations

import functools
from itertools import chain

import torch

from ..plurals import count
from . import features, graphs, labels, lengths, points, registry
from .containers import Fields
from .edges import is_edge_field
from .interface import Field, Key, Recognised
from .nodes import node_count
from .problem import INTEGERS, Problem, Problems, in_range, is_dense
from .values import as_count, shape_of


def recognise(field: Field) -> Recognised | None:
    if is_edge_field(field.name) and field.value.dim() < 3:
        return _edge_list(field)
    for key in _keys_by_name().get(field.name, ()):
        found = key.recognise(field)
        if found is not None:
            return found
    return None


def is_known(name: object) -> bool:
    return name in _keys_by_name() or is_edge_field(name)


def all_keys() -> tuple[Key, ...]:
    """A library's come first, since they ask more of the fields beside them."""
    return (*registry.layouts().keys, *_GENERAL_KEYS)


@functools.lru_cache(maxsize=None)
def _keys_by_name() -> dict[str, list[Key]]:
    keys: dict[str, list[Key]] = {}
    for key in all_keys():
        for name in key.names:
            keys.setdefault(name, []).append(key)
    return keys


def _edge_list(field: Field) -> Recognised:
    """edges.py has checked it already, with the stores at its ends."""
    counted = any(node_count(field.beside, suffix) is not None for suffix in ("", "_s", "_src"))
    if counted or isinstance(field.store, tuple) or "size" in field.beside:
        return Recognised("edge list", iter(()))
    return Recognised("edge list (with no node count to compare)", iter(()))


def _length(beside: Fields, name: str) -> int | None:
    return len(beside[name]) if is_dense(beside.get(name)) and beside[name].dim() else None


def _nodes(beside: Fields) -> int | None:
    """The node count, by anything but the batch vector, which is itself checked against it."""
    pointers = _length(beside, "rowptr")
    if pointers is not None:
        return pointers - 1
    return node_count({name: value for name, value in beside.items() if name != "batch"})


def _items(beside: Fields) -> int | None:
    """How many things a batch vector or a pointer divides up."""
    nodes = _nodes(beside)
    return _length(beside, "src") if nodes is None else nodes


def _node_ids(field: Field) -> Recognised:
    nodes = _nodes(field.beside)
    reason = f"there are {count(nodes or 0, 'node')}"
    return Recognised("set of node ids", in_range(graphs.OUT_OF_RANGE, field.name, field.value, nodes, reason))


def _adjacency_ids(field: Field) -> Recognised | None:
    """Alone, `col` may be a colour."""
    is_adjacency = "col" in field.beside and ("row" in field.beside or "rowptr" in field.beside)
    return _node_ids(field) if is_adjacency and _nodes(field.beside) is not None else None


def _csr_columns(field: Field) -> Recognised | None:
    """As scipy.sparse.save_npz keeps a matrix, and the citation graphs keep two."""
    prefix = field.name[: -len("indices")]
    shape, pointer, stored = (field.beside.get(prefix + part) for part in ("shape", "indptr", "data"))
    if not all(map(is_dense, (shape, pointer, stored))) or shape_of(shape) != (2,) or len(shape_of(stored)) != 1:
        return None
    rows, columns = map(int, field.beside[prefix + "shape"])
    if shape_of(pointer) != (rows + 1,):  # it is stored by column
        columns = rows
    problems = chain(
        in_range("data-index-out-of-range", field.name, field.value, columns, f"there are {count(columns, 'column')}"),
        graphs.pointer(prefix + "indptr", pointer, len(field.value)) if prefix else (),
        features.finite(prefix + "data", stored),
    )
    return Recognised("sparse matrix", problems)


def _batch_vector(field: Field) -> Recognised | None:
    if field.value.dim() != 1 or field.cuts is not None:
        return None
    items = _items(field.beside)
    problems = graphs.batch_vector(field.name, field.value, items, unsorted="warning" if items is None else "error")
    if "n_id" in field.beside or "node_type" in field.beside:
        # A sampled neighbourhood, or a typed graph made untyped, interleaves the graphs on purpose.
        problems = (problem for problem in problems if problem.id != "data-batch-unsorted")
    return Recognised("batch vector", problems)


def _row_pointer(field: Field) -> Recognised:
    return Recognised("pointer", graphs.pointer(field.name, field.value, _length(field.beside, "col")))


def _pointer(field: Field) -> Recognised:
    whole = field.name == "ptr"
    return Recognised("pointer", graphs.pointer(field.name, field.value, _items(field.beside), whole))


def _scatter_index(field: Field) -> Recognised | None:
    if "src" not in field.beside:
        return None
    return Recognised("scatter index", graphs.scatter_index(field.name, field.value, field.beside.get("dim_size")))


def _cloud(field: Field) -> Recognised:
    return Recognised("point cloud", _cloud_problems(field))


def _labelled_clouds(field: Field) -> Recognised | None:
    """As PointNet keeps ModelNet, ShapeNet and S3DIS."""
    if field.value.dim() == 3 and field.value.shape[2] in (3, 6, 9) and "label" in field.beside:
        return Recognised("point cloud", _labelled_cloud_problems(field), len(field.value))
    return None


def _labelled_cloud_problems(field: Field) -> Problems:
    yield from features.finite(field.name, field.value)
    clouds, labelled = len(field.value), _length(field.beside, "label")
    if labelled is not None and labelled != clouds:
        yield Problem(lengths.MISMATCH, f"label has {count(labelled, 'row')}, but there are {count(clouds, 'cloud')}")


def _features(field: Field) -> Recognised:
    return Recognised("set of features", features.finite(field.name, field.value, field.cuts))


def _edge_features(field: Field) -> Recognised:
    """edges.py compares the length of edge_attr."""
    problems = features.finite(field.name, field.value, field.cuts)
    if field.name != "edge_attr":
        problems = chain(problems, lengths.one_for_each_edge(field, "edge_index"))
    return Recognised("set of features", problems)


def _edge_labels(field: Field) -> Recognised | None:
    """Without candidate links, it may be for the edges, or for half of them in an undirected graph."""
    if "edge_label_index" not in field.beside:
        return None
    return Recognised("set of labels", lengths.one_for_each_edge(field, "edge_label_index"))


def _edge_pairs(field: Field) -> Recognised | None:
    """As rows or as columns. Elsewhere the word is for the edges of a histogram or an image."""
    edges = field.value
    if edges.dim() != 2 or 2 not in edges.shape or edges.dtype not in INTEGERS or _nodes(field.beside) is None:
        return None
    return _node_ids(field)._replace(noun="edge list")


def _mask(field: Field) -> Recognised | None:
    if lengths.nodes_beside(field) is None:
        return None
    return Recognised("split", chain(lengths.one_for_each_node(field), lengths.apart_from_training(field)))


def _split(field: Field) -> Recognised | None:
    if field.value.dtype == torch.bool:
        return _mask(field)
    noun = "split (with no node count to compare)" if lengths.nodes_beside(field) is None else "split"
    return Recognised(noun, chain(lengths.split_indices(field), lengths.apart_from_training(field)))


def _cloud_problems(field: Field) -> Problems:
    if field.value.numel():
        yield from features.finite(field.name, field.value, field.cuts)
    else:
        yield from points.cloud(field.name, field.value)
    if field.name == "pos" and "edge_index" in field.beside and "num_nodes" not in field.beside:
        yield from lengths.one_for_each_node(field, "warning")
    if is_dense(field.cuts) and field.value.numel():
        yield from points.no_empty_cloud(field.name, field.cuts.diff(), "graph")


def _embedding_ids(field: Field) -> Recognised | None:
    rows = field.beside.get("num_embeddings")
    if not isinstance(rows, int):
        return None
    return Recognised("set of embedding ids", labels.embedding_ids(field.name, field.value, rows))


def _class_count(field: Field) -> int | None:
    scores = field.beside.get("logits")
    if is_dense(scores) and scores.dim() > 1:
        return int(scores.shape[1])
    return as_count(field.beside.get("num_classes")) or field.options.classes


def _labels(field: Field) -> Recognised | None:
    sized = lengths.one_for_each_node(field) if field.name.startswith("node_") else lengths.targets(field)
    if field.value.dtype not in INTEGERS:  # NaN may stand for a missing target
        return None if lengths.nodes_beside(field) is None else Recognised("set of targets", sized)
    classes = _class_count(field)
    noun = "set of labels (with no class count to compare)" if classes is None else "set of labels"
    ignored = field.beside.get("ignore_index")
    return Recognised(noun, chain(sized, labels.labels(field.name, field.value, classes, ignored)))


_SPLITS = ("train", "val", "valid", "test")
_SPLIT_NAMES = ("{}_idx", "{}_index", "{}_indices", "idx_{}")
LABEL_NAMES = ("y", "label", "labels", "target", "targets", "node_label", "node_labels")


_GENERAL_KEYS = (
    Key(("face",), _node_ids),
    Key(("row", "col", "start", "seed"), _adjacency_ids),
    Key(("batch",), _batch_vector),
    Key(("rowptr",), _row_pointer),
    Key(("ptr", "indptr"), _pointer),
    Key(("index",), _scatter_index),
    Key(("pos", "points", "xyz", "point_cloud", "pc"), _cloud, names_files=True),
    Key(("ids", "input_ids", "indices", "input"), _embedding_ids),
    Key(LABEL_NAMES, _labels, names_files=True),
    Key(("indices", "adj_indices", "attr_indices", "adj_matrix.indices", "attr_matrix.indices"), _csr_columns),
    Key(("data",), _labelled_clouds),
    Key(("x", "x_s", "x_t", "feat", "feats", "features", "node_feat", "node_features", "node_attr"), _features),
    Key(("edge_attr", "edge_weight", "edge_feat", "edge_features", "edge_type"), _edge_features),
    Key(("edge_label",), _edge_labels),
    Key(("edges", "edge_list"), _edge_pairs),
    Key(("train_mask", "val_mask", "test_mask", "train_masks", "val_masks", "test_masks"), _mask),
    Key(tuple(name.format(split) for name in _SPLIT_NAMES for split in _SPLITS), _split),
)
