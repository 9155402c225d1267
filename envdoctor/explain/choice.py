"""Chooses the first real error among all the lines of a log that could be one."""

import functools
import itertools
from collections.abc import Container

from ..model.report import LogLevel
from . import asides, consequences, lines, origins, runs, survival
from .catalog import LEVELS
from .hits import Hit
from .logs import Log
from .search import Hits

#: A log "ends in a failure" if one of this many last rows tells of one.
_ENDING_ROWS = 15
_LOADER_ERRORS = ("cannot open shared object", "undefined symbol", "not found (required by")
_END_OF_PIPS_QUOTATION = "[end of output]"


class Choice:
    def __init__(self, hits: Hits, log: Log) -> None:
        self.hits, self._log = hits, log

    def first_real(self) -> Hit | None:
        """An error beats whatever came before it: a log often has warnings, and tracebacks that were handled."""
        if self._has_outlived_every_error and (failure := self._failure_after_the_progress()):
            return failure
        survived = self._survived_rows()
        hits = [hit for hit in self.hits.all if hit.row not in survived]
        serious = [hit for hit in hits if hit.level != "warning"]
        if not serious:
            if not hits:
                return self._failure_at_the_end(survived)
            return self._first_among_warnings(hits)
        with_asides, serious = serious, asides.left_out(serious, self._log) or serious
        serious = runs.of_the_last(serious, self._log)
        first = self._limit_of_a_healthy_job(serious) or self._first_of(serious)
        first = origins.interrupt_around(first, with_asides) or first
        if sender := origins.sender_of_a_signal(first, hits):
            return sender
        if activation := origins.failed_activation_before(first, with_asides):
            return activation
        before = origins.failed_install_before(first, serious, self._log) or origins.failed_step_before(first, serious)
        if before:
            first = self._first_of(before)
        return origins.assertion_behind(first, serious) or self._error_behind_a_summary(first) or first

    def level_of(self, first: Hit) -> LogLevel:
        if self._has_outlived_every_error and not self._failure_after_the_progress():
            return "survived"
        if first.level == "warning" and not self._failure_after(first):
            return "warning" if all(survival.is_only_a_warning(hit, self._log) for hit in self.hits.all) else "error"
        return "error"

    @functools.cached_property
    def _has_outlived_every_error(self) -> bool:
        errors = [hit for hit in self.hits.all if hit.level != "warning"]
        if any(consequences.spoils_results(hit) for hit in errors):
            return False
        return bool(errors) and all(survival.was_outlived(hit, self._log) for hit in errors)

    def _failure_after_the_progress(self) -> Hit | None:
        failure = self._failure_at_the_end(range(self._log.last_progress))
        return next((hit for hit in self.hits.all if failure and hit.row == failure.row), failure)

    def _limit_of_a_healthy_job(self, serious: list[Hit]) -> Hit | None:
        """A job also reaches its time limit where one process has died, and the others wait for it."""
        senders = [hit for hit in serious if hit.signature and hit.signature.sends_a_signal]
        above = [hit for hit in serious if senders and hit.row < senders[0].row]
        is_healthy = all(survival.left_every_process_alive(hit) and hit.level != "error" for hit in above)
        return (
            senders[0]
            if senders and is_healthy and all(hit.causes[:1] != ("invalid-values",) for hit in above)
            else None
        )

    def _first_among_warnings(self, hits: list[Hit]) -> Hit:
        """Some of them tell that a build, a command or the job failed, and not why."""
        best_of_each_row = (next(alike) for _, alike in itertools.groupby(hits, key=lambda hit: hit.row))
        gravest = min(best_of_each_row, key=lambda hit: hit.own_level)
        if reason := self._error_behind_a_summary(gravest) or self._error_of_a_command(gravest):
            return reason
        failure = self._failure_after(gravest) if survival.is_only_a_warning(gravest, self._log) else None
        if failure and (failure.row - gravest.row > _ENDING_ROWS or self._log.shows_progress(gravest.row, failure.row)):
            return next((hit for hit in hits if hit.row == failure.row), failure)
        if gravest.signature and gravest.signature.reports_a_death and not gravest.raised:
            return self._failure_at_the_end(range(gravest.row, len(self._log.rows))) or gravest
        return gravest

    def _failure_after(self, warning: Hit) -> Hit | None:
        """Python quotes the source line below a warning."""
        return self._failure_at_the_end(range(max(warning.row + 2, self._log.last_progress)))

    def _first_of(self, serious: list[Hit]) -> Hit:
        gravest = min((hit.level for hit in serious), key=LEVELS.index)
        first, *later = (hit for hit in serious if hit.level == gravest)
        if not first.signature:
            first = next((hit for hit in later if hit.signature and self._tells_more(first, hit)), first)
        elif first.signature.wraps_loader:
            first = next(filter(self._is_known_error_of_loader, later), first)
        elif _is_a_summary(first):  # code that is compiled on first use prints the compiler's output after it
            told = (hit for hit in later if hit.signature and not _is_a_summary(hit))
            first = next((hit for hit in told if lines.is_a_tools_error(self._log.rows[hit.row].text)), first)
        return self._fullest_telling(_in_its_catchers_words(first, later), later)

    def _error_behind_a_summary(self, hit: Hit) -> Hit | None:
        """The first line that a tool marked as an error says more than "the build failed", even if it is unknown.

        So does the last line of the output that pip quotes below its own summary.
        """
        if not _is_a_summary(hit):
            return None
        rows = self._log.rows
        end = next((row for row in range(hit.row, len(rows)) if _END_OF_PIPS_QUOTATION in rows[row].raw), hit.row)
        known_rows = {each.row for each in self.hits.all if each.signature}
        for row in range(end):
            if row not in known_rows and lines.is_a_tools_error(rows[row].text):
                return self.hits.unknown(row)
        quotes_something = end > hit.row and "of output]" not in rows[end - 1].raw
        if quotes_something and hit.level == "warning" and end - 1 not in known_rows:
            return self.hits.unknown(end - 1)
        return None

    def _error_of_a_command(self, hit: Hit) -> Hit | None:
        """Python says only that a command failed. The command has said why, just above."""
        if hit.signature or not hit.raised or hit.raised.name != "CalledProcessError":
            return None
        row = consequences.complaint_before(hit, self._log)
        return None if row is None else self.hits.unknown(row)

    def _is_known_error_of_loader(self, hit: Hit) -> bool:
        if not hit.signature or hit.signature.catch_all or hit.signature.wraps_loader:
            return False
        return any(words in self._log.rows[hit.row].raw for words in _LOADER_ERRORS)

    def _survived_rows(self) -> set[int]:
        """Those of survivable errors, if the job went on and ended well. A "done" right after one is not enough."""
        rows = self._log.rows
        if not rows or not lines.tells_of_success(rows[-1].text):
            return set()
        survivable = (hit for hit in self.hits.all if hit.signature and hit.signature.survivable and not hit.raised)
        return {hit.row for hit in survivable if hit.row < len(rows) - 2}

    def _tells_more(self, unknown: Hit, known: Hit) -> bool:
        """A known error counts for more than an unknown one with no frames, and a message may go on below its name."""
        if not unknown.has_frames and known.signature and not known.signature.catch_all:
            return True
        goes_on = lines.goes_on_below(self._log.rows[unknown.row].text) or self._log.rows[known.row].raw[0] in " \t"
        return known.raised is unknown.raised and goes_on

    def _fullest_telling(self, first: Hit, later: list[Hit]) -> Hit:
        """In an issue pasted whole, the title or a sentence repeats the error with no frames, or only a part of it."""
        if first.has_frames:
            return first
        if first.level == "vague" and lines.is_remark(self._log.rows[first.row].raw):
            # A person's sentence may have the words of a vague phrase by chance.
            raised = (hit for hit in later if hit.signature and hit.raised and hit.raised.row == hit.row > first.row)
            first = next(raised, first)
        if first.signature and first.signature.catch_all and not _is_a_summary(first):
            # What an application prints of an error that it caught says less than the traceback below it.
            below = (hit for hit in later if hit.has_frames and hit.signature and not hit.signature.catch_all)
            first = next(below, first)
        title = self._log.rows[first.row].raw
        words = title[first.at :].strip(" .`'\"")
        title = title if lines.is_a_tools_error(title) else words
        for hit in later:
            text = self._log.rows[hit.row].text
            repeats_it = hit.has_frames and hit.phrase == first.phrase
            says_more = words in text and len(text) > len(title) + 20
            outranks_a_title = says_more or (hit.has_frames and (hit.signature or _says_little(first)))
            if hit.row > first.row and (repeats_it or (first.row == 0 and outranks_a_title)):
                return next(other for other in later if other.row == hit.row)
        return first

    def _failure_at_the_end(self, left_out: Container[int]) -> Hit | None:
        rows = self._log.rows
        ending = [row for row in range(max(0, len(rows) - _ENDING_ROWS), len(rows)) if row not in left_out]
        told = [row for row in ending if lines.tells_of_failure(rows[row].text)]
        # A person's sentence, or one that only announces the error, is the last resort.
        told.sort(key=lambda row: lines.is_remark(rows[row].raw) or rows[row].text.endswith((":", "aborting.")))
        cut_short = [row for row in ending if 'File "' in rows[row].raw or "most recent call" in rows[row].raw]
        complaints = [row for row in ending[-2:] if lines.complains(rows[row].text)]
        return next(map(self.hits.unknown, told[:1] + cut_short[-1:] + complaints), None)


def _is_a_summary(hit: Hit) -> bool:
    """It says only that a build failed."""
    if not hit.signature or not hit.signature.is_general:
        return False
    return hit.signature.catch_all and hit.signature.causes[:1] in (("build-failed",), ("build-isolation",))


def _says_little(hit: Hit) -> bool:
    return not hit.signature or hit.signature.symptom or hit.signature.catch_all


def _in_its_catchers_words(hit: Hit, later: list[Hit]) -> Hit:
    """An unknown error of Python's own library says less than what the code that expected it then raises."""
    if hit.signature or not hit.raised or not hit.raised.handled or not hit.has_frames:
        return hit
    following = next((each for each in later if each.raised and each.has_frames and each.row == each.raised.row), None)
    if not following or not following.raised or not hit.raised.frames[-1].is_standard_library:
        return hit
    raiser = following.raised.frames[-1]
    return following if raiser.path == hit.raised.frames[0].path and raiser.code.startswith("raise ") else hit
