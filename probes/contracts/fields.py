"""What a tensor is, by its key and the keys beside it, and so which contracts it has."""

from __future__ import annotations

from typing import Any, NamedTuple, Optional, Tuple

from ..plurals import count
from . import boxes, graphs, labels, points, pyg, sparse
from .problem import INTEGERS, Problems, in_range, is_dense

POINTS = ("pos", "points", "xyz", "point_cloud", "pc")
LABELS = ("y", "label", "labels", "target", "targets")
BOXES = ("gt_boxes", "gt_boxes_lidar")
SITES = ("coords", "coordinates")

Recognised = Optional[Tuple[str, Problems]]  # what it is, and its problems


class Wishes(NamedTuple):
    """What the user said of the data."""

    training: bool
    classes: Optional[int]


class Field(NamedTuple):
    name: str
    value: Any
    beside: pyg.Fields
    cuts: Any  # where each graph's part begins, if it holds several
    store: Any
    wishes: Wishes


def recognise(field: Field) -> Recognised:
    if not is_dense(field.value):
        return None
    return _of_graph(field) or _of_cloud(field) or _of_annotation(field)


def _of_graph(field: Field) -> Recognised:
    name, value, beside = field[:3]
    if pyg.is_edge_field(name) and value.dim() < 3:  # pyg.edges has checked it, with the stores at its ends
        counted = any(pyg.node_count(beside, end) is not None for end in ("", "_s", "_src"))
        sized = counted or isinstance(field.store, tuple) or "size" in beside
        return "edge list" if sized else "edge list (with no node count to compare)", iter(())
    nodes = pyg.node_count({key: each for key, each in beside.items() if key != "batch"})
    nodes = len(beside["rowptr"]) - 1 if is_dense(beside.get("rowptr")) else nodes
    if name == "face" or (name in ("row", "col", "start", "seed") and "col" in beside and nodes is not None):
        reason = f"there are {count(nodes or 0, 'node')}"
        return "set of node ids", in_range(graphs.OUT_OF_RANGE, name, value, nodes, reason)
    items = len(beside["src"]) if nodes is None and is_dense(beside.get("src")) else nodes
    if name == "batch" and value.dim() == 1 and field.cuts is None:
        # Neighbour samplers and to_homogeneous interleave the graphs on purpose.
        free = "n_id" in beside or "node_type" in beside
        problems = graphs.batch_vector(name, value, items, unsorted="warning" if items is None else "error")
        return "batch vector", (each for each in problems if not (free and each.id == "data-batch-unsorted"))
    if name == "rowptr":
        return "pointer", graphs.pointer(name, value, len(beside["col"]) if is_dense(beside.get("col")) else None)
    if name in ("ptr", "indptr"):
        return "pointer", graphs.pointer(name, value, items, whole=name == "ptr")
    if name == "index" and "src" in beside:
        return "scatter index", graphs.scatter_index(name, value, beside.get("dim_size"))
    return None


def _cloud(name: str, value: Any, cuts: Any) -> Problems:
    yield from points.cloud(name, value)
    if is_dense(cuts) and value.numel():
        yield from points.no_empty_cloud(name, cuts[1:] - cuts[:-1], "graph")


def _of_cloud(field: Field) -> Recognised:
    name, value, beside = field[:3]
    if name in POINTS:
        return "point cloud", _cloud(name, value, field.cuts)
    if name in SITES and value.dim() == 2 and value.shape[1] == 4:
        version, typed = sparse.torchsparse_version(), "feats" in beside or "features" in beside
        kind = "set of sites" if version else "set of sites (with no torchsparse to say where the batch index goes)"
        return kind, sparse.torchsparse_sites(name, value, version, typed)
    if name == "voxel_coords" or (name == "indices" and "spatial_shape" in beside):
        typed = name == "indices"  # OpenPCDet keeps its own as floats until the first layer
        return "set of sites", sparse.spconv_sites(
            name, value, beside.get("spatial_shape"), beside.get("batch_size"), typed
        )
    return None


def _of_annotation(field: Field) -> Recognised:
    name, value, beside = field[:3]
    if name in BOXES:
        classes = beside.get("num_class") or len(beside.get("class_names") or ()) or field.wishes.classes
        training = field.wishes.training or beside.get("training") is True
        return "set of boxes", boxes.ground_truth(name, value, training, classes)
    if name in ("ids", "input_ids", "indices", "input") and isinstance(beside.get("num_embeddings"), int):
        return "set of embedding ids", labels.embedding_ids(name, value, beside["num_embeddings"])
    if name in LABELS and value.dtype in INTEGERS:
        scores, classes = beside.get("logits"), beside.get("num_classes") or field.wishes.classes
        classes = scores.shape[1] if is_dense(scores) and scores.dim() > 1 else classes
        kind = "set of labels" if classes else "set of labels (with no class count to compare)"
        return kind, labels.labels(name, value, int(classes) if classes else None, beside.get("ignore_index"))
    return None
