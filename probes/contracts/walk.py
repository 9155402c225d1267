"""Finds what it knows inside any nest of containers, by class, by name or by shape, and applies the contracts."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any, Sequence

import torch

from . import guesses, registry
from .containers import Container, Store, StoreKey, plain_container
from .edges import check_edges
from .fields import recognise
from .interface import DataOptions, Field
from .problem import Problems, is_dense, within

#: Tensors that have no contract of their own, and are not worth listing as unrecognised.
_FEATURES = ("x", "feats", "features", "src", "edge_attr", "edge_weight", "logits", "weight", "num_nodes")
_SCALARS = (str, bytes, int, float, type(None), type)
#: The longest tuple that is taken for one sample, such as (x, edge_index, y).
_LONGEST_SAMPLE = 6


class FileChecker:
    """Checks what one file holds. A `place` is the way to a value, as a message gives it: `train[3].lidar`."""

    def __init__(self, training: bool = False, classes: int | None = None) -> None:
        #: Both are complete once the problems have all been read.
        self.recognised: Counter[str] = Counter()
        self.unrecognised: Counter[str] = Counter()
        self._options = DataOptions(training, classes)
        self._layouts = registry.layouts()
        self._readers = (*self._layouts.saved, *self._layouts.graphs)
        self._seen: set[int] = set()

    def check(self, content: Any, path: str) -> Problems:
        for recognise_file in self._layouts.files:
            found = recognise_file(content, path)
            if found is not None:
                self.recognised[found.noun] += found.amount
                return found.problems
        if isinstance(content, torch.Tensor):
            name = guesses.name_by_file(os.path.splitext(os.path.basename(path))[0])
            if name:
                return self._container(plain_container({name: content}), "")
        return self._value(content, "")

    def _is_first_visit(self, value: Any) -> bool:
        if id(value) in self._seen:
            return False
        self._seen.add(id(value))
        return True

    def _value(self, value: Any, place: str) -> Problems:
        if isinstance(value, _SCALARS) or not self._is_first_visit(value):
            return iter(())
        if isinstance(value, torch.Tensor):
            return within(place, self._unnamed([value]))
        if sparse := registry.read_sparse_tensor(value):
            self.recognised["sparse tensor"] += 1
            return within(place, sparse.layout.contract(sparse.attributes))
        if container := registry.read_container(value, self._readers):
            return self._container(container, place)
        if isinstance(value, (tuple, list)):
            return self._sequence(value, place)
        if isinstance(value, dict):
            return self._container(plain_container(value), place)
        if getattr(value, "__dict__", None):
            return self._container(plain_container(vars(value)), place)
        self.unrecognised[type(value).__name__] += 1
        return iter(())

    def _sequence(self, items: Sequence[Any], place: str) -> Problems:
        is_sample = _is_one_sample(items)
        if is_sample:
            yield from within(place, self._unnamed([item for item in items if is_dense(item)]))
        for number, item in enumerate(items):
            if isinstance(item, _SCALARS) or (is_sample and is_dense(item)):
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
        return self._container(plain_container(fields), "")

    def _container(self, container: Container, place: str) -> Problems:
        yield from within(place, check_edges(container))
        for key, store in container.stores.items():
            inner = _place_of_store(place, key)
            for name, value in store.fields.items():
                if isinstance(value, torch.Tensor):
                    yield from self._tensor(key, store, name, inner)
                elif not str(name).startswith("_"):
                    yield from self._value(value, f"{inner}.{name}" if inner else str(name))

    def _tensor(self, key: StoreKey, store: Store, name: Any, place: str) -> Problems:
        value, cuts = store.fields[name], store.cuts.get(name)
        found = recognise(Field(str(name), value, store.fields, cuts, key, self._options)) if is_dense(value) else None
        if found is None:
            if name not in _FEATURES:
                self.unrecognised[str(name)] += 1
            return iter(())
        self.recognised[found.noun] += len(cuts) - 1 if is_dense(cuts) else found.amount
        return within(place, found.problems)


def _is_one_sample(items: Sequence[Any]) -> bool:
    """A few tensors of different kinds, and not a list of like things."""
    return 1 < len(items) <= _LONGEST_SAMPLE and len({item.shape[1:] for item in items if is_dense(item)}) > 1


def _place_of_store(place: str, key: StoreKey) -> str:
    if not key:
        return place
    return f"{place}, {key}" if place else str(key)
