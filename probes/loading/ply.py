"""Reads the points, labels and faces of a PLY file, as text or in either byte order."""

from __future__ import annotations

import array
import re
import struct
from typing import Any, Iterator, List, NamedTuple, Optional

import torch

from . import arrays

MAGIC = (b"ply\n", b"ply\r", b"ply ")
_LONGEST_HEADER = 1 << 20
_TEXT_BLOCK = 1 << 20
_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}
#: As NumPy writes them.
_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4",
    "double": "f8", "int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2", "int32": "i4", "uint32": "u4",
    "int64": "i8", "uint64": "u8", "float16": "f2", "float32": "f4", "float64": "f8",
}  # fmt: skip
_STRUCT = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "i8": "q", "u8": "Q", "f8": "d"}


class _Property(NamedTuple):
    name: str
    is_integer: bool
    stored: str  # such as "<f4"
    length_stored: Optional[str]  # for a list


class _Element(NamedTuple):
    name: str
    rows: int
    properties: List[_Property]


def read(data: memoryview) -> dict[str, Any]:
    start = bytes(data[:_LONGEST_HEADER])
    end = re.search(rb"[\r\n]end_header[ \t]*(\r\n|\n|\r|\Z)", start)
    if not end:
        raise ValueError("it is cut short, inside its header")
    is_text, elements = _header(start[: end.start()].decode("latin1"))
    body = _Body(_text_as_doubles(data[end.end() :]) if is_text else data[end.end() :])
    tables = {element.name: body.read(element) for element in elements}
    return _fields(tables.get("vertex", {}), tables.get("face", {}))


def _fields(vertices: dict[str, Any], faces: dict[str, Any]) -> dict[str, Any]:
    """Under the names that the checks know."""
    fields = {f"vertex {name}": values for name, values in vertices.items() if name not in ("x", "y", "z", "label")}
    if axes := [vertices[axis] for axis in "xyz" if axis in vertices]:
        fields["pos"] = torch.stack(axes, dim=1)
    if "label" in vertices:
        fields["label"] = vertices["label"]
    corners = faces.get("vertex_indices", faces.get("vertex_index"))
    if corners is not None and corners.numel():
        fields["face"] = corners
    return fields


def _header(text: str) -> tuple[bool, list[_Element]]:
    form, elements = "", []
    for line in re.split(r"[\r\n]+", text):
        keyword, *words = line.split() or [""]
        try:
            if keyword == "format":
                form = words[0]
            elif keyword == "element":
                elements.append(_Element(words[0], abs(int(words[1])), []))
            elif keyword == "property":
                elements[-1].properties.append(_property(words, form))
        except (LookupError, ValueError):
            raise ValueError(f"its header has a line that is not PLY: {line[:80]}") from None
    return form == "ascii", elements


def _property(words: list[str], form: str) -> _Property:
    """For `float x`, or `list uchar int vertex_indices`."""

    def stored(kind: str) -> str:
        return _ORDERS[form] + ("f8" if form == "ascii" else _TYPES[kind])

    is_list = words[0] == "list"
    kind, name = words[2:4] if is_list else words[:2]
    return _Property(name, _TYPES[kind][0] != "f", stored(kind), stored(words[1]) if is_list else None)


def _text_as_doubles(text: memoryview) -> memoryview:
    """So that text is read as binary is."""
    values, start = array.array("d"), 0
    while start < len(text):
        gap = re.compile(rb"\s").search(text, start + _TEXT_BLOCK)
        end = gap.start() if gap else len(text)
        try:
            values.extend(map(float, bytes(text[start:end]).split()))
        except ValueError:
            raise ValueError(f"it has a word in place of a number, after {len(values):,} numbers") from None
        start = end
    return memoryview(values).cast("B")


def _width(stored: str) -> int:
    return int(stored[2])


class _Body:
    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def read(self, element: _Element) -> dict[str, Any]:
        """The values of each property. Lists of one length make a matrix, and others lie end to end."""
        if not element.rows or not element.properties:
            return {each.name: torch.empty(0) for each in element.properties}
        columns = self._equal_rows(element) or self._unequal_rows(element)
        return {
            each.name: values.long() if each.is_integer else values for each, values in zip(element.properties, columns)
        }

    def _spans(self, element: _Element, at: int) -> Iterator[tuple[int, int]]:
        """Where each property's values begin and end, in the row that begins at `at`."""
        for each in element.properties:
            length = 1
            if each.length_stored:
                self._require(element, at + _width(each.length_stored))
                (length,) = struct.unpack_from(each.length_stored[0] + _STRUCT[each.length_stored[1:]], self._data, at)
                if not 0 <= length <= len(self._data):
                    raise ValueError(f"one {element.name} has a list of {length:g} values")
                at += _width(each.length_stored)
            start, at = at, at + int(length) * _width(each.stored)
            self._require(element, at)
            yield start, at

    def _require(self, element: _Element, end: int) -> None:
        if end > len(self._data):
            raise ValueError(f"it is cut short: its header promises {element.rows:,} of the element {element.name}")

    def _equal_rows(self, element: _Element) -> list[Any] | None:
        """All at once, if every row is laid out as the first is."""
        spans = [(start - self._at, end - self._at) for start, end in self._spans(element, self._at)]
        end_of_rows = self._at + element.rows * spans[-1][1]
        if not any(each.length_stored for each in element.properties):
            self._require(element, end_of_rows)
        if end_of_rows > len(self._data) or any(start == end for start, end in spans):
            return None
        rows = arrays.flat(self._data[self._at : end_of_rows], torch.uint8).view(element.rows, -1)
        columns = []
        for each, (start, end) in zip(element.properties, spans):
            values = arrays.from_columns(rows[:, start:end], each.stored)
            if each.length_stored:
                lengths = rows[:, start - _width(each.length_stored) : start]
                if (lengths != lengths[0]).any():
                    return None
            columns.append(values if each.length_stored else values[:, 0])
        self._at = end_of_rows
        return columns

    def _unequal_rows(self, element: _Element) -> list[Any]:
        parts = [bytearray() for _ in element.properties]
        for _ in range(element.rows):
            for part, (start, end) in zip(parts, self._spans(element, self._at)):
                part += self._data[start:end]
            self._at = end
        return [
            arrays.from_numpy_bytes(part, each.stored, [len(part) // _width(each.stored)], fortran=False)
            for each, part in zip(element.properties, parts)
        ]
