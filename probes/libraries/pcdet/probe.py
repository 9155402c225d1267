"""OpenPCDet: farthest point sampling, points in boxes and box overlap. Each is a binary of its own."""

from __future__ import annotations

import torch
from pcdet.ops.iou3d_nms import iou3d_nms_utils
from pcdet.ops.pointnet2.pointnet2_batch import pointnet2_utils
from pcdet.ops.roiaware_pool3d import roiaware_pool3d_utils

from ...ops.case import Case
from ...routes.conventions import dense_fps
from ...routes.tensors import Tensors


def points_in_boxes(case: Case, given: Tensors) -> Tensors:
    points, boxes = given["points"].view(-1, 3), given["boxes"].view(-1, 7)
    if points.is_cuda:
        return {"box": roiaware_pool3d_utils.points_in_boxes_gpu(points[None], boxes[None])}
    inside, box = roiaware_pool3d_utils.points_in_boxes_cpu(points, boxes).max(dim=0)
    return {"box": torch.where(inside > 0, box, torch.full_like(box, -1))}


def box_iou(case: Case, given: Tensors) -> Tensors:
    call = iou3d_nms_utils.boxes_iou_bev if given["a"].is_cuda else iou3d_nms_utils.boxes_bev_iou_cpu
    return {"thousandths": (call(given["a"].view(-1, 7), given["b"].view(-1, 7)) * 1000).round()}


FUNCTIONS = {
    "fps": dense_fps(pointnet2_utils.furthest_point_sample),
    "points_in_boxes": points_in_boxes,
    "box_iou": box_iou,
}
