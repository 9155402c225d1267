"""OpenPCDet: farthest point sampling, points in boxes and box overlap. Each is a binary of its own."""

from __future__ import annotations

import torch
from pcdet.ops.iou3d_nms import iou3d_nms_utils
from pcdet.ops.pointnet2.pointnet2_batch import pointnet2_utils
from pcdet.ops.roiaware_pool3d import roiaware_pool3d_utils

from ...api import FPS, Case, Op, Probe, Tensors, dense_fps, floats, ints


def points_in_boxes(case: Case, given: Tensors) -> Tensors:
    points, boxes = given["points"].view(-1, 3), given["boxes"].view(-1, 7)
    if points.is_cuda:
        return {"box": roiaware_pool3d_utils.points_in_boxes_gpu(points[None], boxes[None])}
    inside, box = roiaware_pool3d_utils.points_in_boxes_cpu(points, boxes).max(dim=0)
    return {"box": torch.where(inside > 0, box, torch.full_like(box, -1))}


def box_iou(case: Case, given: Tensors) -> Tensors:
    call = iou3d_nms_utils.boxes_iou_bev if given["a"].is_cuda else iou3d_nms_utils.boxes_bev_iou_cpu
    return {"thousandths": (call(given["a"].view(-1, 7), given["b"].view(-1, 7)) * 1000).round()}


# A box is (centre x, y, z, size x, y, z, heading).
_A, _B, _C = [0, 0, 0, 2, 2, 2, 0], [1, 1, 1, 2, 2, 2, 0], [10, 0, 0, 2, 2, 2, 0]
_POINTS = {"points": floats([0.5, 0, 0, 10, 0.5, 0, 5, 5, 5]), "boxes": floats(_A + _C)}
POINTS_IN_BOXES = Op(Case("three points, two boxes", _POINTS, {}, {"box": ints([0, 1, -1])}))
# Seen from above, A and B share 1 of 7 square units. The answer is rounded to thousandths, so that it is exact.
BOX_IOU = Op(Case("three boxes", {"a": floats(_A), "b": floats(_B + _C)}, {}, {"thousandths": ints([143, 0])}))

PROBES = {
    "fps": Probe(FPS, dense_fps(pointnet2_utils.furthest_point_sample)),
    "points_in_boxes": Probe(POINTS_IN_BOXES, points_in_boxes),
    "box_iou": Probe(BOX_IOU, box_iou),
}
