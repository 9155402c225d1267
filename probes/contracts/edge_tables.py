"""An edge list in a CSV file whose header names the two ends."""

from __future__ import annotations

import csv
import re
from typing import Any, NamedTuple

from ..loading.errors import Refused
from ..loading.tables import Table, cells_of
from . import graphs
from .interface import DataFile, Recognised
from .problem import Problem

_ENDS = (("src", "dst"), ("source", "target"), ("src_id", "dst_id"), ("source", "destination"), ("from", "to"))
_DELIMITERS = ",;\t|"
#: pandas writes 1.0 for 1 in a column that has a gap, and numpy.savetxt writes 1.000e+00.
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?", re.IGNORECASE)
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: dict[str, int]  # of the two ends


def recognise(content: Any, file: DataFile) -> Recognised | None:
    header = _header(content) if isinstance(content, Table) else None
    if header is None:
        return None
    try:
        problems = _problems(content, header)
    except csv.Error as error:
        raise Refused(f"it cannot be read as CSV ({error})") from None
    return None if problems is None else Recognised("edge list (with no node count to compare)", iter(problems))


def _header(table: Table) -> _Header | None:
    for number, line in enumerate(table.first_lines(), 1):
        for delimiter in _DELIMITERS:
            names = [cell.lstrip("#\ufffd ").lower() for cell in cells_of(line, delimiter)]
            for ends in _ENDS:
                if not set(ends) <= set(names):
                    continue
                if "\0" in line:
                    raise Refused("it is saved as UTF-16; save it as UTF-8")
                return _Header(number, delimiter, {end: names.index(end) for end in ends})
    return None


def _problems(table: Table, header: _Header) -> list[Problem] | None:
    """The first of each kind. None if the ends are not ids: nodes may have names, and `target` may be a measure."""
    found: dict[str, Problem] = {}
    has_ids = False
    first, second = sorted(header.columns.values())
    for line, cells in table.records(header.delimiter, header.line):
        if has_ids and second < len(cells) and cells[first].isdecimal() and cells[second].isdecimal():
            continue  # as in nearly every row
        for end, column in header.columns.items():
            cell = cells[column].strip() if column < len(cells) else ""
            if cell.isdecimal():
                has_ids = True
            elif cell.lower() in _MISSING:
                if "".join(cells).strip():  # a spreadsheet keeps rows that were emptied
                    message = f"line {line} has no {end}"
                    found.setdefault("missing", Problem(graphs.OUT_OF_RANGE, message, "warning", "Drop such rows."))
            elif _NUMBER.fullmatch(cell) and float(cell).is_integer():
                has_ids = True
                if float(cell) < 0:
                    message = f"line {line}: {end} is {cell[:30]}, but it cannot be negative"
                    found.setdefault("negative", Problem(graphs.OUT_OF_RANGE, message))
            else:
                return None
    return list(found.values()) if has_ids else None
