"""An edge list in a CSV file whose header names the two ends."""

from __future__ import annotations

from typing import Any

from ..loading.tables import NotNumbers, Table
from . import graphs
from .interface import DataFile, Recognised
from .problem import in_range

_ENDS = (("src", "dst"), ("source", "target"), ("src_id", "dst_id"), ("source", "destination"), ("from", "to"))


def recognise(content: Any, file: DataFile) -> Recognised | None:
    if not isinstance(content, Table):
        return None
    header = [cell.lower() for cell in content.header()]
    ends = next((ends for ends in _ENDS if set(ends) <= set(header)), None)
    if ends is None:
        return None
    try:
        edges = content.numbers("int64", has_header=True, columns=[header.index(end) for end in ends])
    except NotNumbers:  # nodes may have names
        return None
    problems = in_range(graphs.OUT_OF_RANGE, "edges", edges, None, "")
    return Recognised("edge list (with no node count to compare)", problems)
