"""PyG: one message-passing step, and the back ends that it has switched off."""

from __future__ import annotations

import torch_geometric.typing
from torch_geometric.nn import MessagePassing

from ...ops.case import Case
from ..tensors import Tensors

DISABLED = [
    name
    for name in ("pyg_lib", "torch_scatter", "torch_sparse", "torch_cluster")
    if not getattr(torch_geometric.typing, f"WITH_{name.upper()}", True)
]


def message_passing(case: Case, given: Tensors) -> Tensors:
    # The base class sends x along each edge. A subclass would make PyG generate code and cache it on disk.
    return {"x": MessagePassing(aggr="max").propagate(given["edge_index"].view(2, -1), x=given["x"][:, None])}


FUNCTIONS = {"message_passing": message_passing}
