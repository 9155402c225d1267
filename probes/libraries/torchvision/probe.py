"""torchvision: non-maximum suppression."""

from __future__ import annotations

import torchvision

from ...api import NMS, Case, Probe, Tensors


def nms(case: Case, given: Tensors) -> Tensors:
    return {"keep": torchvision.ops.nms(given["boxes"].view(-1, 4), given["scores"], 0.5)}


PROBES = {"nms": Probe(NMS, nms)}
