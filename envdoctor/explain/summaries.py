"""Leaves out the summary that a scheduler adds to a job's output, so that the log ends where the job did."""

import re
from collections.abc import Iterator

from . import lines
from .rows import Row

#: The row of a summary that tells why the job was ended, or that it failed. Its last command may well have succeeded.
_BAD_END = re.compile(r"State: (?:FAILED|CANCELLED|TIMEOUT|OUT_OF_MEMORY|NODE_FAIL)|TERM_[A-Z_]+: |Exited with ")
_ENTRY_OF_SEFF = re.compile(r"[A-Z][\w /-]{1,40}: ")
#: LSF quotes the job's script, of which it shows only the start.
_MOST_ROWS = 300


def left_out(rows: list[Row]) -> list[Row]:
    summarised: set[int] = set()
    for summary in _summaries(rows):
        summarised.update(number for number in summary if not _BAD_END.match(rows[number].raw))
    return [row for number, row in enumerate(rows) if number not in summarised] if summarised else rows


def _summaries(rows: list[Row]) -> Iterator[range]:
    end = 0
    for start, row in enumerate(rows):
        if start < end or not row.raw.startswith(("Sender: LSF System", "Job ID: ")):
            continue
        end = _end_of_seff(rows, start) if row.raw.startswith("Job") else _end_of_lsf(rows, start)
        if end > start:
            yield range(_with_its_heading(rows, start), end)
        else:
            end = start + (1 if row.raw.startswith("Job") else _MOST_ROWS)


def _end_of_seff(rows: list[Row], start: int) -> int:
    """That is Slurm's tool, which many clusters run after each job. `start` if this is no summary."""
    if not any(row.raw.startswith("Cluster: ") for row in rows[start + 1 : start + 3]):
        return start
    end = start
    while end < len(rows) and _ENTRY_OF_SEFF.match(rows[end].raw) and not _is_an_error(rows[end]):
        end += 1
    return end


def _is_an_error(row: Row) -> bool:
    return not row.raw.startswith("State: ") and (lines.is_exception(row.text) or lines.tells_of_failure(row.text))


def _end_of_lsf(rows: list[Row], start: int) -> int:
    below = range(start, min(start + _MOST_ROWS, len(rows)))
    return next((number + 1 for number in below if rows[number].raw.startswith("The output (if any)")), start)


def _with_its_heading(rows: list[Row], start: int) -> int:
    for _ in range(2):
        if start and rows[start - 1].raw.strip("-= ") in ("", "JOB STATISTICS"):
            start -= 1
    return start
