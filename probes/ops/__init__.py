"""Every operation, by the name that reports give it."""

from __future__ import annotations

from . import worked
from .case import Op
from .fps import Fps
from .random_walk import RandomWalk
from .scatter import MAX, MIN, Scatter

_max, _min = Scatter(MAX), Scatter(MIN)

OPS: dict[str, Op] = {
    "random_walk": RandomWalk(),
    "scatter_max": _max,
    "scatter_min": _min,
    "fps": Fps(),
    "segment_max_coo": _max,
    "segment_min_coo": _min,
    "segment_max_csr": _max,
    "segment_min_csr": _min,
    "spmm": worked.SPMM,
    "message_passing": worked.MESSAGE_PASSING,
    "sparse_conv": worked.SPARSE_CONV,
    "strided_conv": worked.STRIDED_CONV,
    "points_in_boxes": worked.POINTS_IN_BOXES,
    "box_iou": worked.BOX_IOU,
    "nms": worked.NMS,
}
