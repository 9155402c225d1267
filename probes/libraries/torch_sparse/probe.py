"""torch_sparse: random walk, and the product of a sparse and a dense matrix."""

from __future__ import annotations

from torch_sparse import SparseTensor

from ...ops.case import Case
from ...routes.tensors import Tensors

AVOIDS = ("dead ends",)  # there its walk takes another node's edge, or reads out of bounds


def random_walk(case: Case, given: Tensors) -> Tensors:
    graph = SparseTensor(row=given["row"], col=given["col"], sparse_sizes=(case.scalars["nodes"],) * 2)
    return {"walks": graph.random_walk(given["start"], case.scalars["length"])}


def spmm(case: Case, given: Tensors) -> Tensors:
    matrix = SparseTensor(row=given["row"], col=given["col"], value=given["weight"], sparse_sizes=(3, 3))
    return {"product": matrix.matmul(given["x"][:, None])}


FUNCTIONS = {"random_walk": random_walk, "spmm": spmm}
