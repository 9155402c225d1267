"""Checks a gt_database against its infos file. Each object's file holds its points as float32, with no header."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any, NamedTuple

from ...contracts.api import DataFile, Problem, Problems, Recognised, count, features, scans

_FLOAT32_BYTES = 4
_USUAL_WIDTH = 4  # x, y, z and intensity


class _Object(NamedTuple):
    path: str
    points: int
    file_size: int  # 0 for a box with no points


def recognise(content: Any, file: DataFile) -> Recognised | None:
    if isinstance(content, memoryview) and "gt_database" in file.folder_name:
        return Recognised("object's file", _check_points(content))
    if not _is_infos(content):
        return None
    return Recognised("database object", _check(content, file.folder), sum(map(len, content.values())))


def _check_points(content: memoryview) -> Problems:
    """Its size is checked with the infos. A box may hold no point, and the loader also takes float64."""
    if scans.looks_like_points(content):
        yield from features.finite("values", scans.as_floats(content))


def _is_infos(content: Any) -> bool:
    """A list of objects for each class."""
    if not isinstance(content, dict):
        return False
    firsts = [group[0] for group in content.values() if isinstance(group, list) and group]
    return bool(firsts) and all(isinstance(info, dict) and {"path", "num_points_in_gt"} <= set(info) for info in firsts)


def _check(infos: dict[str, list[dict[str, Any]]], root: str) -> Problems:
    objects = []
    for group in infos.values():
        for info in group:
            path, points = str(info["path"]), int(info["num_points_in_gt"])
            try:
                objects.append(_Object(path, points, os.stat(os.path.join(root, path)).st_size))
            except (OSError, ValueError):
                if "global_data_offset" not in info:  # Waymo's objects may be kept in one array instead
                    yield Problem("data-database-file", f"{path} is missing")
    width = _values_per_point(objects)
    for each in objects:
        expected = _FLOAT32_BYTES * width * each.points
        if each.file_size not in (expected, 2 * expected):  # the loader also takes float64
            state = "is cut short" if each.file_size < expected else "is too long"
            need = f"{count(each.points, 'point')} of {width} values take {expected:,}"
            yield Problem("data-database-file", f"{each.path} {state}: {each.file_size:,} bytes, but {need}")


def _values_per_point(objects: list[_Object]) -> int:
    """The infos do not say, so go by what most files have."""
    widths: Counter[int] = Counter()
    for each in objects:
        if each.points:
            width, rest = divmod(each.file_size, _FLOAT32_BYTES * each.points)
            if width >= 3 and not rest:
                widths[width] += 1
    return max(widths, key=lambda width: (widths[width], width), default=_USUAL_WIDTH)
