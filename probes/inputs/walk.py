"""Finds what it knows inside any nest of containers, by class, by name or by shape, and applies the contracts."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import torch

from . import boxes, graphs, labels, points, pyg, sparse
from .problem import INTEGERS, Problems, is_dense, within

POINTS = ("pos", "points", "xyz", "point_cloud", "pc")
LABELS = ("y", "label", "labels", "target", "targets")
BOXES = ("gt_boxes", "gt_boxes_lidar")
_SITES = ("coords", "coordinates")
_FEATURES = ("x", "feats", "features", "src", "edge_attr", "edge_weight", "logits", "weight", "num_nodes")


class Walk:
    """One walk over one value. It counts what it recognised, and what it did not."""

    def __init__(self, training: bool = False, classes: int | None = None) -> None:
        self.training, self.classes = training, classes
        self.recognised: Counter[str] = Counter()
        self.unrecognised: Counter[str] = Counter()
        self._seen: set[int] = set()

    def value(self, value: Any, place: str = "", name: str = "") -> Problems:
        """`name` is what the value is called where it is kept, such as the stem of its file."""
        if isinstance(value, (str, bytes, int, float, type(None), type)) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        if isinstance(value, torch.Tensor):
            yield from within(place, self._unnamed([value], name))
        elif isinstance(value, (tuple, list)):
            yield from self._sequence(value, place)
        elif sparse.coordinates(value) is not None:
            self.recognised["sparse tensor"] += 1
            yield from within(place, sparse.tensor(value))
        elif graph := pyg.as_graph(value):
            yield from self.graph(graph, place)
        elif getattr(value, "__dict__", None):
            yield from self.graph(pyg.Graph({None: vars(value)}, {}, {}), place)
        else:
            self.unrecognised[type(value).__name__] += 1

    def _sequence(self, items: Any, place: str) -> Problems:
        # InMemoryDataset saves (data, slices), or (data, slices, class).
        cuts = items[1] if len(items) in (2, 3) and isinstance(items, tuple) else 0
        if (cuts is None or _are_cuts(cuts)) and (graph := pyg.as_graph(items[0], cuts)):
            yield from self.graph(graph, place)
            return
        together = 1 < len(items) <= 6 and len({item.shape[1:] for item in items if is_dense(item)}) > 1
        if together:
            yield from within(place, self._unnamed([item for item in items if is_dense(item)], ""))
        for number, item in enumerate(items):
            if not (together and is_dense(item)):
                is_graph = "_store" in getattr(item, "__dict__", ()) or "_global_store" in getattr(item, "__dict__", ())
                yield from self.value(item, f"graph {number}" if is_graph and not place else f"{place}[{number}]")

    def _unnamed(self, tensors: list[Any], name: str) -> Problems:
        """Name tensors by their shapes: a tuple such as (x, edge_index, y), or one tensor in a file."""
        known = (*POINTS, *LABELS, *BOXES, *_SITES, "edge_index", "batch", "ptr", "voxel_coords")
        hint = next((key for key in known if re.search(rf"(?<![a-z]){key}(?![a-z])", name.lower())), None)
        fields: pyg.Fields = {hint: tensors[0]} if hint else {}
        dense = [] if hint else [tensor for tensor in tensors if is_dense(tensor)]
        for tensor in dense:
            if tensor.dim() == 2 and len(tensor) == 2 and tensor.dtype == torch.int64:
                fields.setdefault("edge_index", tensor)
            elif tensor.dim() == 2 and tensor.shape[1] == 4 and tensor.dtype == torch.int32:
                fields.setdefault("coords", tensor)
        matrices = [tensor for tensor in dense if tensor.dim() == 2 and tensor.is_floating_point()]
        if "edge_index" in fields:
            # A matrix with a row for each edge may be their attributes, and says nothing of the nodes.
            nodes = [matrix for matrix in matrices if len(matrix) != fields["edge_index"].shape[-1]] or matrices[:1] * (
                len(dense) == 2
            )
            fields.update({"x": max(nodes, key=len)} if nodes else {})
        elif clouds := [t for t in dense if t.dim() in (2, 3) and t.is_floating_point() and t.shape[-1] == 3]:
            fields["points"] = clouds[0]
        for tensor in tensors:
            if not any(tensor is field for field in fields.values()):
                self.unrecognised[f"a tensor of shape {list(tensor.shape)}"] += 1
        return self.graph(pyg.Graph({None: fields}, {}, {}), "")

    def graph(self, graph: pyg.Graph, place: str) -> Problems:
        yield from within(place, pyg.edges(graph))
        for store, fields in graph.stores.items():
            cuts = graph.cuts.get(store, {})
            for name, value in fields.items():
                inner = f"{place}{store or ''}" if not place or not store else f"{place}, {store}"
                if not isinstance(value, torch.Tensor):
                    if not str(name).startswith("_"):
                        yield from self.value(value, f"{inner}.{name}" if inner else str(name))
                elif is_dense(value) and (
                    found := self._field(str(name), value, fields, cuts, isinstance(store, tuple))
                ):
                    self.recognised[found[0]] += len(cuts[name]) - 1 if is_dense(cuts.get(name)) else 1
                    yield from within(inner, found[1])
                elif name not in _FEATURES:
                    self.unrecognised[str(name)] += 1

    def _field(
        self, name: str, value: Any, fields: pyg.Fields, cuts: pyg.Fields, hetero: bool
    ) -> tuple[str, Problems] | None:
        """What a named tensor is, and its problems."""
        if name.startswith("edge_index"):  # pyg.edges has checked it, with the stores at its ends
            sized = (
                hetero or "size" in fields or any(pyg.node_count(fields, end) is not None for end in ("", "_s", "_src"))
            )
            return "edge list" if sized else "edge list (with no node count to compare)", iter(())
        if name in POINTS:
            return "point cloud", self._cloud(name, value, cuts.get(name))
        if name in BOXES:
            stated = fields.get("num_class") or len(fields.get("class_names") or ()) or self.classes
            return "set of boxes", boxes.ground_truth(
                name, value, self.training or fields.get("training") is True, stated
            )
        if name in _SITES and value.dim() == 2 and value.shape[1] == 4:
            version = sparse.torchsparse_version()
            if not version:
                self.unrecognised[f"the batch column of {name} (torchsparse is not installed)"] += 1
            return "set of sites", sparse.torchsparse_sites(
                name, value, version, typed="feats" in fields or "features" in fields
            )
        if name == "voxel_coords" or (name == "indices" and "spatial_shape" in fields):
            typed = name == "indices"  # OpenPCDet keeps its own as floats until the first layer
            return "set of sites", sparse.spconv_sites(
                name, value, fields.get("spatial_shape"), fields.get("batch_size"), typed
            )
        items = pyg.node_count({key: field for key, field in fields.items() if key != "batch"})
        items = len(fields["src"]) if items is None and is_dense(fields.get("src")) else items
        if name == "batch" and value.dim() == 1 and name not in cuts:
            # Neighbour samplers and to_homogeneous interleave the graphs on purpose.
            free = "n_id" in fields or "node_type" in fields
            return "batch vector", (
                p for p in graphs.batch_vector(name, value, items) if not (free and p.id == "data-batch-unsorted")
            )
        if name in ("ptr", "indptr", "rowptr"):
            total = (
                len(fields["col"])
                if name == "rowptr" and is_dense(fields.get("col"))
                else None
                if name == "rowptr"
                else items
            )
            return "pointer", graphs.pointer(name, value, total, whole=name != "indptr")
        if name == "index" and "src" in fields:
            return "scatter index", graphs.scatter_index(name, value, fields.get("dim_size"))
        if name in ("ids", "input_ids", "indices", "input") and isinstance(fields.get("num_embeddings"), int):
            return "set of embedding ids", labels.embedding_ids(name, value, fields["num_embeddings"])
        if name in LABELS and value.dtype in INTEGERS:
            scores = fields.get("logits")
            classes = (
                scores.shape[1] if is_dense(scores) and scores.dim() > 1 else fields.get("num_classes") or self.classes
            )
            kind = "set of labels" if classes is not None else "set of labels (with no class count to compare)"
            return kind, labels.labels(
                name, value, None if classes is None else int(classes), fields.get("ignore_index")
            )
        return None

    def _cloud(self, name: str, value: Any, cuts: Any) -> Problems:
        yield from points.cloud(name, value)
        if is_dense(cuts) and value.numel():
            yield from points.no_empty_cloud(name, cuts[1:] - cuts[:-1], "graph")


def _are_cuts(value: Any) -> bool:
    def is_cut(part: Any) -> bool:
        if isinstance(part, (dict, list)):
            return all(map(is_cut, part.values() if isinstance(part, dict) else part))
        return bool(is_dense(part) and part.dim() == 1 and len(part) > 1 and part.dtype == torch.int64 and part[0] == 0)

    return isinstance(value, dict) and bool(value) and is_cut(value)
