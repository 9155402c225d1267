"""How many nodes a store has. A suffix, such as the `_s` of `x_s`, picks one of several sets of nodes in it."""

from __future__ import annotations

from typing import NamedTuple

import torch

from .containers import Fields, Store
from .problem import is_dense
from .values import as_count, first_with_rows, shape_of

#: Fields that have a row for each node, the most telling first.
NODE_KEYS = ("x", "feat", "pos", "batch", "node_type", "n_id", "node_feat", "node_features", "features")


def node_count(fields: Fields, suffix: str = "") -> int | None:
    stated = as_count(fields.get("num_nodes" + suffix))
    if stated is not None:
        return stated
    key = _node_key(fields, suffix)
    return shape_of(fields[key])[0] if key else None


def _node_key(fields: Fields, suffix: str) -> str | None:
    return first_with_rows(fields, [key + suffix for key in NODE_KEYS] if suffix else NODE_KEYS)


class NodeSet(NamedTuple):
    """The nodes at one end of an edge list."""

    store: Store
    suffix: str = ""

    def total(self) -> int | None:
        return node_count(self.store.fields, self.suffix)

    def count_by_graph(self) -> torch.Tensor | None:
        store = self.store
        if not self.suffix and isinstance(store.graph_sizes, list) and None not in store.graph_sizes:
            return torch.tensor([int(size) for size in store.graph_sizes])
        key = _node_key({name: store.fields.get(name) for name in store.cuts}, self.suffix)
        if key is None or not is_dense(store.cuts[key]):
            return None
        return store.cuts[key].diff()

    def batch_vector(self, nodes: int | None) -> torch.Tensor | None:
        """Each node's graph, if the store says so for exactly this many nodes."""
        vector = self.store.fields.get(f"x{self.suffix}_batch" if self.suffix else "batch")
        return vector if is_dense(vector) and vector.shape == (nodes,) else None
