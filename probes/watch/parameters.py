"""Contracts for a module's arguments that go by their names alone.

A name is only a hint, so these give warnings: `pos` may be an attention bias, and pooling takes a batch vector in any
order.
"""

from __future__ import annotations

import torch

from ..contracts import graphs, points
from ..contracts.interface import Check, ModuleCall, Parameter
from ..contracts.problem import Problems, as_warnings

_MOST_COLUMNS = 8  # of a point cloud


def _cloud(call: ModuleCall, name: str) -> Problems:
    value = call.arguments[name]
    if value.is_floating_point() and value.dim() > 1 and value.shape[-1] <= _MOST_COLUMNS:
        yield from as_warnings(points.cloud(name, value))


def _batch_vector(call: ModuleCall, name: str) -> Problems:
    value = call.arguments[name]
    has_items = "edge_index" in call.arguments or "pos" in call.arguments
    if has_items and value.dim() == 1 and value.dtype == torch.int64:
        yield from graphs.ascending("data-batch-unsorted", name, value, "warning")


def _check_cloud(call: ModuleCall, name: str) -> Check:
    return Check(call.arguments[name], name, _cloud(call, name), call.tensors)


def _check_batch_vector(call: ModuleCall, name: str) -> Check:
    return Check(call.arguments[name], name, _batch_vector(call, name), call.tensors)


GENERAL_PARAMETERS = (Parameter(("pos", "xyz", "points"), _check_cloud), Parameter(("batch",), _check_batch_vector))
