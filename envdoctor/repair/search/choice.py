"""One torch, and the builds that were found for it."""

from dataclasses import dataclass, field

from ...model.units import numbers
from ..torch_wheels import TorchBuild
from .extensions import CondaBuild, Found, NoBuild, SourceBuild, Wheel
from .goals import CompiledGoal, Why


@dataclass
class Choice:
    build: TorchBuild
    version: str  # of its distribution
    torch: Wheel | CondaBuild | None = None  # None where the installed one stays
    why: Why | None = None
    folders: list[str] = field(default_factory=list)  # the new torch's wheel, unpacked
    found: list[tuple[CompiledGoal, Found]] = field(default_factory=list)
    unmet: list[tuple[CompiledGoal, NoBuild]] = field(default_factory=list)

    @property
    def can_be_audited(self) -> bool:
        """The files of its torch are at hand."""
        return bool(self.folders or (self.version and not self.torch))

    @property
    def versions(self) -> dict[str, str]:
        """Of the published builds that it installs."""
        releases = [found.release for _, found in self.found if not isinstance(found, SourceBuild)]
        versions = {each.name: each.version for each in releases if numbers(each.version)}
        return {**versions, "torch": self.version} if self.torch else versions

    @property
    def failures(self) -> list[tuple[CompiledGoal, NoBuild]]:
        return [(goal, missed) for goal, missed in self.unmet if goal.why.essential]

    def has(self, name: str) -> bool:
        return any(goal.wanted.package.name == name for goal, _ in (*self.found, *self.unmet))

    def record(self, goal: CompiledGoal, result: Found | NoBuild) -> None:
        if isinstance(result, NoBuild):
            self.unmet.append((goal, result))
        else:
            self.found.append((goal, result))

    def forget(self, name: str) -> None:
        self.found = [(goal, found) for goal, found in self.found if goal.wanted.package.name != name]
