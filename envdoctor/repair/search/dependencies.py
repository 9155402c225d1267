"""Has the installer resolve everything that is not compiled for torch, around the builds that were chosen."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from ...model.packages import canonical
from ..actions import Index
from ..installers.answers import NoSolution, Release
from ..installers.wheels import Question
from .context import Context

_LABEL = "Resolving dependencies"
#: How often the packages that a change breaks are themselves moved.
_MOST_KNOCK_ONS = 4


class Resolver:
    def __init__(
        self, context: Context, settled: dict[str, str], replaced: set[str], limits: list[str], index: Index
    ) -> None:
        """`settled` has the versions that are not to change. What `replaced` ones now require no longer counts."""
        self.context, self.installed = context, context.installed
        self.settled, self.replaced, self.limits, self.index = settled, replaced, limits, index
        self._answers: dict[str, list[Release]] = {}

    def resolve(self, requirements: Sequence[str], only_wheels: Sequence[str] = ()) -> list[Release]:
        """Keeps every requirement that holds today, if need be by moving who declares it. Raises NoSolution."""
        wanted = [each for each in requirements if canonical(Requirement(each).name) not in self.settled]
        releases = [] if all(self._is_met(Requirement(each)) for each in wanted) else self._resolve(wanted, only_wheels)
        # The installer takes these for installed, and the plan uninstalls them first.
        leaving = {canonical(Requirement(each).name) for each in wanted} & self.replaced
        again = sorted(leaving - {each.name for each in releases})
        return [*releases, *(Release(name, version) for name in again if (version := self.installed.version(name)))]

    def _resolve(self, wanted: list[str], only_wheels: Sequence[str]) -> list[Release]:
        question = Question(wanted, self.settled, index=self.index, only_wheels=only_wheels)
        asked = {canonical(Requirement(each).name) for each in wanted}
        try:
            return self._ask(question, self._constraints(asked, strict=True))
        except NoSolution:
            constraints = self._constraints(asked, strict=False)
        releases = self._ask(question, constraints)
        for _ in range(_MOST_KNOCK_ONS):
            broken = self.installed.broken_by({each.name: each.version for each in releases})
            owners = sorted({owner for owner, _ in broken if self._may_move(owner)} - set(question.requirements))
            if not owners:
                break
            question = replace(question, requirements=[*question.requirements, *owners])
            try:
                releases = self._ask(replace(question, only_wheels=[*only_wheels, *owners]), constraints)
            except NoSolution:
                break
        return releases

    def _is_met(self, requirement: Requirement) -> bool:
        return self.installed.is_met(requirement) and not requirement.extras

    def _ask(self, question: Question, constraints: list[str]) -> list[Release]:
        question = replace(question, constraints=constraints)
        if repr(question) not in self._answers:
            self._answers[repr(question)] = self.context.installer.resolve(_LABEL, question)
        return self._answers[repr(question)]

    def _may_move(self, name: str) -> bool:
        return name not in self.settled and name not in self.replaced and self.installed.is_from_an_index(name)

    def _constraints(self, asked: set[str], strict: bool) -> list[str]:
        """A package that no index gave is never replaced by its name, and what a settled one requires always holds."""
        lines = list(self.limits)
        for owner, each in self.installed.met_requirements(without=self.replaced):
            binding = strict or owner == "torch"
            if binding and each.specifier and owner not in asked and canonical(each.name) not in self.settled:
                lines.append(f"{each.name}{each.specifier}")
        for name, found in self.installed.by_name.items():
            stays = bool(found.source) or (strict and not self.installed.is_from_an_index(name) and name not in asked)
            if stays and name not in self.settled and name not in self.replaced and _is_valid(name, found.version):
                lines.append(f"{name}=={found.version}")
        return list(dict.fromkeys(lines))


def _is_valid(name: str, version: str | None) -> bool:
    try:
        Version(version or "")
    except InvalidVersion:
        return False
    return bool(re.fullmatch(r"[a-z0-9][\w.-]*", name))
