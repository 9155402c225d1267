"""Finds what it knows inside any nest of containers, by class, by name or by shape, and applies the contracts."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import torch

from . import pyg, sparse
from .fields import BOXES, LABELS, POINTS, SITES, Field, Wishes, recognise
from .problem import Problems, is_dense, within

_FEATURES = ("x", "feats", "features", "src", "edge_attr", "edge_weight", "logits", "weight", "num_nodes")


class Walk:
    """One walk over one value. It counts what it recognised, and what it did not."""

    def __init__(self, training: bool = False, classes: int | None = None) -> None:
        self.wishes = Wishes(training, classes)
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
        elif graph := _data_set(value) or pyg.as_graph(value):
            yield from self.graph(graph, place)
        elif getattr(value, "__dict__", None):
            yield from self.graph(pyg.Graph({None: vars(value)}, {}, {}), place)
        else:
            self.unrecognised[type(value).__name__] += 1

    def _sequence(self, items: Any, place: str) -> Problems:
        # InMemoryDataset saves its data and slices, and then, in some versions, further sizes and the class.
        collated = 2 <= len(items) <= 4 and (items[1] is None or _are_cuts(items[1]))
        if collated and (graph := pyg.as_graph(items[0], items[1], items[-1] if isinstance(items[-1], type) else None)):
            yield from self.graph(graph, place)
            return
        together = 1 < len(items) <= 6 and len({item.shape[1:] for item in items if is_dense(item)}) > 1
        if together:
            yield from within(place, self._unnamed([item for item in items if is_dense(item)], ""))
        for number, item in enumerate(items):
            if not (together and is_dense(item)):
                yield from self.value(
                    item, f"graph {number}" if pyg.is_data(item) and not place else f"{place}[{number}]"
                )

    def _unnamed(self, tensors: list[Any], name: str) -> Problems:
        """Name tensors by their shapes: a tuple such as (x, edge_index, y), or one tensor in a file."""
        known = (*POINTS, *LABELS, *BOXES, "voxel_coords", *SITES, "edge_index")
        hint = next((key for key in known if re.search(rf"(?<![a-z]){key}[^a-z]*$", name.lower())), None)
        hint = name if name in ("batch", "ptr") else hint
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
            nodes = [matrix for matrix in matrices if len(matrix) != fields["edge_index"].shape[-1] or len(dense) == 2]
            if len(dense) > 1 and all(tensor.shape[:1] == (2,) for tensor in dense):
                fields = {}  # just a batch of two samples
            elif not nodes and not hint and fields["edge_index"].numel() and fields["edge_index"].min() < 0:
                fields = {}  # two rows of anything
            elif nodes:
                fields["x"] = max(nodes, key=len)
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
                elif found := recognise(Field(str(name), value, fields, cuts.get(name), store, self.wishes)):
                    self.recognised[found[0]] += len(cuts[name]) - 1 if is_dense(cuts.get(name)) else 1
                    yield from within(inner, found[1])
                elif name not in _FEATURES:
                    self.unrecognised[str(name)] += 1


def _data_set(value: Any) -> pyg.Graph | None:
    """An InMemoryDataset that was saved as an object."""
    state = getattr(value, "__dict__", {})
    return (
        pyg.as_graph(state.get("_data", state.get("data")), state["slices"]) if _are_cuts(state.get("slices")) else None
    )


def _are_cuts(value: Any) -> bool:
    def is_cut(part: Any) -> bool:
        if isinstance(part, (dict, list)):
            return all(map(is_cut, part.values() if isinstance(part, dict) else part))
        return bool(is_dense(part) and part.dim() == 1 and len(part) > 1 and part.dtype == torch.int64 and part[0] == 0)

    return isinstance(value, dict) and bool(value) and is_cut(value)
