"""torch_scatter: scatter max and min, and their segment forms, which are separate binaries."""

from __future__ import annotations

from typing import Any, Callable

import torch
import torch_scatter

from ...api import SCATTER_MAX, SCATTER_MIN, Case, Function, Probe, Tensors, scatter


def segment(call: Callable[..., Any], csr: bool) -> Function:
    def function(case: Case, given: Tensors) -> Tensors:
        segments = case.scalars["segments"]
        index, order = given["index"].sort()
        if csr:
            counts = torch.bincount(index, minlength=segments)
            values, arg = call(given["src"][order], torch.cat([counts.new_zeros(1), counts.cumsum(0)]))
        else:
            values, arg = call(given["src"][order], index, dim_size=segments)
        # Back to positions before the sort. The mark of an empty segment, and any garbage, stay as they are.
        inside = (arg >= 0) & (arg < len(order))
        return {"values": values, "arg": torch.where(inside, order[arg * inside], arg)}

    return function


PROBES = {
    "scatter_max": Probe(SCATTER_MAX, scatter(torch_scatter.scatter_max)),
    "scatter_min": Probe(SCATTER_MIN, scatter(torch_scatter.scatter_min)),
    "segment_max_coo": Probe(SCATTER_MAX, segment(torch_scatter.segment_max_coo, csr=False)),
    "segment_min_coo": Probe(SCATTER_MIN, segment(torch_scatter.segment_min_coo, csr=False)),
    "segment_max_csr": Probe(SCATTER_MAX, segment(torch_scatter.segment_max_csr, csr=True)),
    "segment_min_csr": Probe(SCATTER_MIN, segment(torch_scatter.segment_min_csr, csr=True)),
}
