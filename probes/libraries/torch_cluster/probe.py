"""torch_cluster: random walk and farthest point sampling."""

from __future__ import annotations

import torch
import torch_cluster

from ...api import FPS, RANDOM_WALK, Case, Probe, Tensors


def random_walk(case: Case, given: Tensors) -> Tensors:
    length, nodes = case.scalars["length"], case.scalars["nodes"]
    return {"walks": torch_cluster.random_walk(given["row"], given["col"], given["start"], length, num_nodes=nodes)}


def fps(case: Case, given: Tensors) -> Tensors:
    batch = torch.repeat_interleave(given["ptr"][1:] - given["ptr"][:-1])
    ratio, random_start = 1 / case.scalars["every"], any(case.inputs["start"])
    return {"picked": torch_cluster.fps(given["points"].view(-1, 3), batch, ratio=ratio, random_start=random_start)}


PROBES = {"random_walk": Probe(RANDOM_WALK, random_walk), "fps": Probe(FPS, fps)}
