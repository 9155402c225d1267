"""Chooses torch together with the packages that are compiled for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...gather import distributions
from ...gather.project.lists import cuda_of_tag
from ...model.facts import Package, Torch, canonical
from ...model.units import dotted, numbers
from ...tables import wheels
from ...tables.wheels import Version
from .. import torch_wheels
from ..actions import CondaInstall
from ..installers.answers import NoSolution, Release, Unreachable
from ..installers.wheels import Question
from ..offers import Wanted
from ..torch_wheels import TorchBuild
from .auditing import Audit
from .context import Context
from .extensions import CondaBuild, ExtensionFinder, Found, NoBuild, SourceBuild, Wheel
from .goals import CompiledGoal, Goals, Why, is_compiled

#: How many other builds of torch are downloaded and tried.
MOST_TORCHES = 3


@dataclass
class Choice:
    """One torch, and what was found for it."""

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


class Chooser:
    def __init__(self, context: Context, goals: Goals) -> None:
        self.context, self.goals, self.facts = context, goals, context.facts
        self.machine = context.planner.machine
        self.under_conda = context.planner.installers.from_conda("torch")
        self._downloads = 0
        self.refusal: str | None = None  # conda's, of another torch

    def choose(self) -> Choice:
        """The installed torch, if everything has a build for it. Else the one that comes nearest to that."""
        first = self._first_that_fits(self.goals.new_torch) if self.goals.new_torch else None
        choices = [first or self._keeping()]
        for version in self._asked_for_by(choices[0]):
            goal, _ = choices[0].failures[0]
            why = Why(f"{goal.wanted.package.name} has no build for {choices[0].build.title}.")
            if other := self._first_that_fits(why, f"=={dotted(version)}" + (".*" if len(version) < 3 else "")):
                choices.append(other)
                if not other.failures:
                    break
        return min(choices, key=lambda choice: len(choice.failures))

    def _asked_for_by(self, choice: Choice) -> list[Version]:
        """The versions of torch that the packages with no build do have one for, the newest first."""
        tried = self.context.tried
        if tried.keeps_torch or "torch" in tried.versions or choice.build.torch.hip:
            return []
        versions = {version for _, missed in choice.failures if missed.could_ask for version in missed.torches}
        versions = {version for version in versions if len(version) > 1}
        return sorted(versions - {numbers(choice.version), numbers(choice.version)[:2]}, reverse=True)

    def _keeping(self) -> Choice:
        build = torch_wheels.installed(self.facts)
        choice = Choice(build, self.context.installed.version("torch") or build.torch.version or "")
        if self.goals.compiled and self.facts.torch:
            for goal in self.goals.compiled.values():
                self.find(choice, goal)
        return choice

    def _first_that_fits(self, why: Why, versions: str = "") -> Choice | None:
        versions = versions or self.goals.torch_versions
        if self.under_conda:
            return self._from_conda(why, versions)
        unverified = None
        for build in self.machine.builds(self.context.planner.libraries(), versions):
            if self._downloads >= MOST_TORCHES:
                break
            try:
                if choice := self._with_wheel(build, versions, why):
                    if unverified:
                        self.context.draft.passed_over.append(f"The first choice was {unverified.title}, from there.")
                    return choice
            except Unreachable as host:
                self.context.could_not_reach(str(host))
                unverified = unverified or build
        return self._from_the_tables(unverified, why) if unverified else None

    def _releases(self, build: TorchBuild, versions: str) -> Iterator[Release]:
        """An index may hold several builds of one version, such as 2.13.0 and 2.13.0+cpu."""
        pins = (
            [each.versions for each in self.facts.project.demands if each.name == "torch"] if self.facts.project else []
        )
        minor = numbers(build.torch.version)[:2]
        pinned = [torch_wheels.without_tags(pin) for pin in pins if torch_wheels.allows(pin, minor)]
        limits = [versions, *pinned] if versions or pinned else [build.requirement.removeprefix("torch")]
        limits += [f"=={dotted(minor)}.*", *(f"!={each}" for each in self.context.tried.versions.get("torch", ()))]
        tag = wheels.tag(numbers(build.torch.cuda))
        for _ in range(3):
            requirement = "torch" + ",".join(filter(None, limits))
            question = Question(
                [requirement], index=build.index, only_wheels=["torch"], afresh=["torch"], dependencies=False
            )
            try:
                [release] = self.context.installer.resolve(f"Looking for {build.title}", question)
            except NoSolution:
                return
            local = release.version.partition("+")[2]
            if local == tag or (not local and not build.index):
                yield release
            if not local:
                return
            limits.append(f"!={release.version}")

    def _with_wheel(self, build: TorchBuild, versions: str, why: Why) -> Choice | None:
        for release in self._releases(build, versions):
            if release.version == self.context.installed.version("torch") and not release.version.count("+"):
                continue  # that is the one at fault
            self._downloads += 1
            folder = self.context.installer.unpack([release], build.index)
            self.context.tools.say(f"Auditing {release.title}")
            audit = self.context.auditor.audit([folder], new_torch=True)
            if audit.refusal("torch") or numbers(audit.torch.cuda)[:1] > self.machine.driver[:1]:
                continue
            contents = next(distributions.installed([folder]))
            choice = Choice(
                replace(build, torch=audit.torch), release.version, Wheel(release, build.index, contents), why
            )
            choice.folders = [folder]
            for goal in self._goals_with(audit):
                self.find(choice, goal)
            return choice
        if host := self.context.installer.unreachable_in(build.index):
            raise Unreachable(host)
        return None

    def _from_the_tables(self, build: TorchBuild, why: Why) -> Choice:
        """With no index to ask, nothing can be audited. Each package gets the offer that the tables vouch for."""
        wheel = Wheel(Release("torch", build.requirement.removeprefix("torch")), build.index)
        choice = Choice(build, build.torch.version or "", wheel, why)
        finder = ExtensionFinder(self.context, build, choice.version, [], Audit(self.facts, []))
        for goal in self._goals_with(None):
            self._record(choice, goal, finder.unverified(goal))
        return choice

    def _from_conda(self, why: Why, versions: str) -> Choice | None:
        """conda's solver moves its own packages along with torch. The rehearsal audits them, and mends pip's."""
        present = numbers(self.facts.torch.version if self.facts.torch else None)
        for wanted in [versions] if versions else [f"{dotted(present[:2])}.*", f">={dotted(present[:2])}", ""]:
            action = self.machine.from_conda(wanted.removeprefix("=="))
            try:
                changes = self.context.conda.resolve("Looking for torch on conda-forge", action)
            except NoSolution as refusal:
                self.refusal = str(refusal)
                continue
            except Unreachable as host:
                self.context.could_not_reach(str(host))
                build = self.context.planner.build
                return Choice(build, build.torch.version or "", CondaBuild(action, Release("torch", "")), why)
            if chosen := next((each for each in changes if each.name == "pytorch"), None):
                cuda = cuda_of_tag(chosen.build)
                build = TorchBuild(Torch(chosen.version, None if cuda == "cpu" else cuda), conda=chosen.spec)
                exact = CondaInstall((chosen.spec, *action.specs[1:]), cuda=action.cuda)
                return Choice(build, chosen.version, CondaBuild(exact, Release("torch", chosen.version)), why)
        return None

    def _goals_with(self, audit: Audit | None) -> list[CompiledGoal]:
        """For another torch: it breaks some installed packages, and may suit one that was broken."""
        goals = dict(self.goals.compiled)
        now = self.context.auditor.audit([])
        for package in self.context.planner.built_for_torch():
            name, fits = package.name, bool(audit and self._fits(package, audit))
            if not fits and name not in goals and not now.refusal(name):
                goals[name] = CompiledGoal(Wanted(package), Why(f"{package.title} is not built for the new torch."))
            elif fits and name in goals and now.refusal(name) and not goals[name].wanted.versions:
                del goals[name]
        return list(goals.values())

    def _fits(self, package: Package, audit: Audit) -> bool:
        """Every symbol can resolve in an extension that still crashes, so one that was built here is built again."""
        version = audit.torch.version or "0"
        declared = [each for owner, each in self.context.installed.met_requirements() if owner == package.name]
        is_allowed = all(each.specifier.contains(version, True) for each in declared if each.name == "torch")
        same_abi = numbers(version)[:2] == numbers(self.context.installed.version("torch"))[:2]
        uses_cxx = any(each.links == "torch" for each in package.binaries)
        is_doubtful = uses_cxx and not same_abi and not package.built_for and bool(package.source or package.module)
        return is_allowed and not is_doubtful and not audit.refusal(package.name)

    def find(self, choice: Choice, goal: CompiledGoal) -> None:
        if not any(each.wanted.package.name == goal.wanted.package.name for each, _ in (*choice.found, *choice.unmet)):
            found = self._finder(choice).find(goal)
            self._record(choice, goal, found)
            self._find_what_it_requires(choice, goal, found)

    def _find_what_it_requires(self, choice: Choice, goal: CompiledGoal, found: Found | NoBuild) -> None:
        """The resolver leaves compiled packages alone, so those that a new wheel needs are looked for here."""
        if not isinstance(found, Wheel) or not found.contents:
            return
        installed = self.context.installed
        compiled = {each.name for each in self.context.planner.built_for_torch()}
        for requirement in installed.requirements(found.contents):
            name = canonical(requirement.name)
            has_own_goal = name in self.goals.compiled
            if (name in compiled or is_compiled(name)) and (has_own_goal or not installed.is_met(requirement)):
                wanted = (
                    self.goals.compiled[name].wanted if has_own_goal else Wanted(self.context.planner.package(name))
                )
                versions = ",".join(filter(None, [wanted.versions, str(requirement.specifier)]))
                why = Why(f"{found.release.title} requires {name}{requirement.specifier}.", goal.why.essential)
                self.find(choice, CompiledGoal(replace(wanted, versions=versions), why))

    def improve(self, choice: Choice, goal: CompiledGoal) -> bool:
        """Add a build for one more package, if there is one."""
        found = self._finder(choice).find(goal)
        if not isinstance(found, NoBuild):
            choice.found.append((goal, found))
            self._find_what_it_requires(choice, goal, found)
        return not isinstance(found, NoBuild)

    def _finder(self, choice: Choice) -> ExtensionFinder:
        now = self.context.auditor.audit(choice.folders, new_torch=bool(choice.folders))
        return ExtensionFinder(self.context, choice.build, choice.version, choice.folders, now)

    def _record(self, choice: Choice, goal: CompiledGoal, result: Found | NoBuild) -> None:
        if isinstance(result, NoBuild):
            choice.unmet.append((goal, result))
        else:
            choice.found.append((goal, result))
