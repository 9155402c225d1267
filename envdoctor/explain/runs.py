"""Finds the last run in a log that several runs of one script have added to, as nohup.out is."""

import re

from . import lines
from .hits import Hit
from .logs import Log

#: A run is known to begin again by one of this many first rows of the log.
_OPENING_ROWS = 20
_DIGITS = re.compile(r"\d+")


def of_the_last(hits: list[Hit], log: Log) -> list[Hit]:
    """All of them, unless the script that failed first was started again, and failed again by itself."""
    fatal = [hit for hit in hits if hit.ends_a_traceback]
    fatal = [hit for hit in fatal if hit.raised and hit.raised.frames[0].starts_a_program and not hit.raised.handled]
    if len({hit.row for hit in fatal}) < 2 or not fatal[0].raised or not fatal[-1].raised:
        return hits
    first, last = fatal[0].raised, fatal[-1].raised
    is_of_several_ranks = any("rank-lost" in hit.causes for hit in hits) or lines.only_passes_on(last.text)
    if first.frames[0].path != last.frames[0].path or is_of_several_ranks or last.name == "KeyboardInterrupt":
        return hits
    opening = {_shape(log, row) for row in range(min(_OPENING_ROWS, first.first_row))}
    above = max(hit.row for hit in fatal if hit.row < last.row)
    start = next((row for row in range(above + 1, last.first_row) if _shape(log, row) in opening), None)
    return hits if start is None else [hit for hit in hits if hit.row >= start]


def _shape(log: Log, row: int) -> str:
    return _DIGITS.sub("", log.rows[row].text)
