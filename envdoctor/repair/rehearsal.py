"""Tries a plan on a throwaway copy of the environment, and extends it where one fault was hiding another."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..model.facts import Python
from ..model.report import Report
from . import comparing, examining
from .actions import Build, InstallWheels
from .applying.guard import Guard
from .building.builder import BuildFailed
from .examining import Drafter
from .executing import Executor
from .failures import explained
from .planner import name_of
from .search.draft import Draft, Step
from .tools import ToolFailed

MOST_ROUNDS = 16
#: Of the packages that one step installs, how many may fail before the step is given up.
_MOST_LEFT_OUT = 3


@dataclass
class Rehearsed:
    report: Report  # of the copy, after the steps
    steps: list[Step] = field(default_factory=list)  # those that helped
    drafts: list[Draft] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Rehearsal:
    def __init__(self, guard: Guard, drafter: Drafter, executor: Executor, before: Report) -> None:
        self.guard, self.drafter, self.executor, self.before = guard, drafter, executor, before
        self.tried, self.result = drafter.tried, Rehearsed(before)

    def run(self, draft: Draft, agrees: Callable[[Draft], bool]) -> Rehearsed:
        """`agrees` is asked about each further round. A round that does not help is thrown away with its copy."""
        result = self.result
        with contextlib.ExitStack() as copies:
            copy = self._fresh_copy(copies)
            for _ in range(MOST_ROUNDS):
                result.drafts.append(draft)
                follows_a_build, self.tried.just_built = bool(self.tried.just_built), []
                done = self._carry_out(draft.steps, copy)
                after = self._check(copy, done) if done else result.report
                if done and self._has_helped(after, follows_a_build):
                    result.steps += done
                    result.report = after
                elif done is None or done:
                    result.failures += _still_wrong(done or [], after)
                    copies.close()
                    copy = self._fresh_copy(copies)
                    result.report = self._check(copy, [])
                if not self._needs_more():
                    break
                draft = self._next_draft()
                if not draft.steps or not agrees(draft):
                    result.drafts.append(replace(draft, steps=[]))
                    break
        result.steps = _without_superseded(result.steps)
        return result

    def _has_helped(self, after: Report, follows_a_build: bool) -> bool:
        """What a built package depends on is kept, though a check may not miss it."""
        if follows_a_build and not comparing.broken(self.result.report, after):
            return True
        return comparing.has_moved_on(self.before, self.result.report, after)

    def _fresh_copy(self, copies: contextlib.ExitStack) -> Python:
        copy = copies.enter_context(self.guard.rehearsal(self.drafter.facts.python))
        for step in self.result.steps:
            self.executor.run(step, copy)
        return copy

    def _needs_more(self) -> bool:
        report = self.result.report
        is_new = [each for each in examining.to_mend(report) if each.id not in {old.id for old in self.before.findings}]
        return report.verdict == "fail" or bool(
            is_new or self.tried.just_built or comparing.broken(self.before, report)
        )

    def _next_draft(self) -> Draft:
        draft = self.drafter.draft(self.result.report)
        scratch = self.drafter.tools.scratch  # a folder in there is the copy of one that has been built already
        draft.steps = [
            each
            for each in draft.steps
            if not (isinstance(each.action, Build) and each.action.source.startswith(scratch))
        ]
        return draft

    def _carry_out(self, steps: list[Step], copy: Python) -> list[Step] | None:
        """The steps that succeeded. None if an installer failed, which may have left the copy in any state."""
        done = []
        self.tried.actions.update(step.action for step in steps)
        for step in steps:
            try:
                done.append(self._run(step, copy))
            except BuildFailed as failure:
                self.tried.keeps_torch = True
                self.result.failures.append(str(failure))
            except ToolFailed as failure:
                self.result.failures.append(explained(step.shown.summary, failure))
                return None
            else:
                if isinstance(step.action, Build):
                    self.tried.just_built.append(self.executor.built[step.action].name)
        return done

    def _run(self, step: Step, copy: Python) -> Step:
        """Returns the step as it succeeded. A project's package that will not install does not cost the rest."""
        try:
            self.executor.run(step, copy)
        except ToolFailed:
            if not step.divisible or not isinstance(step.action, InstallWheels):
                raise
            return self._one_by_one(step, step.action, copy)
        return step

    def _one_by_one(self, step: Step, action: InstallWheels, copy: Python) -> Step:
        left_out: dict[str, str] = {}
        for requirement in action.requirements:
            try:
                self.executor.run(replace(step, action=replace(action, requirements=(requirement,))), copy)
            except ToolFailed as failure:
                left_out[requirement] = explained(f"Installing {requirement}", failure)
                if len(left_out) > _MOST_LEFT_OUT or len(left_out) == len(action.requirements):
                    raise
        self.result.failures += left_out.values()
        commands = " ".join(word for word in step.shown.fix.split(" ") if word not in left_out)
        shown = replace(step.shown, fix=commands, reason=f"{step.shown.reason} Left out: {', '.join(left_out)}.")
        kept = tuple(each for each in action.requirements if each not in left_out)
        return replace(step, shown=shown, action=replace(action, requirements=kept))

    def _check(self, copy: Python, more: list[Step]) -> Report:
        """A project that was built in place is checked in the copy of it that was built."""
        options, folder = self.before.options, os.getcwd()
        for builder in {step.builder for step in (*self.result.steps, *more) if step.builder}:
            if options.project:
                options = replace(options, project=builder.copy_of(os.path.abspath(options.project)))
            folder = next(filter(os.path.isdir, (builder.copy_of(folder), self.drafter.tools.scratch)))
        if options.project:
            options = replace(options, project=os.path.abspath(options.project))
        with examining.in_folder(folder):
            return examining.check(
                replace(options, python_given=True), copy.executable, self.drafter.tools, "Checking the copy"
            )


def _without_superseded(steps: list[Step]) -> list[Step]:
    """A step is needless if a later round replaces all that it installs, and nothing was built in between."""
    kept: list[Step] = []
    installed_later: set[str] = set()
    for step in reversed(steps):
        if not isinstance(step.action, InstallWheels):
            installed_later.clear()
        else:
            names = set(map(name_of, step.action.requirements))
            if names <= installed_later:
                continue
            installed_later |= names
        kept.insert(0, step)
    return kept


def _still_wrong(steps: list[Step], after: Report) -> list[str]:
    errors = [each for each in after.findings if each.severity == "error"]
    if not steps or not errors:
        return []
    tried = "; ".join(step.shown.summary for step in steps)
    return [f"This did not help: {tried}. {errors[0].summary} {' '.join(errors[0].evidence[:1])}".strip()]
