"""Calling conventions that several libraries share."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ..ops.case import Case
from .library import Function, Tensors


def scatter(call: Callable[..., Any]) -> Function:
    def function(case: Case, given: Tensors) -> Tensors:
        values, arg = call(given["src"], given["index"], dim=0, dim_size=case.scalars["segments"])
        return {"values": values, "arg": arg}

    return function


def dense_fps(call: Callable[[Any, int], Any]) -> Function:
    """For `call(points [B, N, 3], samples) -> indices [B, samples]`. A ragged batch goes one cloud at a time."""

    def function(case: Case, given: Tensors) -> Tensors:
        ptr, out_ptr, points = case.inputs["ptr"], case.inputs["out_ptr"], given["points"].view(-1, 3)
        sizes = [end - first for first, end in zip(ptr, ptr[1:])]
        if len(set(sizes)) == 1:
            return {"picked": call(points.view(len(sizes), -1, 3), out_ptr[1]) + given["ptr"][:-1, None]}
        picked = [
            call(cloud[None], out_ptr[number + 1] - out_ptr[number]).reshape(-1).long() + ptr[number]
            for number, cloud in enumerate(points.split(sizes))
        ]
        return {"picked": torch.cat(picked)}

    return function


def all_ones(layer: Any, device: Any) -> Any:
    for weight in layer.parameters():
        weight.fill_(1)
    return layer.to(device).eval()


def by_site(sites: Any, features: Any) -> Tensors:
    """A sparse convolution's rows in sorted order, since no library promises one."""
    rows = sites.tolist()
    order = sorted(range(len(rows)), key=rows.__getitem__)
    return {"sites": sites[order], "features": features[order]}
