"""DGL: the sparse products behind message passing, to nodes and to edges."""

from __future__ import annotations

from typing import Any

import dgl

from ...api import Case, Op, Probe, Tensors, floats, ints

# The cycle 0 -> 1 -> 2 -> 0 and an edge 0 -> 2. Each node has two features, and each edge a weight.
_GRAPH = {
    "source": ints([0, 1, 2, 0]),
    "target": ints([1, 2, 0, 2]),
    "x": floats([1, 6, 10, 5, 100, 4]),
    "weight": floats([2, 3, 4, 5]),
}
SPMM = Op(Case("cycle with a chord", _GRAPH, {}, {"x": floats([400, 16, 2, 12, 35, 45])}))
SPMM_MAX = Op(Case("cycle with a chord", _GRAPH, {}, {"x": floats([100, 4, 1, 6, 10, 6])}))
SDDMM = Op(Case("cycle with a chord", _GRAPH, {}, {"score": floats([40, 1020, 124, 124])}))


def _graph(given: Tensors) -> Any:
    return dgl.graph((given["source"], given["target"]), num_nodes=3)


def weighted_sum(case: Case, given: Tensors) -> Tensors:
    return {"x": dgl.ops.u_mul_e_sum(_graph(given), given["x"].view(3, 2), given["weight"][:, None])}


def largest(case: Case, given: Tensors) -> Tensors:
    return {"x": dgl.ops.copy_u_max(_graph(given), given["x"].view(3, 2))}


def dot_products(case: Case, given: Tensors) -> Tensors:
    x = given["x"].view(3, 2)
    return {"score": dgl.ops.u_dot_v(_graph(given), x, x)}


PROBES = {"spmm": Probe(SPMM, weighted_sum), "spmm_max": Probe(SPMM_MAX, largest), "sddmm": Probe(SDDMM, dot_products)}
