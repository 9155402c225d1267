"""Picks out every line of a log that could be its error."""

import bisect
import functools
import itertools
import math
import re

from . import catalog, lines, places, survival, tracebacks
from .catalog import LEVELS, Catalog, Level
from .frames import Frames
from .hits import Hit
from .logs import Log, Match
from .phrases import Phrase
from .tracebacks import Raised

#: The signature of a missing name that the table of changes has. Its phrases only stand for the forms of names.py.
KNOWN_CHANGE = "known-change"
#: An exception's message may go on for this many rows.
MESSAGE_ROWS = 12
#: With no frames to go by, a library that is named this near to the error is taken to be the one that ran.
_NEARBY_ROWS, _NEARBY_TEXT = 8, 3000
#: Of the rows that one phrase matches, this many are kept.
_MOST_TELLINGS = 4


class Hits:
    def __init__(self, log: Log, building: str | None, known: Catalog) -> None:
        self._log, self._building, self._known = log, building, known
        self._exceptions = tracebacks.exceptions(log)
        self._exception_rows = [each.row for each in self._exceptions]
        repeats = (rows for each in self._exceptions if each.frames for rows in each.tellings[1:])
        self._repeated_rows = set(itertools.chain.from_iterable(repeats))
        self._frames = functools.cache(self._frames_of)
        #: By row, and on one row by the precedence that Signature describes.
        self.all = _in_order([*self._of_signatures(), *map(self._of_exception, self._exceptions)])

    def _raised_around(self, row: int) -> Raised | None:
        following = bisect.bisect_left(self._exception_rows, row)
        if following < len(self._exceptions) and self._exceptions[following].first_row <= row:
            return self._exceptions[following]
        if following and row - self._exception_rows[following - 1] <= MESSAGE_ROWS:
            return self._exceptions[following - 1]
        return None

    def _frames_of(self, row: int, is_mild: bool) -> Frames:
        """A kernel or a compiler prints its error before the traceback that it leads to."""
        raised = self._raised_around(row)
        message = self._log.rows[row].text
        if raised and raised.row == row and message.endswith(":"):
            message = self._log.between(row, row + 3)
        if is_mild and not (raised and raised.row == row):
            return Frames(message, (), None, self._known)
        nearby = [each for each in self._exceptions if each.frames and each.row - row >= -MESSAGE_ROWS]
        told = raised if raised and raised.frames else next(iter(nearby), None)
        if told and told.name == "SignalException":  # the launcher was only waiting
            told = None
        around = self._log.between(row - _NEARBY_ROWS, row + _NEARBY_ROWS)[:_NEARBY_TEXT]
        statement = raised.statement if raised and raised.row == row else ""
        return Frames(message, told.frames if told else (), self._building, self._known, around, statement)

    def _of_signatures(self) -> list[Hit]:
        hits: list[Hit] = []
        for name, phrase in self._log.may_have(catalog.phrasebook()):
            fitting = (self._hit(name, phrase.text, match) for match in self._log.find(phrase))
            tellings = sorted(filter(None, fitting), key=lambda hit: LEVELS.index(hit.level))
            hits += tellings[:_MOST_TELLINGS]
        return hits

    def _hit(self, name: str, phrase: str, match: Match) -> Hit | None:
        if match.row in self._repeated_rows:
            return None
        signature = self._known.signatures[name]
        if signature.only_if and not re.search(signature.only_if, self._log.rows[match.row].raw):
            return None
        if signature.unless_below and self._log.has_below(match.row, signature.unless_below):
            return None
        if signature.only_with and not any(self._log.has(Phrase(each)) for each in signature.only_with):
            return None
        raised = self._raised_around(match.row)
        is_raised = raised is not None and raised.row == match.row and bool(raised.frames)
        is_mild = (match.is_mild and not is_raised) or lines.announces_a_workers_error(self._log.rows[match.row].raw)
        is_ignored = raised is not None and raised.row == match.row and survival.was_ignored(raised, self._log)
        level = signature.level
        if is_mild or is_ignored:
            level = "warning"
        elif is_raised and level == "warning":
            level = "vague"  # what is most often only printed was raised here
        frames = self._frames(match.row, level == "warning")
        depth = places.depth(frames, signature.only_in) if signature.only_in else math.inf
        if depth is None or (signature.only_at and not frames.are_at(signature.only_at)):
            return None
        if KNOWN_CHANGE in (name, signature.refines) and not frames.change:
            return None
        return Hit(name, signature, phrase, level, match.row, match.at, raised, frames, depth)

    def _of_exception(self, raised: Raised) -> Hit:
        is_ignored = survival.was_ignored(raised, self._log)
        level: Level = "warning" if is_ignored or lines.only_passes_on(raised.text) else "vague"
        return Hit(None, None, raised.text, level, raised.row, raised.at, raised, self._frames(raised.row, False))

    def unknown(self, row: int) -> Hit:
        return Hit(None, None, self._log.rows[row].text, "vague", row, 0, None, self._frames(row, False))


def _in_order(hits: list[Hit]) -> list[Hit]:
    overridden = {
        (hit.row, hit.level, loser)
        for hit in hits
        if hit.signature
        for loser in (*hit.signature.overrides, hit.signature.refines)
    }

    def place(hit: Hit) -> tuple[float, ...]:
        if not hit.signature:
            return hit.row, LEVELS.index(hit.level), 2
        gives_way = hit.signature.catch_all or (hit.row, hit.level, hit.name) in overridden
        has_conditions = bool(hit.signature.only_with or hit.signature.only_at or hit.signature.only_if)
        specific = (hit.own_level, hit.depth, hit.signature.is_general, not has_conditions, -len(hit.phrase))
        return hit.row, LEVELS.index(hit.level), gives_way, *specific

    return sorted(hits, key=place)
