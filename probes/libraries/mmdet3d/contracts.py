"""How MMDetection3D lays out a data set: an infos file of the frames, and a bare file for each scan and mask."""

from __future__ import annotations

import os
from typing import Any

import torch

from ...contracts.api import (
    DataFile,
    Field,
    Key,
    Layouts,
    Problem,
    Problems,
    Recognised,
    boxes,
    count,
    from_list,
    scans,
    shape_of,
    within,
)

#: An infos file gives only a scan's name. The configs add one of these folders.
_SCAN_FOLDERS = (
    "points", "training/velodyne", "training/velodyne_reduced", "testing/velodyne", "testing/velodyne_reduced",
    "samples/LIDAR_TOP", "v1.01-train/lidar", "v1.01-test/lidar", "",
)  # fmt: skip
_MASK_FOLDERS = {"pts_semantic_mask_path": "semantic_mask", "pts_instance_mask_path": "instance_mask"}
_INT64_BYTES = 8
#: The label of a class that training leaves out. KITTI's DontCare has it, with sizes of -1.
_IGNORED = -1
_PADDING = [0.0] * 7


def _recognise_infos(content: Any, file: DataFile) -> Recognised | None:
    frames = content.get("data_list") if isinstance(content, dict) else None
    if not isinstance(frames, list) or not frames or not all(isinstance(frame, dict) for frame in frames):
        return None
    if not any("lidar_points" in frame or "images" in frame for frame in frames):
        return None
    return Recognised("frame", _check_infos(frames, content.get("metainfo") or {}, file), len(frames))


def _check_infos(frames: list[dict[str, Any]], about: dict[str, Any], file: DataFile) -> Problems:
    categories = about.get("categories")
    classes = max(categories.values()) + 1 if categories else file.options.classes
    for number, frame in enumerate(frames):
        yield from within(f"frame {number}", _check_instances(frame.get("instances") or [], classes))
    scan_names = [(frame.get("lidar_points") or {}).get("lidar_path") for frame in frames]
    yield from _missing(scan_names, _SCAN_FOLDERS, file)
    for key, folder in _MASK_FOLDERS.items():
        yield from _missing([frame.get(key) for frame in frames], (folder, ""), file)


def _check_instances(instances: list[dict[str, Any]], classes: int | None) -> Problems:
    rows = []
    for number, instance in enumerate(instances):
        label, box = instance.get("bbox_label_3d", _IGNORED), instance.get("bbox_3d")
        if label < _IGNORED or (classes and label >= classes):
            reason = f"there are {count(classes, 'class')}, numbered from 0" if classes else "only -1 may be negative"
            yield Problem("data-label-out-of-range", f"instances[{number}] has the label {label}, but {reason}")
        if label == _IGNORED or box is None:
            rows.append(_PADDING)
        else:
            rows.append([*map(float, box), 0.0][:7])  # the boxes of indoor scenes have no heading
    if rows:
        yield from _check_boxes("bbox_3d", from_list(rows))


def _check_boxes(name: str, rows: torch.Tensor) -> Problems:
    """A frame may have none, since the data set leaves such frames out of training."""
    if rows.any():
        yield from boxes.ground_truth(name, rows, training=False, classes=None)


def _missing(names: list[Any], folders: tuple[str, ...], file: DataFile) -> Problems:
    """Only where some are there. With none, the data may just be somewhere else."""
    listed = {number: name for number, name in enumerate(names) if isinstance(name, str)}
    existing = [folder for folder in folders if os.path.isdir(file.near(folder))]
    absent = {
        number: name
        for number, name in listed.items()
        if not any(os.path.exists(file.near(folder, name)) for folder in existing)
    }
    if len(absent) < len(listed):
        for number, name in absent.items():
            yield Problem("data-file-missing", f"frame {number}: {name} is missing")


def _recognise_mask(content: Any, file: DataFile) -> Recognised | None:
    """It holds raw ids, which a table maps to classes, so only their number can be checked."""
    if not isinstance(content, memoryview) or file.folder_name not in _MASK_FOLDERS.values():
        return None
    scan = file.near("..", "points", file.name)
    return Recognised("set of labels", scans.one_for_each_point("labels", len(content), _INT64_BYTES, scan))


def _recognise_indoor_boxes(field: Field) -> Recognised | None:
    """Of the infos before version 1.1."""
    if field.value.dim() != 2 or field.value.shape[1] not in (6, 7):
        return None
    return Recognised("set of boxes", _check_boxes(field.name, torch.nn.functional.pad(field.value, (0, 1))[:, :7]))


def _recognise_kitti_boxes(field: Field) -> Recognised | None:
    """Of the infos before version 1.1."""
    places, sizes = field.beside.get("location"), field.value
    if "rotation_y" not in field.beside or sizes.shape[1:] != (3,) or shape_of(places) != sizes.shape:
        return None
    rows = torch.cat([places, sizes, torch.zeros_like(sizes[:, :1])], dim=1)
    rows[(sizes == _IGNORED).all(dim=1)] = 0
    return Recognised("set of boxes", _check_boxes("[location, dimensions]", rows))


LAYOUTS = Layouts(
    files=(_recognise_infos, _recognise_mask),
    keys=(Key(("gt_boxes_upright_depth",), _recognise_indoor_boxes), Key(("dimensions",), _recognise_kitti_boxes)),
)
