"""`fix` from start to end: check, plan, and with --apply rehearse and carry out the plan."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace

from ..checking.options import validate
from ..gather import active_python
from ..gather.install import fix_record
from ..model.errors import UsageError
from ..model.options import Options
from ..model.plan import Outcome, PlanStep
from ..model.report import Report
from ..report import stamp
from . import comparing, examining, lock_files, reporting
from .applying import guard as guarding
from .applying.guard import Guard
from .building.builder import BuildFailed
from .examining import Drafter
from .executing import Executor
from .failures import explained
from .rehearsal import Rehearsal, Rehearsed
from .search.draft import Draft
from .tools import ToolFailed, Tools, Watcher

#: Shows a report of the plan, and returns whether the user wants it applied.
Confirm = Callable[[Report], bool]


class _WorseThanRehearsed(Exception):
    pass


class Fixing:
    """Leaving the `with` releases the environment's lock, and removes every temporary file."""

    def __init__(self, options: Options, python: str | None, watcher: Watcher | None) -> None:
        validate(options, None)
        self.options, self.python, self.watcher = options, active_python.choose(python), watcher
        self.started = time.monotonic()
        self.has_changed = False
        self._stack = contextlib.ExitStack()
        self._guard: Guard | None = None

    def __enter__(self) -> "Fixing":
        scratch = self._stack.enter_context(
            tempfile.TemporaryDirectory(prefix="envdoctor-fix-", ignore_cleanup_errors=True)
        )
        self.tools = Tools(os.path.realpath(scratch), self.watcher)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def plan(self) -> Report:
        before = self._first_check(locked=False)
        return self._report(before, "planned", Drafter(before, self.tools).draft(before))

    def undo(self) -> Report:
        prefix = guarding.prefix_of(self.python) or self._surveyed_prefix(self._check("Checking the environment"))
        guard = self._lock(prefix)
        undone = guard.undo()
        headline = self._recovery() or f"The environment is as it was before the fix of {undone.when}."
        return stamp.stamped(reporting.undone(self.options, headline), self.started)

    def apply(self, confirm: Confirm) -> Report:
        before = self._first_check(locked=True)
        drafter = Drafter(before, self.tools)
        draft = drafter.draft(before)
        if not draft.steps:
            return self._report(before, "planned", draft)
        if refusal := guarding.refusal(drafter.facts.python):
            return self._report(before, "not-applied", draft, [refusal])

        def agrees(further: Draft) -> bool:
            return confirm(self._report(before if further is draft else rehearsal.result.report, "planned", further))

        executor = Executor(drafter.installer, drafter.conda)
        rehearsal = Rehearsal(self._lock(self._surveyed_prefix(before)), drafter, executor, before)
        if not agrees(draft):
            return self._report(before, "declined", draft)
        rehearsed = rehearsal.run(draft, agrees)
        if problems := _reasons_to_stop(before, rehearsed):
            return self._report(before, "not-applied", draft, problems)
        try:
            after, by_hand = self._for_real(before, rehearsed, drafter, executor)
            self.has_changed = True
        except ToolFailed as failure:
            return self._report(before, "not-applied", draft, [explained(failure.label, failure)])
        except (BuildFailed, _WorseThanRehearsed) as failure:
            return self._report(before, "not-applied", draft, [str(failure)])
        done = reporting.merged(rehearsed.drafts, rehearsed.steps, by_hand, after.verdict == "fail")
        return self._report(after, "applied", done, rehearsed.failures if after.verdict == "fail" else [])

    def _for_real(
        self, before: Report, rehearsed: Rehearsed, drafter: Drafter, executor: Executor
    ) -> tuple[Report, list[PlanStep]]:
        """The check afterwards, and the steps that are still the user's."""
        with self._lock(self._surveyed_prefix(before)).transaction() as transaction:
            for step in rehearsed.steps:
                executor.run(step, drafter.facts.python, transaction.protect)
            after = self._check("Checking the repaired environment")
            broken = comparing.broken(before, after)
            if broken or not comparing.is_better(before, after):
                seen = broken or [each.summary for each in after.findings if each.severity == "error"]
                raise _WorseThanRehearsed(
                    f"The real environment did not turn out as its copy had. {' '.join(seen[:2])}"
                )
            return after, drafter.left_to_the_user(after)

    def _first_check(self, locked: bool) -> Report:
        """An environment that a killed run has left half changed is restored first."""
        prefix = guarding.prefix_of(self.python)
        if prefix:
            self._lock_if_needed(prefix, locked and os.access(prefix, os.W_OK))
        report = self._check("Checking the environment")
        if not prefix and report.facts and report.facts.python.prefix:  # behind a shim
            self._lock_if_needed(report.facts.python.prefix, locked=False)
            if self._guard and self._guard.recovered:
                return self._check("Checking the environment")
        return report

    def _lock_if_needed(self, prefix: str, locked: bool) -> None:
        if locked or fix_record.busy(prefix) or fix_record.interrupted(prefix):
            self._lock(prefix)

    def _lock(self, prefix: str) -> Guard:
        self._guard = self._guard or self._stack.enter_context(Guard(prefix, self.tools))
        return self._guard

    def _surveyed_prefix(self, report: Report) -> str:
        if not report.facts or not report.facts.python.prefix:
            raise UsageError(f"{self.python} cannot be examined; name a working Python 3 with --python")
        return report.facts.python.prefix

    def _check(self, label: str) -> Report:
        return examining.check(self.options, self.python, self.tools, label)

    def _report(self, check: Report, outcome: Outcome, draft: Draft, problems: list[str] | None = None) -> Report:
        prefix = check.facts.python.prefix if check.facts and draft.steps else None
        if prefix and outcome in ("planned", "applied") and (reminder := lock_files.reminder(prefix)):
            draft = replace(draft, by_hand=[*draft.by_hand, reminder])
        plan = reporting.plan_of(draft, outcome, problems or [])
        report = reporting.with_plan(check, plan)
        return stamp.stamped(replace(report, headline=f"{self._recovery()} {report.headline}".strip()), self.started)

    def _recovery(self) -> str:
        if not self._guard or not self._guard.recovered:
            return ""
        said = "An earlier run was cut short, so the environment was put back as it was before that run."
        return f"{said} Files changed since are in {self._guard.set_aside}." if self._guard.set_aside else said


def _reasons_to_stop(before: Report, rehearsed: Rehearsed) -> list[str]:
    if broken := comparing.broken(before, rehearsed.report):
        return [f"In the rehearsal, this broke: {line}" for line in broken[:3]] + rehearsed.failures
    if not comparing.is_better(before, rehearsed.report):
        left = [
            f"{each.summary} {' '.join(each.evidence[:1])}"
            for each in rehearsed.report.findings
            if each.severity == "error"
        ]
        seen = [f"After the rehearsal, this was left: {line}" for line in left[:3]] if rehearsed.steps else []
        # After a step has failed, a later round finds no build, which says nothing new.
        conflicts = [] if rehearsed.failures else [line for draft in rehearsed.drafts[1:] for line in draft.conflicts]
        return list(dict.fromkeys([*rehearsed.failures, *seen, *conflicts])) or ["The rehearsal left it no better."]
    return []
