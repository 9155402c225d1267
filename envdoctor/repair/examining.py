"""Checks an environment, or a copy of it, and drafts a plan for what the check has found."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import replace

from ..checking.checkup import Checkup
from ..judge import Evidence
from ..model.facts import Facts
from ..model.options import Options
from ..model.packages import Torch
from ..model.plan import PlanStep
from ..model.report import Finding, Report
from ..model.units import size
from ..workers.parents import Parents
from ..workers.session import Session
from ..workers.supervisor import Supervisor
from . import installers
from .applying import guard
from .building.builder import Builder
from .installers.answers import TooMuchToDownload
from .installers.conda import Conda
from .installers.wheels import MOST_DOWNLOADED
from .planner import Planner
from .search import goals
from .search.auditing import Auditor
from .search.context import Context
from .search.draft import Draft, Tried
from .search.installed import Installed
from .search.search import Search
from .shell import Installers
from .tools import Tools


def check(options: Options, python: str, tools: Tools, label: str) -> Report:
    tools.say(label)
    with Checkup(options, python) as checkup:
        return checkup.run()


def _evidence(report: Report) -> Evidence:
    assert report.facts
    return Evidence(facts=report.facts, options=report.options, probes=report.probes, steps=report.steps)


def to_mend(report: Report) -> list[Finding]:
    return goals.worth_mending(_evidence(report), report.findings)


class Drafter:
    """`facts` are the real environment's. Every command is worded for that one."""

    def __init__(self, report: Report, tools: Tools) -> None:
        self.facts: Facts = _evidence(report).facts
        self.tools, self.cards, self.tried = tools, _evidence(report).cards, Tried()
        self.installer = installers.for_wheels(self.facts.python, tools)
        self.conda = Conda(self.facts.python, tools)
        self.builder = functools.cache(self._builder)

    def _builder(self, torch: Torch) -> Builder:
        return Builder(self.facts, self.cards, torch, self.tools, self.installer)

    def draft(self, report: Report) -> Draft:
        """`report` may be of a copy, which the installers are then asked about."""
        findings, draft = to_mend(report), Draft()
        refusal = guard.refusal(self.facts.python)
        if refusal and not self.facts.torch:  # most likely the wrong Python
            return Draft(by_hand=[PlanStep("torch is not installed in this Python.", "", refusal, automatic=False)])
        with self._context(report, findings, draft) as context:
            try:
                if context:
                    Search(context, findings, Installers(self.facts)).run()
            except TooMuchToDownload:
                draft.conflicts.append(f"The search was given up, after {size(MOST_DOWNLOADED)} of downloads.")
        if not (draft.steps or draft.conflicts or draft.by_hand):  # an error is never answered with nothing
            errors = [each for each in findings if each.severity == "error"]
            draft.by_hand = [PlanStep(each.summary, "", each.fix, automatic=False) for each in errors]
        return draft

    def left_to_the_user(self, report: Report) -> list[PlanStep]:
        """With no index asked."""
        findings = to_mend(report)
        with self._context(report, findings, Draft()) as context:
            return goals.Sorter(context, Tried(), asks_an_index=False).sort(findings).by_hand if context else []

    @contextlib.contextmanager
    def _context(self, report: Report, findings: list[Finding], draft: Draft) -> Iterator[Context | None]:
        """None where the interpreter cannot be examined."""
        facts, options = _evidence(report).facts, replace(report.options, depth="quick")
        with contextlib.closing(Supervisor(None)) as supervisor:
            parents = Parents(Session(supervisor, options), facts.python.executable)
            if not parents.survey:
                yield None
                return
            planner = Planner(facts, self.cards, report.options, [need for each in findings for need in each.needs])
            yield Context(
                planner,
                Installed(parents.survey),
                self.installer.about(facts.python),
                Conda(facts.python, self.tools),
                Auditor(parents, facts, options),
                self.builder,
                self.tools,
                self.tried,
                draft,
            )


@contextlib.contextmanager
def in_folder(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)
