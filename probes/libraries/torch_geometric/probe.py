"""PyG: one message-passing step, and the back ends that it has switched off."""

from __future__ import annotations

from typing import Any

import torch_geometric.typing
from torch_geometric.nn import MessagePassing

from ...ops.case import Case
from ...routes.tensors import Tensors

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


FUNCTIONS = {"message_passing": message_passing}
