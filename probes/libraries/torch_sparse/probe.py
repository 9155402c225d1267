"""torch_sparse: random walk, and the product of a sparse and a dense matrix."""

from __future__ import annotations

from torch_sparse import SparseTensor

from ...api import RANDOM_WALK, Case, Op, Probe, Tensors, floats, ints


def random_walk(case: Case, given: Tensors) -> Tensors:
    graph = SparseTensor(row=given["row"], col=given["col"], sparse_sizes=(case.scalars["nodes"],) * 2)
    return {"walks": graph.random_walk(given["start"], case.scalars["length"])}


def spmm(case: Case, given: Tensors) -> Tensors:
    matrix = SparseTensor(row=given["row"], col=given["col"], value=given["weight"], sparse_sizes=(3, 3))
    return {"product": matrix.matmul(given["x"][:, None])}


# The cycle 0 -> 1 -> 2 -> 0.
_CYCLE = {"row": ints([0, 1, 2]), "col": ints([1, 2, 0]), "weight": floats([2, 3, 4]), "x": floats([1, 10, 100])}
SPMM = Op(Case("weighted cycle", _CYCLE, {}, {"product": floats([20, 300, 4])}))

PROBES = {
    # At a dead end its walk takes another node's edge, or reads out of bounds.
    "random_walk": Probe(RANDOM_WALK, random_walk, avoids=("dead ends",)),
    "spmm": Probe(SPMM, spmm),
}
