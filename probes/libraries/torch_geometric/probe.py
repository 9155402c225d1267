"""PyG: one message-passing step, and the back ends that it has switched off."""

from __future__ import annotations

from typing import Any

import torch_geometric.typing
from torch_geometric.nn import MessagePassing

from ...api import Case, Op, Probe, Tensors, floats, ints

DISABLED = [
    name
    for name in ("pyg_lib", "torch_scatter", "torch_sparse", "torch_cluster")
    if not getattr(torch_geometric.typing, f"WITH_{name.upper()}", True)
]


class Largest(MessagePassing):  # type: ignore[misc]
    def forward(self, x: Any, edge_index: Any) -> Any:
        return self.propagate(edge_index, x=x)


def message_passing(case: Case, given: Tensors) -> Tensors:
    return {"x": Largest(aggr="max")(given["x"][:, None], given["edge_index"].view(2, -1))}


# The cycle 0 -> 1 -> 2 -> 0 and an edge 0 -> 2. Each node takes the largest value sent to it.
_GRAPH = {"edge_index": ints([0, 1, 2, 0, 1, 2, 0, 2]), "x": floats([1, 10, 100])}
MESSAGE_PASSING = Op(Case("cycle with a chord", _GRAPH, {}, {"x": floats([100, 1, 10])}))

PROBES = {"message_passing": Probe(MESSAGE_PASSING, message_passing)}
