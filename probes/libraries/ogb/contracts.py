"""How OGB lays out a graph in memory and in raw/data.npz. folders.py has its CSV files and its splits."""

from __future__ import annotations

from typing import Any

from ...contracts.api import Container, Layouts, Store, StoreKey
from . import folders


def _read_typed_graph(value: Any) -> Container | None:
    """A graph with one type of node is a dict that needs no reader."""
    if not isinstance(value, dict) or not all(
        isinstance(value.get(key), dict) for key in ("edge_index_dict", "num_nodes_dict")
    ):
        return None
    fields: dict[StoreKey, dict[str, Any]] = {}
    for name, by_type in value.items():
        if isinstance(by_type, dict):
            for key, field in by_type.items():
                fields.setdefault(key, {})[str(name).replace("_dict", "")] = field
    return Container({key: Store(each) for key, each in fields.items()})


LAYOUTS = Layouts(files=(folders.recognise,), saved=(_read_typed_graph,))
