"""Chooses the first real error among all the lines of a log that could be one."""

import itertools
from collections.abc import Callable, Container

from ..model.report import LogLevel
from . import asides, consequences, lines, origins, runs, survival, tellings
from .hits import Hit
from .logs import Log
from .search import Hits

#: A log "ends in a failure" if one of this many last rows tells of one.
_ENDING_ROWS = 15
_LOSS_IS_NAN = "loss-is-nan"
_END_OF_PIPS_QUOTATION = "[end of output]"


class Choice:
    def __init__(self, hits: Hits, log: Log) -> None:
        self.hits, self._log = hits, log
        self._nan = next((hit for hit in hits.all if hit.name == _LOSS_IS_NAN), None)
        self._others = [hit for hit in hits.all if hit.name != _LOSS_IS_NAN]

    def first_real(self) -> Hit | None:
        """A loss that stays NaN counts where the program has not failed in any other way."""
        first = self._first_failure()
        if not self._nan or not first:
            return first or self._nan
        was_only_stopped = first.sends_a_signal and not first.causes
        return self._nan if was_only_stopped or self.level_of(first) != "error" else first

    def _first_failure(self) -> Hit | None:
        """An error beats whatever came before it: a log often has warnings, and tracebacks that were handled."""
        if self._every_error(survival.was_outlived) and (failure := self._failure_after_the_progress()):
            return failure
        survived = self._survived_rows()
        hits = [hit for hit in self._others if hit.row not in survived]
        serious = [hit for hit in hits if hit.level != "warning"]
        if not serious:
            if not hits:
                return self._failure_at_the_end(survived)
            return self._first_among_warnings(hits)
        with_asides, serious = serious, asides.left_out(serious, self._log) or serious
        last_run = runs.of_the_last(serious, self._log)
        first = origins.limit_of_a_healthy_job(last_run) or tellings.best_of_the_first(last_run, self._log)
        first = origins.interrupt_around(first, with_asides) or first
        if sender := origins.sender_of_a_signal(first, hits):
            return sender
        if activation := origins.failed_activation_before(first, with_asides):
            return activation
        before = origins.failed_install_before(first, serious, self._log) or origins.failed_step_before(first, serious)
        if before:
            first = tellings.best_of_the_first(before, self._log)
        return origins.assertion_behind(first, last_run) or self._error_behind_a_summary(first) or first

    def level_of(self, first: Hit) -> LogLevel:
        if first is self._nan:
            return "error"
        if self._every_error(survival.was_left_behind) and not self._failure_after_the_progress():
            return "survived"
        if first.level == "warning" and not self._failure_after(first):
            return "warning" if all(survival.is_only_a_warning(hit, self._log) for hit in self._others) else "error"
        return "error"

    def _every_error(self, was_got_past: Callable[[Hit, Log], bool]) -> bool:
        errors = [hit for hit in self._others if hit.level != "warning"]
        if any(consequences.spoils_results(hit) for hit in errors):
            return False
        return bool(errors) and all(was_got_past(hit, self._log) for hit in errors)

    def _failure_after_the_progress(self) -> Hit | None:
        failure = self._failure_at_the_end(range(self._log.last_progress))
        return next((hit for hit in self.hits.all if failure and hit.row == failure.row), failure)

    def _first_among_warnings(self, hits: list[Hit]) -> Hit:
        """Some of them tell that a build, a command or the job failed, and not why."""
        best_of_each_row = (next(alike) for _, alike in itertools.groupby(hits, key=lambda hit: hit.row))
        gravest = min(best_of_each_row, key=lambda hit: hit.own_level)
        if reason := self._error_behind_a_summary(gravest) or self._error_of_a_command(gravest):
            return reason
        failure = self._failure_after(gravest) if survival.is_only_a_warning(gravest, self._log) else None
        if failure and (failure.row - gravest.row > _ENDING_ROWS or self._log.shows_progress(gravest.row, failure.row)):
            return next((hit for hit in hits if hit.row == failure.row), failure)
        return self._failure_beside_an_ending(gravest, hits) or gravest

    def _failure_beside_an_ending(self, ending: Hit, hits: list[Hit]) -> Hit | None:
        """The program's own complaint says more than that a process has ended. A launcher's summary goes on below."""
        if not ending.signature or ending.raised:
            return None
        if not (ending.signature.reports_a_death or ending.signature.is_a_signal or ending.sends_a_signal):
            return None
        if any(hit.raised for hit in hits):
            return self._failure_at_the_end(range(ending.row, len(self._log.rows)))
        failure = self._failure_at_the_end({hit.row for hit in hits} | set(range(self._log.last_progress)))
        return failure if failure and failure.phrase != ending.frames.message else None

    def _failure_after(self, warning: Hit) -> Hit | None:
        """Python quotes the source line below a warning."""
        below = self._log.rows[warning.row + 1 : warning.row + 2]
        start = warning.row + 1 + sum(lines.is_a_warnings_source(row.raw) for row in below)
        return self._failure_at_the_end(range(max(start, self._log.last_progress)))

    def _error_behind_a_summary(self, hit: Hit) -> Hit | None:
        """The first line that a tool marked as an error says more than "the build failed", even if it is unknown.

        So does the last line of the output that pip quotes below its own summary.
        """
        if not hit.is_a_summary:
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

    def _survived_rows(self) -> set[int]:
        """Those of survivable errors, if the job went on and ended well. A "done" right after one is not enough."""
        rows = self._log.rows
        if not rows or not lines.tells_of_success(rows[-1].text):
            return set()
        survivable = (hit for hit in self._others if hit.signature and hit.signature.survivable and not hit.raised)
        return {hit.row for hit in survivable if hit.row < len(rows) - 2}

    def _failure_at_the_end(self, left_out: Container[int]) -> Hit | None:
        rows = self._log.rows
        ending = [row for row in range(max(0, len(rows) - _ENDING_ROWS), len(rows)) if row not in left_out]
        told = [row for row in ending if lines.tells_of_failure(rows[row].text)]
        # A person's sentence, or one that only announces the error, is the last resort.
        told.sort(key=lambda row: lines.is_remark(rows[row].raw) or rows[row].text.endswith((":", "aborting.")))
        cut_short = [row for row in ending if 'File "' in rows[row].raw or "most recent call" in rows[row].raw]
        complaints = [row for row in ending[-2:] if lines.complains(rows[row].text)]
        return next(map(self.hits.unknown, told[:1] + cut_short[-1:] + complaints), None)
