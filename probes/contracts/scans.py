"""LiDAR scans as KITTI and nuScenes keep them: rows of float32 values, with no header to say how many a row has."""

from __future__ import annotations

import functools
import itertools
import os
import re
from typing import Any

import torch

from ..loading import arrays
from ..plurals import count
from . import points
from .interface import DataFile, Recognised
from .lengths import MISMATCH
from .problem import Problem, Problems, as_warnings, is_dense

#: Values that a point has in one data set or another.
WIDTHS = (4, 5, 6, 7, 3)
_FLOAT32_BYTES = 4
_SAMPLE_VALUES, _SAMPLE_FILES = 4096, 200
#: Scans that must share a width for it to count as their folder's.
_ENOUGH_SCANS = 3
#: By a word of the folder's name.
_USUAL_WIDTHS = {"velodyne": 4, "lidar": 5, "points": 6}


def recognise(content: Any, file: DataFile) -> Recognised | None:
    if is_dense(content) and content.dim() == 2 and content.shape[1] in WIDTHS and content.is_floating_point():
        return Recognised("scan", points.cloud("points", content)) if _width_by_folder(file.folder_name) else None
    if not isinstance(content, memoryview):
        return None
    if file.name.endswith(".label"):
        return _semantic_kitti_labels(content, file)
    width = 5 if file.name.endswith(".pcd.bin") else _width_by_folder(file.folder_name)
    if width:
        return Recognised("scan", check(content, file, width))
    is_numbered = re.fullmatch(r"\d{6,}\.bin", file.name)
    if is_numbered and (not content or looks_like_points(content)):
        return Recognised("scan", check(content, file, 4))
    if looks_like_points(content) and any(_has_intensities(content, width) for width in _fitting_widths(content)):
        return Recognised("scan (guessed from its values)", as_warnings(check(content, file, 4)))
    return None


def _width_by_folder(name: str) -> int | None:
    words = re.findall(r"[a-z]+", name.lower())
    if any(word.startswith(("label", "mask", "seg")) for word in words):
        return None
    return next((_USUAL_WIDTHS[word] for word in words if word in _USUAL_WIDTHS), None)


def _fitting_widths(content: memoryview) -> list[int]:
    return [width for width in _USUAL_WIDTHS.values() if len(content) % (_FLOAT32_BYTES * width) == 0]


def as_floats(content: memoryview) -> Any:
    return arrays.over(content, torch.float32, [len(content) // _FLOAT32_BYTES])


def looks_like_points(content: memoryview) -> bool:
    """Bytes of any other type, read as float32, are mostly vast or minute. A timestamp is merely large."""
    sizes = as_floats(content)[:_SAMPLE_VALUES].nan_to_num(1, 1, 1).abs()
    sizes = sizes[sizes > 0]
    return len(sizes) > 0 and int(((sizes > 1e-12) & (sizes < 1e20)).sum()) > 0.9 * len(sizes)


def _has_intensities(content: memoryview, width: int) -> bool:
    """The fourth value of a point is never negative, and coordinates are. Other arrays have no such pattern."""
    is_negative = (as_floats(content).view(-1, width)[:_SAMPLE_VALUES] < 0).any(dim=0)
    return bool(is_negative[:3].any() and not is_negative[3])


@functools.lru_cache(maxsize=16)
def _sizes_in(folder: str) -> list[int]:
    with os.scandir(folder) as entries:
        scans = (entry for entry in entries if entry.name.endswith(".bin") and entry.is_file())
        return [size for entry in itertools.islice(scans, _SAMPLE_FILES) if (size := entry.stat().st_size)]


def _fitting(folder: str, width: int) -> int:
    return sum(size % (_FLOAT32_BYTES * width) == 0 for size in _sizes_in(folder))


@functools.lru_cache(maxsize=16)
def _folder_width(folder: str, usual: int) -> int | None:
    """The width that fits most of the scans, if enough of them agree."""
    width = max((usual, *WIDTHS), key=lambda width: _fitting(folder, width))
    return width if _fitting(folder, width) >= _ENOUGH_SCANS else None


def check(content: memoryview, file: DataFile, usual: int) -> Problems:
    if not content:
        yield Problem("data-empty", "the scan is an empty file")
        return
    values, agreed = as_floats(content), _folder_width(file.folder, usual)
    width = agreed or usual
    if len(content) % (_FLOAT32_BYTES * width):
        others = _fitting_widths(content)
        if others and not agreed and not file.name.endswith(".pcd.bin"):
            width = others[0]  # nothing says that it is not
        else:
            message = f"the scan is cut short: {len(content):,} bytes are not whole points of {width} float32 values"
            yield Problem("data-scan-layout", message)
    if not looks_like_points(content) and values[:_SAMPLE_VALUES].any():
        yield Problem("data-scan-layout", "read as float32, the scan's values are not coordinates", "warning")
    elif len(values) >= width:
        yield from points.cloud("points", values[: len(values) // width * width].view(-1, width))


def one_for_each_point(name: str, size: int, item_bytes: int, scan: str) -> Problems:
    """For a file of this size, which holds bare labels. `scan` is the path of their points."""
    entries, rest = divmod(size, item_bytes)
    if rest:
        yield Problem(
            "data-scan-layout", f"{name} are cut short: {size:,} bytes are not whole {item_bytes}-byte values"
        )
    elif os.path.isfile(scan) and (scan_size := os.path.getsize(scan)):
        usual = _width_by_folder(os.path.basename(os.path.dirname(scan))) or 4
        agreed = _folder_width(os.path.dirname(scan), usual)
        widths = [width for width in WIDTHS if not agreed or width % agreed == 0]
        if not any(scan_size == entries * _FLOAT32_BYTES * width for width in widths):
            scanned = count(scan_size // (_FLOAT32_BYTES * (agreed or usual)), "point")
            yield Problem(MISMATCH, f"there are {entries:,} {name}, but the scan has {scanned}")


def _semantic_kitti_labels(content: memoryview, file: DataFile) -> Recognised | None:
    """They hold raw ids, which a table maps to classes, so only their number can be checked."""
    scan = file.near("..", "velodyne", file.stem + ".bin")
    if file.folder_name == "voxels" or not os.path.isfile(scan):
        return None
    return Recognised("set of labels", one_for_each_point("labels", len(content), 4, scan))
