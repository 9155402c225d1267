"""Gives names to tensors that have none: one alone in a file, or a tuple such as (x, edge_index, y)."""

from __future__ import annotations

import re
from typing import Any, Sequence

import torch

from .fields import all_keys
from .problem import INTEGERS, is_dense


def name_by_file(stem: str) -> str | None:
    """`train_labels_2` holds labels. The longest name that fits is taken."""
    if stem in ("batch", "ptr"):  # too common as parts of a name
        return stem
    names = ["edge_index", *(name for key in all_keys() if key.names_files for name in key.names)]
    fitting = [name for name in names if re.search(rf"(?<![a-z]){name}[^a-z]*$", stem.lower())]
    return max(fitting, key=len, default=None)


def name_by_shape(tensors: list[torch.Tensor]) -> dict[str, torch.Tensor]:
    dense = [tensor for tensor in tensors if is_dense(tensor)]
    fields: dict[str, torch.Tensor] = {}
    for tensor in dense:
        name = _name_for(tensor)
        if name:
            fields.setdefault(name, tensor)
    if "edge_index" in fields:
        return _as_graph(fields, dense)
    for tensor in dense:
        if _looks_like_points(tensor):
            return {**fields, "points": tensor}
    return fields


def name_labelled_pair(items: Sequence[Any]) -> dict[str, Any] | None:
    """An input and its class, as most data sets give them, or a batch of both."""
    if len(items) != 2 or not is_dense(items[0]) or not items[0].dim():
        return None
    inputs, classes = items
    has_classes = is_dense(classes) and classes.dtype in INTEGERS and classes.shape in ((), inputs.shape[:1])
    has_inputs = inputs.is_floating_point() or inputs.dtype == torch.uint8
    if has_inputs and (has_classes or type(classes) is int):
        return {"points" if _looks_like_points(inputs) else "x": inputs, "y": classes}
    return None


def _looks_like_points(tensor: torch.Tensor) -> bool:
    """Rows of x, y and z. Those of one cloud may go on with an intensity, a time, a colour or a normal."""
    widths = {2: (3, 4, 5, 6), 3: (3,)}.get(tensor.dim(), ())
    return bool(tensor.is_floating_point() and tensor.numel() and widths and tensor.shape[-1] in widths)


def _name_for(tensor: torch.Tensor) -> str | None:
    if tensor.dim() == 2 and len(tensor) == 2 and tensor.dtype == torch.int64:
        return "edge_index"
    for key in all_keys():
        if key.has_shape and key.has_shape(tensor):
            return key.names[0]
    return None


def _as_graph(fields: dict[str, torch.Tensor], tensors: list[torch.Tensor]) -> dict[str, torch.Tensor]:
    """Adds the node features, or takes the guess back."""
    edges = fields["edge_index"]
    if len(tensors) > 1 and all(tensor.shape[:1] == (2,) for tensor in tensors):
        return {}  # just a batch of two samples
    matrices = [tensor for tensor in tensors if tensor.dim() == 2 and tensor.is_floating_point()]
    if len(tensors) != 2:
        # A matrix with a row for each edge may be their attributes, and says nothing of the nodes.
        matrices = [matrix for matrix in matrices if len(matrix) != edges.shape[-1]]
    if matrices:
        return {**fields, "x": max(matrices, key=len)}
    if edges.numel() and edges.min() < 0:
        return {}  # two rows of anything
    return fields
