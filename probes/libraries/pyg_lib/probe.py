"""pyg-lib: random walk, and the operations that it took over from torch_cluster and torch_scatter."""

from __future__ import annotations

import pyg_lib

from ...ops.case import Case
from ...routes.conventions import scatter
from ...routes.tensors import Function, Tensors

pyg_lib.cuda_version()  # a missing libpyg is only a warning on import; this makes it an error


def random_walk(case: Case, given: Tensors) -> Tensors:
    return {"walks": pyg_lib.sampler.random_walk(given["rowptr"], given["col"], given["start"], case.scalars["length"])}


def fps(case: Case, given: Tensors) -> Tensors:
    ratio, random_start = 1 / case.scalars["every"], any(case.inputs["start"])
    return {"picked": pyg_lib.ops.fps(given["points"].view(-1, 3), given["ptr"], ratio, random_start)}


FUNCTIONS: dict[str, Function] = {"random_walk": random_walk, "fps": fps}
FUNCTIONS.update(
    {op: scatter(getattr(pyg_lib.ops, op)) for op in ("scatter_max", "scatter_min") if op in dir(pyg_lib.ops)}
)
