"""mmcv: farthest point sampling and non-maximum suppression."""

from __future__ import annotations

from typing import Any

import mmcv.ops

from ...api import FPS, NMS, Case, Probe, Tensors, dense_fps


def nms(case: Case, given: Tensors) -> Tensors:
    return {"keep": mmcv.ops.nms(given["boxes"].view(-1, 4), given["scores"], 0.5)[1]}


def furthest(points: Any, samples: int) -> Any:
    return mmcv.ops.furthest_point_sample(points, samples)  # looked up late, since old versions lack it


PROBES = {"nms": Probe(NMS, nms), "fps": Probe(FPS, dense_fps(furthest))}
