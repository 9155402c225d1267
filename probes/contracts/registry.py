"""Joins what the libraries' folders say, so that nothing else has to name a library."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Iterable, NamedTuple

import torch

from .. import libraries
from .containers import Container, Fields
from .interface import ContainerReader, Layouts, SparseLayout, Watch
from .problem import is_dense


def _joined(file: str, variable: str) -> list[tuple[Any, ...]]:
    """Each field of a Layouts or a Watch, with the entries of every library end to end."""
    modules = [
        importlib.import_module(f".{name}.{file}", libraries.__name__) for name in libraries.having(f"{file}.py")
    ]
    return [sum(entries, ()) for entries in zip(*(getattr(module, variable) for module in modules))]


@functools.lru_cache(maxsize=None)
def layouts() -> Layouts:
    return Layouts(*_joined("contracts", "LAYOUTS"))


@functools.lru_cache(maxsize=None)
def watch() -> Watch:
    return Watch(*_joined("watch", "WATCH"))


def read_container(value: Any, readers: Iterable[ContainerReader]) -> Container | None:
    for read in readers:
        container = read(value)
        if container is not None:
            return container
    return None


class SparseTensor(NamedTuple):
    sites: torch.Tensor
    attributes: Fields
    layout: SparseLayout


def read_sparse_tensor(value: Any) -> SparseTensor | None:
    attributes = getattr(value, "__dict__", None)
    if attributes:
        for layout in layouts().sparse_tensors:
            sites = layout.sites(attributes)
            if sites is not None and is_dense(sites):
                return SparseTensor(sites, attributes, layout)
    return None
