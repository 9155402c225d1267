"""Words the actions that a search has settled on, and puts them in the order in which they have to run."""

from dataclasses import replace
from typing import Any

from ...model.plan import PlanStep
from ...model.units import listing
from .. import offers
from ..actions import Action, Build, CondaInstall, Index, InstallWheels, Uninstall
from ..installers.answers import Release
from ..installers.wheels import exactly
from ..shell import Installers
from .context import Context
from .draft import Step
from .extensions import CondaBuild, Found, SourceBuild, Wheel
from .goals import CompiledGoal, Why

_ORDER = (Uninstall, CondaInstall, InstallWheels, Build)
_NAMED = 6


class Steps:
    def __init__(self, context: Context, installers: Installers) -> None:
        """`installers` words commands for the real environment, whichever copy is being searched."""
        self.context, self.installed, self.installers = context, context.installed, installers
        self._steps: list[Step] = []

    def in_order(self) -> list[Step]:
        return sorted(self._steps, key=lambda step: _ORDER.index(type(step.action)))

    def uninstalled(self) -> set[str]:
        return {name for step in self._steps if isinstance(step.action, Uninstall) for name in step.action.names}

    def clear(self) -> None:
        self._steps.clear()

    def add(self, summary: str, why: Why, action: Action, commands: str | None = None, **more: Any) -> None:
        if action in self.context.tried.actions or any(step.action == action for step in self._steps):
            return
        if commands is None:
            assert not isinstance(action, Build)
            commands = self.installers.text(action)
        self._steps.append(Step(PlanStep(summary, why.reason, commands), action, **more))

    def change(self, release: Release) -> str:
        before = self.installed.version(release.name)
        if before == release.version:
            return f"Install {release.title} again"
        return f"Replace {release.name} {before} with {release.version}" if before else f"Install {release.title}"

    def add_found(self, goal: CompiledGoal, found: Found) -> None:
        package, why = goal.wanted.package, goal.why
        name = found.release.name if isinstance(found, Wheel) else package.name
        rivals = [each for each in offers.rivals(self.context.facts, package) if each in self.installed.by_name]
        goes_to_conda = isinstance(found, CondaBuild) and package.installer not in (None, "conda")
        is_renamed = name != package.name and package.name in self.installed.by_name
        if set(rivals) - {name} or goes_to_conda or is_renamed or package.duplicates:
            names = rivals or [package.name]
            self.add(
                f"Uninstall {listing(names)}",
                replace(why, reason="The new build has the same files."),
                Uninstall(tuple(names)),
                repeats=1 + len(package.duplicates),
            )
        match found:
            case Wheel():
                self.add_wheel(found, why)
            case CondaBuild(action, release):
                self.add(f"{self.change(release)}, from conda-forge", why, action)
            case SourceBuild():
                self.add_build(found, why)

    def add_wheel(self, wheel: Wheel, why: Why, detail: str = "") -> None:
        release = wheel.release
        if not wheel.contents:  # its version is a range, and what it depends on is not known
            is_there = release.name in self.installed.by_name
            with_dependencies = release.name == "torch" or not is_there
            index = tuple(word for word in wheel.index if word != "--no-index" or not with_dependencies)
            action = InstallWheels((release.name + release.version,), index, is_there, dependencies=with_dependencies)
            self.add(f"Install {release.name}{release.version}{detail}", why, action)
            return
        before = self.installed.version(release.name) or ""
        is_same = before == release.version
        again = before.partition("+")[0] == release.version.partition("+")[0]
        requirement = exactly(release) if self.context.installer.has_tagged(release) else release.pin
        action = InstallWheels((requirement,), wheel.index, again, fresh=is_same)
        self.context.tried.versions.setdefault(release.name, set()).add(release.version)
        self.add(
            self.change(release) + detail,
            replace(why, reason=f"{why.reason} The new wheel has passed the audit."),
            action,
        )

    def add_build(self, found: SourceBuild, why: Why) -> None:
        build, assessment = found.build, found.assessment
        summary = f"Install {build.package} from its source"
        if build.compiled:
            summary = f"Build {build.package} from its source, with {assessment.toolchain}"
        self.add(summary, why, build, assessment.commands, builder=found.builder)

    def add_releases(self, releases: list[Release], why: Why, index: Index) -> None:
        """An `index` is the project's own, and is not shown: any part of its URL may be a token."""
        if not releases:
            return
        replaced = [each for each in releases if self.installed.version(each.name) not in (None, each.version)]
        new = [each.title for each in releases if each not in replaced]
        parts = [f"{each.name} {self.installed.version(each.name)} with {each.version}" for each in replaced]
        sentences = [f"Replace {listing(parts, _NAMED)}"] if parts else []
        sentences += [f"Install {listing(new, _NAMED)}"] if new else []
        action = InstallWheels(tuple(each.pin for each in releases), index)
        commands = self.installers.text(replace(action, index=()))
        if index:
            commands = f"Add the index options of the project's requirements to:\n{commands}"
        self.add(". ".join(sentences), why, action, commands, divisible=bool(self.context.facts.project))
