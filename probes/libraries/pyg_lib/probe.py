"""pyg-lib: random walk, and the operations that it took over from torch_cluster and torch_scatter."""

from __future__ import annotations

import pyg_lib

from ...api import FPS, RANDOM_WALK, SCATTER_MAX, SCATTER_MIN, Case, Probe, Tensors, scatter

pyg_lib.cuda_version()  # a missing libpyg is only a warning on import; this makes it an error


def random_walk(case: Case, given: Tensors) -> Tensors:
    return {"walks": pyg_lib.sampler.random_walk(given["rowptr"], given["col"], given["start"], case.scalars["length"])}


def fps(case: Case, given: Tensors) -> Tensors:
    ratio, random_start = 1 / case.scalars["every"], any(case.inputs["start"])
    return {"picked": pyg_lib.ops.fps(given["points"].view(-1, 3), given["ptr"], ratio, random_start)}


PROBES = {"random_walk": Probe(RANDOM_WALK, random_walk), "fps": Probe(FPS, fps)}
if hasattr(pyg_lib.ops, "scatter_max"):
    PROBES["scatter_max"] = Probe(SCATTER_MAX, scatter(pyg_lib.ops.scatter_max))
    PROBES["scatter_min"] = Probe(SCATTER_MIN, scatter(pyg_lib.ops.scatter_min))
