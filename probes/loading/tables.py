"""Reads a CSV file, and only once something has recognised it."""

from __future__ import annotations

import csv
import gzip
import itertools
from typing import Any, Iterator

import torch

from . import arrays
from .errors import Refused
from .limits import Budget

_BLOCK = 4 << 20
_LONGEST_HEADER = 1 << 16
#: A spreadsheet may write a title and empty rows above the header.
_MOST_LINES_ABOVE = 10


class NotNumbers(ValueError):
    """A cell is empty or holds a word, or the rows differ in length."""


class Table:
    def __init__(self, path: str, budget: Budget) -> None:
        self._path, self._budget = path, budget
        self._is_packed = path.lower().endswith(".gz")

    def _open(self) -> Any:
        opener: Any = gzip.open if self._is_packed else open
        return opener(self._path, "rt", encoding="utf-8-sig", errors="replace")

    def _blocks(self, lines_above: int) -> Iterator[list[str]]:
        with self._open() as file:
            for _ in range(lines_above):
                file.readline()
            while lines := file.readlines(_BLOCK):
                if self._is_packed:
                    self._budget.unpack(sum(map(len, lines)))
                yield lines

    def _filled_blocks(self, has_header: bool) -> Iterator[list[str]]:
        for lines in self._blocks(int(has_header)):
            if filled := [line for line in lines if line != "\n"]:
                yield filled

    def header(self) -> list[str]:
        """The cells of the first line."""
        return cells_of(self.first_lines()[0], ",")

    def first_lines(self) -> list[str]:
        with self._open() as file:
            return [file.readline(_LONGEST_HEADER) for _ in range(_MOST_LINES_ABOVE + 1)]

    def records(self, delimiter: str, lines_above: int) -> Iterator[tuple[int, list[str]]]:
        """The cells of each row, with the number of its line."""
        lines = itertools.chain.from_iterable(self._blocks(lines_above))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            yield lines_above + reader.line_num, cells

    def rows(self) -> int:
        return sum(map(len, self._filled_blocks(has_header=False)))

    def numbers(self, kind: str, has_header: bool = False, columns: list[int] | None = None) -> Any:
        """A matrix. `kind` is NumPy's name for the type of its values."""
        try:
            import numpy
        except ImportError as error:
            raise Refused(f"reading CSV takes NumPy, and this environment cannot import it ({error})") from None
        parts: list[Any] = []
        for lines in self._filled_blocks(has_header):
            try:
                part = numpy.loadtxt(lines, dtype=kind, delimiter=",", usecols=columns, ndmin=2, comments=None)
            except ValueError:
                raise NotNumbers(_first_fault(lines, sum(map(len, parts)), columns)) from None
            parts.append(arrays.from_numpy(part))
        return torch.cat(parts) if parts else torch.empty(0, 0, dtype=getattr(torch, kind))


def cells_of(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line.replace("\0", "")], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row]


def _first_fault(lines: list[str], rows_before: int, columns: list[int] | None) -> str:
    for number, cells in enumerate(csv.reader(lines), rows_before):
        for column, cell in enumerate(cells):
            try:
                float(cell)
            except ValueError:
                if columns is None or column in columns:
                    return f"row {number}, column {column} is {cell[:20]!r}, which is not a number"
    return "its rows differ in length, or its ids are not whole numbers"
