"""detectron2: the operations on rotated boxes. Those on upright boxes are torchvision's, and never reach its binary."""

from __future__ import annotations

from detectron2.layers import ROIAlignRotated, nms_rotated
from detectron2.layers.rotated_boxes import pairwise_iou_rotated

from ...api import Case, Op, Probe, Tensors, floats, ints

#: A sine and a cosine in float32 place each corner to about 1e-6. A wrong kernel is off by far more than this.
_ROUNDING = 1e-4

# A box is its centre, width, height and angle. The second is the first turned upright and moved: they share 4 x 4 of
# their 8 x 4 each, which is an overlap of 16/48. The third is far from both.
_BOXES = floats([10, 10, 8, 4, 0, 11, 11, 8, 4, 90, 40, 40, 8, 4, 30])
BOX_IOU = Op(Case("three boxes", {"boxes": _BOXES}, {}, {"iou": floats([1 / 3, 0])}, absolute=_ROUNDING))
NMS = Op(Case("three boxes", {"boxes": _BOXES, "scores": floats([0.8, 0.9, 0.7])}, {}, {"keep": ints([1, 2])}))

# A pixel's value is its column plus ten times its row, so the mean over a bin is the value at its centre. The bins'
# centres are in columns 2 and 4 and rows 3 and 5. A quarter turn to the left puts the bottom left one first.
_RAMP = {"image": floats(x + 10 * y for y in range(8) for x in range(8)), "roi": floats([0, 3.5, 4.5, 4, 4, 90])}
ROI_ALIGN = Op(Case("a ramp", _RAMP, {}, {"bins": floats([52, 32, 54, 34])}, relative=_ROUNDING))


def box_iou(case: Case, given: Tensors) -> Tensors:
    boxes = given["boxes"].view(-1, 5)
    return {"iou": pairwise_iou_rotated(boxes[:1], boxes[1:])}


def nms(case: Case, given: Tensors) -> Tensors:
    return {"keep": nms_rotated(given["boxes"].view(-1, 5), given["scores"], 0.25)}


def roi_align(case: Case, given: Tensors) -> Tensors:
    layer = ROIAlignRotated((2, 2), spatial_scale=1.0, sampling_ratio=2)
    return {"bins": layer(given["image"].view(1, 1, 8, 8), given["roi"][None])}


PROBES = {
    "box_iou_rotated": Probe(BOX_IOU, box_iou),
    "nms_rotated": Probe(NMS, nms),
    "roi_align_rotated": Probe(ROI_ALIGN, roi_align),
}
