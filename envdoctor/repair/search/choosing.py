"""Chooses torch together with the packages that are compiled for it."""

from dataclasses import replace

from ...model.packages import Package, canonical
from ...model.units import dotted, numbers
from ...tables.wheels import Version
from .. import torch_wheels
from ..offers import Wanted
from .auditing import Audit
from .choice import Choice
from .context import Context
from .extensions import CondaBuild, ExtensionFinder, Found, NoBuild, Wheel
from .goals import CompiledGoal, Goals, Why, is_compiled
from .torches import TorchFinder


class Chooser:
    def __init__(self, context: Context, goals: Goals) -> None:
        self.context, self.goals, self.facts = context, goals, context.facts
        self.torches = TorchFinder(context)
        self._revised: set[str] = set()  # once each, so that two packages cannot keep moving each other

    def choose(self) -> Choice:
        """The installed torch, if everything has a build for it. Else the one that comes nearest to that."""
        why = self.goals.new_torch
        first = (why and self._with_another_torch(why, self.goals.torch_versions)) or self._keeping()
        choices = [first]
        for version in self._asked_for_by(first):
            goal, _ = first.failures[0]
            why = Why(f"{goal.wanted.package.name} has no build for {first.build.title}.")
            versions = f"=={dotted(version)}" if len(version) > 2 else f"=={dotted(version)}.*"
            if other := self._with_another_torch(why, versions):
                choices.append(other)
                if not other.failures:
                    break
        return min(choices, key=lambda choice: len(choice.failures))

    def _with_another_torch(self, why: Why, versions: str) -> Choice | None:
        choice = self.torches.find(why, versions)
        if not choice or isinstance(choice.torch, CondaBuild):
            return choice
        if choice.folders:
            for goal in self._goals_with(self.context.auditor.installed_with(choice.folders)):
                self.find(choice, goal)
        else:  # no index has answered, so nothing can be audited
            for goal in self._goals_with(None):
                choice.record(goal, self._finder(choice).unverified(goal))
        return choice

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

    def _goals_with(self, audit: Audit | None) -> list[CompiledGoal]:
        """For another torch: it breaks some installed packages, and may suit one that was broken."""
        goals = dict(self.goals.compiled)
        now = self.context.auditor.installed_with([])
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
        uses_cxx = any(each.links == "torch" and not each.one_for_each_torch for each in package.binaries)
        is_doubtful = uses_cxx and not same_abi and not package.built_for and bool(package.source or package.module)
        return is_allowed and not is_doubtful and not audit.refusal(package.name)

    def find(self, choice: Choice, goal: CompiledGoal) -> None:
        if not choice.has(goal.wanted.package.name):
            self._add(choice, goal, self._finder(choice).find(goal))

    def improve(self, choice: Choice, goal: CompiledGoal) -> bool:
        """Add a build for one more package, if there is one."""
        found = self._finder(choice).find(goal)
        if isinstance(found, NoBuild):
            return False
        self._add(choice, goal, found)
        return True

    def _add(self, choice: Choice, goal: CompiledGoal, found: Found | NoBuild) -> None:
        """The resolver leaves compiled packages alone, so those that a new wheel needs are looked for here."""
        choice.record(goal, found)
        if not isinstance(found, Wheel) or not found.contents:
            return
        installed = self.context.installed
        compiled = {each.name for each in self.context.planner.built_for_torch()}
        for requirement in installed.requirements(found.contents):
            name = canonical(requirement.name)
            if name not in compiled and not is_compiled(name):
                continue
            planned, own_goal = choice.versions.get(name), self.goals.compiled.get(name)
            if planned and requirement.specifier.contains(planned, True):
                continue
            if planned and name not in self._revised:
                self._revised.add(name)
                choice.forget(name)
            if planned or own_goal or not installed.is_met(requirement):
                wanted = own_goal.wanted if own_goal else Wanted(self.context.planner.package(name))
                versions = ",".join(filter(None, [wanted.versions, str(requirement.specifier)]))
                why = Why(f"{found.release.title} requires {name}{requirement.specifier}.", goal.why.essential)
                self.find(choice, CompiledGoal(replace(wanted, versions=versions), why))

    def _finder(self, choice: Choice) -> ExtensionFinder:
        now = self.context.auditor.installed_with(choice.folders)
        return ExtensionFinder(self.context, choice.build, choice.version, choice.folders, now)
