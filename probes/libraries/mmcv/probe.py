"""mmcv: farthest point sampling and non-maximum suppression."""

from __future__ import annotations

import mmcv.ops

from ...ops.case import Case
from ...routes.conventions import dense_fps
from ...routes.tensors import Tensors


def nms(case: Case, given: Tensors) -> Tensors:
    return {"keep": mmcv.ops.nms(given["boxes"].view(-1, 4), given["scores"], 0.5)[1]}


FUNCTIONS = {"nms": nms, "fps": dense_fps(lambda points, samples: mmcv.ops.furthest_point_sample(points, samples))}
