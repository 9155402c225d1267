"""Contracts for ground-truth boxes as OpenPCDet lays them out, and for its database of cut-out objects."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

import torch

from ..plurals import count
from .points import cloud
from .problem import Problem, Problems, first


def ground_truth(name: str, boxes: Any, training: bool, classes: int | None) -> Problems:
    """[frames, boxes, 7 or more], or one frame. With 8 or 10 columns, the last is the class, counted from 1."""
    if boxes.dim() not in (2, 3) or boxes.shape[-1] < 7:
        return
    real = (boxes != 0).any(dim=-1)
    empty = (~real.any(dim=-1)).reshape(-1).nonzero()[:, 0].tolist()
    if empty:
        frame = f"frame {empty[0]}: " if boxes.dim() == 3 else ""
        state = "is all zero" if boxes.shape[-2] else "has no rows"
        more = f" ({len(empty)} of {count(len(boxes), 'frame')})" if len(empty) > 1 else ""
        yield Problem(
            "data-frame-without-boxes",
            f"{frame}{name} {state}, so the frame has no box{more}",
            "error" if training else "warning",
        )
    if not boxes.numel():
        return
    yield from cloud(name, boxes[..., :7])  # nuScenes leaves unknown velocities as NaN
    columns = torch.arange(boxes.shape[-1], device=boxes.device)
    flat = (boxes <= 0) & real[..., None] & (columns >= 3) & (columns < 6)
    if flat.any():
        yield Problem("data-box-size", f"{first(name, boxes, flat)}, but a box's size must be positive")
    if boxes.shape[-1] in (8, 10):
        wrong = ((boxes < 1) | (boxes > (classes or 1 << 20))) & real[..., None] & (columns == columns[-1])
        if wrong.any():
            yield Problem(
                "data-label-out-of-range",
                f"{first(name, boxes, wrong)}, but classes run from 1{f' to {classes}' if classes else ''}",
            )


def is_database(value: Any) -> bool:
    entries = (
        [each for group in value.values() if isinstance(group, list) for each in group[:1]]
        if isinstance(value, dict)
        else []
    )
    return bool(entries) and all(
        isinstance(each, dict) and {"path", "num_points_in_gt"} <= set(each) for each in entries
    )


def database(infos: dict[str, list[dict[str, Any]]], root: str) -> Problems:
    """Each object's file holds its points as float32 with no header. A box with no points has an empty file."""
    entries = [
        (str(each["path"]), int(each["num_points_in_gt"]), "global_data_offset" in each)
        for group in infos.values()
        for each in group
    ]
    sizes: dict[str, int] = {}
    for path, _, merged in entries:
        try:
            sizes[path] = os.stat(os.path.join(root, path)).st_size
        except (OSError, ValueError):
            if not merged:  # Waymo's objects may be kept in one array instead
                yield Problem("data-database-file", f"{path} is missing")
    # The infos do not say how many values a point has, so go by what most files have.
    widths = Counter(
        sizes[path] // (4 * points)
        for path, points, _ in entries
        if points and path in sizes and not sizes[path] % (4 * points)
    )
    width = max((width for width in widths if width >= 3), key=lambda width: (widths[width], width), default=4)
    for path, points, _ in entries:
        expected = 4 * width * points
        if sizes.get(path, expected) not in (expected, 2 * expected):  # the loader also takes float64
            state = "is cut short" if sizes[path] < expected else "is too long"
            yield Problem(
                "data-database-file",
                f"{path} {state}: {sizes[path]:,} bytes, but {count(points, 'point')} of {width} values take "
                f"{expected:,}",
            )
