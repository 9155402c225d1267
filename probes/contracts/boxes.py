"""Contracts for ground-truth boxes: rows of centre, size and heading, padded with rows of zeros."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..plurals import count
from .points import cloud
from .problem import Problem, Problems, first

_MOST_CLASSES = 1 << 20  # where the real number is unknown
_COLUMNS_WITH_A_CLASS = (8, 10)


def ground_truth(name: str, boxes: Any, training: bool, classes: int | None) -> Problems:
    """[frames, boxes, 7 or more], or one frame. With 8 or 10 columns, the last is the class, counted from 1."""
    if boxes.dim() not in (2, 3) or boxes.shape[-1] < 7:
        return
    real = (boxes != 0).any(dim=-1)
    if _are_valid(boxes, real, classes):
        return
    yield from _no_empty_frame(name, boxes, real, "error" if training else "warning")
    if not boxes.numel():
        return
    yield from cloud(name, boxes[..., :7])  # nuScenes leaves unknown velocities as NaN
    columns = torch.arange(boxes.shape[-1], device=boxes.device)
    flat = (boxes <= 0) & real[..., None] & (columns >= 3) & (columns < 6)
    if flat.any():
        yield Problem("data-box-size", f"{first(name, boxes, flat)}, but a box's size must be positive")
    if boxes.shape[-1] in _COLUMNS_WITH_A_CLASS:
        wrong = ((boxes < 1) | (boxes > (classes or _MOST_CLASSES))) & real[..., None] & (columns == columns[-1])
        if wrong.any():
            allowed = f"from 1 to {classes}" if classes else "from 1"
            yield Problem("data-label-out-of-range", f"{first(name, boxes, wrong)}, but classes run {allowed}")


def _are_valid(boxes: Any, real: Any, classes: int | None) -> bool:
    """The usual case, in a few operations. An infos file has tens of thousands of frames."""
    rows = boxes[real]
    if not len(rows) or (boxes.dim() == 3 and not real.any(dim=1).all()):
        return False
    least, most = rows.amin(dim=0).tolist(), rows.amax(dim=0).tolist()
    if len(least) in _COLUMNS_WITH_A_CLASS and not 1 <= least[-1] <= most[-1] <= (classes or _MOST_CLASSES):
        return False
    return all(map(math.isfinite, least[:7] + most[:7])) and min(least[3:6]) > 0


def _no_empty_frame(name: str, boxes: Any, real: Any, severity: str) -> Problems:
    empty = (~real.any(dim=-1)).reshape(-1).nonzero()[:, 0].tolist()
    if empty:
        frame = f"frame {empty[0]}: " if boxes.dim() == 3 else ""
        state = "is all zero" if boxes.shape[-2] else "has no rows"
        more = f" ({len(empty)} of {count(len(boxes), 'frame')})" if len(empty) > 1 else ""
        yield Problem("data-frame-without-boxes", f"{frame}{name} {state}, so the frame has no box{more}", severity)
