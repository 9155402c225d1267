"""Finds what it knows inside any nest of containers, by class, by name or by shape, and checks it."""

from __future__ import annotations

import os
import types
from collections import Counter
from itertools import chain
from typing import Any, Sequence

import torch

from ..loading import limits, suffixes
from . import edge_tables, features, guesses, lengths, registry, scans, values
from .containers import Container, Fields, Store, StoreKey, plain_container
from .edges import check_edges, is_edge_field
from .fields import LABEL_NAMES, is_known, recognise
from .interface import DataFile, DataOptions, Field, Recognised
from .lengths import COUNTING_KEYS
from .problem import Problem, Problems, as_warnings, is_dense, within

#: Tensors that have no check of their own, and are not worth listing as unrecognised.
_NOT_LISTED = ("src", "logits", "weight", "num_nodes")
_NOT_DATA = (str, bytes, int, float, type(None), type, types.ModuleType, types.FunctionType, memoryview)
#: The longest tuple that is taken for one sample, such as (x, edge_index, y).
_LONGEST_SAMPLE = 6


class Checker:
    """Checks one file, or one value. A `place` is the way to a value, as a message gives it: `train[3].lidar`."""

    def __init__(self, options: DataOptions) -> None:
        #: Both are complete once the problems have all been read.
        self.recognised: Counter[str] = Counter()
        self.unrecognised: Counter[str] = Counter()
        self.options = options
        self._layouts = registry.layouts()
        self._readers = (*self._layouts.saved, *self._layouts.graphs)
        self._seen: dict[int, Any] = {}  # by id; each is kept, so that its id is not used again
        self._depth = 0

    def check(self, value: Any) -> Problems:
        self._seen = {}
        return self._value(value, "")

    def check_file(self, content: Any, file: DataFile) -> Problems:
        for recognise_file in (*self._layouts.files, scans.recognise, edge_tables.recognise):
            found = recognise_file(content, file)
            if found is not None:
                self.recognised[found.noun] += found.amount
                return found.problems
        if is_dense(content):
            return self._lone_tensor(content, file)
        if isinstance(content, dict) and file.name.endswith((".npz", *suffixes.HDF5)):
            return self._named_arrays(content)
        return iter(()) if file.name.lower().endswith(suffixes.TABLES) else self.check(content)

    def _lone_tensor(self, tensor: torch.Tensor, file: DataFile) -> Problems:
        """Files named as fields are, such as x.npy and edge_index.npy, are taken as the fields of one graph."""
        stem = os.path.splitext(suffixes.without_gz(file.name))[0]
        suffix = file.name[len(stem) :]
        name = stem if is_known(stem) else guesses.name_by_file(stem)
        if name is None:
            return self.check(tensor)
        fields = {name: tensor}
        if name == stem and name not in COUNTING_KEYS:
            beside = {key: file.load(file.near(key + suffix)) for key in (*COUNTING_KEYS, "edge_index") if key != name}
            fields.update({key: value for key, value in beside.items() if values.shape_of(value)})
        container = plain_container(fields)
        if recognise(Field(name, tensor, container.stores[None], None, self.options)) is None:
            return self.check(tensor)  # a name such as `data` says nothing on its own
        edges = check_edges(container) if is_edge_field(name) else ()
        return chain(edges, self._tensor(None, container.stores[None], name, ""))

    def _named_arrays(self, fields: dict[str, Any]) -> Problems:
        """A loader stands between such a file and a model, so the edges may well be stored as pairs."""
        shape = values.shape_of(fields.get("edge_index"))
        if len(shape) == 2 and shape[0] != 2 and shape[1] == 2:
            yield Problem("data-edge-shape", f"edge_index has shape {list(shape)}; transpose it on loading", "warning")
            fields = {**fields, "edge_index": fields["edge_index"].t()}
        yield from self.check(fields)

    def _is_first_visit(self, value: Any) -> bool:
        if id(value) in self._seen:
            return False
        self._seen[id(value)] = value
        return True

    def _value(self, value: Any, place: str) -> Problems:
        if isinstance(value, _NOT_DATA) or not self._is_first_visit(value):
            return
        self._depth += 1
        limits.check_depth(self._depth)
        yield from self._by_type(values.from_array(value), place)
        self._depth -= 1

    def _by_type(self, value: Any, place: str) -> Problems:
        if isinstance(value, torch.Tensor):
            return within(place, self._unnamed([value]))
        if sparse := registry.read_sparse_tensor(value):
            self.recognised["sparse tensor"] += 1
            return within(place, _sparse_tensor(sparse))
        if container := registry.read_container(value, self._readers):
            return self._container(self._innermost(container), place)
        if isinstance(value, (tuple, list)):
            return self._sequence(value, place)
        if isinstance(value, dict):
            return self._container(plain_container(value), place)
        if getattr(value, "__dict__", None) and not isinstance(value, values.SparseMatrix):
            return self._container(plain_container(vars(value)), place)
        if not isinstance(value, _NOT_DATA):
            self.unrecognised[type(value).__name__] += 1
        return iter(())

    def _innermost(self, container: Container) -> Container:
        """One library may keep its own layout in the fields of another's graph."""
        untyped = container.stores.get(None)
        return (untyped and registry.read_container(untyped.fields, self._layouts.saved)) or container

    def _sequence(self, items: Sequence[Any], place: str) -> Problems:
        if values.SCALARS.issuperset(map(type, items)):
            return
        if len(items) <= _LONGEST_SAMPLE:
            items = [values.from_array(item) for item in items]
        if pair := guesses.name_labelled_pair(items):
            yield from within(place, self._guessed(pair))
            return
        is_sample = _is_one_sample(items)
        if is_sample:
            yield from within(place, self._unnamed([item for item in items if is_dense(item)]))
        for number, item in enumerate(items):
            if isinstance(item, _NOT_DATA) or (is_sample and is_dense(item)):
                continue
            graph = None if place else registry.read_container(item, self._layouts.graphs)
            if graph is None:
                yield from self._value(item, f"{place}[{number}]")
            elif self._is_first_visit(item):
                yield from self._container(graph, f"graph {number}")

    def _unnamed(self, tensors: list[torch.Tensor]) -> Problems:
        fields = guesses.name_by_shape(tensors)
        for tensor in tensors:
            if not any(tensor is named for named in fields.values()):
                self.unrecognised[f"a tensor of shape {list(tensor.shape)}"] += 1
        yield from self._guessed(fields)

    def _guessed(self, fields: Fields) -> Problems:
        """A shape is only a hint, so these give warnings."""
        for problem in as_warnings(self._container(plain_container(fields), "")):
            yield problem._replace(message=f"{problem.message} (the name is a guess from its shape)")

    def _container(self, container: Container, place: str) -> Problems:
        stores = {key: store._replace(fields=_as_tensors(store.fields)) for key, store in container.stores.items()}
        container = Container(stores, container.is_batch)
        yield from within(place, chain(lengths.check_node_counts(container), check_edges(container)))
        for key, store in stores.items():
            inner = _place_of_store(place, key)
            for name, value in store.fields.items():
                if isinstance(value, (torch.Tensor, values.SparseMatrix)):
                    yield from self._tensor(key, store, name, inner)
                elif not isinstance(value, _NOT_DATA):
                    yield from self._value(value, f"{inner}.{name}" if inner else str(name))

    def _tensor(self, key: StoreKey, store: Store, name: Any, place: str) -> Problems:
        value, cuts = store.fields[name], store.cuts.get(name)
        found = None
        if is_dense(value):
            found = recognise(Field(str(name), value, store, key, self.options))
        elif isinstance(value, values.SparseMatrix) and name in COUNTING_KEYS:
            found = Recognised("set of features", features.finite(f"the stored values of {name}", value.stored))
        if found is None:
            if name not in _NOT_LISTED:
                self.unrecognised[str(name)] += 1
            return iter(())
        self.recognised[found.noun] += len(cuts) - 1 if is_dense(cuts) else found.amount
        return within(place, found.problems)


def _sparse_tensor(sparse: registry.SparseTensor) -> Problems:
    yield from sparse.layout.contract(sparse.attributes)
    for name in ("feats", "_features", "features"):
        if is_dense(sparse.attributes.get(name)):
            yield from features.finite(name.lstrip("_"), sparse.attributes[name])


def _as_tensors(fields: Fields) -> Fields:
    """With arrays as tensors, and so too the plain numbers under a name that is known."""
    converted = {}
    for name, value in fields.items():
        if not isinstance(value, _NOT_DATA):
            value = values.from_array(value)
            if isinstance(value, (list, tuple)) and is_known(name):
                value = values.from_list(value)
        if type(value) is int and _is_label(name, fields) and abs(value) < 1 << 63:
            value = torch.scalar_tensor(value, dtype=torch.int64)
        converted[name] = value
    return converted


def _is_label(name: Any, fields: Fields) -> bool:
    is_coordinate = name == "y" and isinstance(fields.get("x"), (int, float))
    return name in LABEL_NAMES and not is_coordinate


def _is_one_sample(items: Sequence[Any]) -> bool:
    """A few tensors of different kinds, and not a list of like things."""
    return 1 < len(items) <= _LONGEST_SAMPLE and len({item.shape[1:] for item in items if is_dense(item)}) > 1


def _place_of_store(place: str, key: StoreKey) -> str:
    if not key:
        return place
    return f"{place}, {key}" if place else str(key)
