"""Finds another torch that fits the machine: on the indexes, with conda, or failing those in the tables."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from ...gather import distributions
from ...gather.project.lists import cuda_of_tag
from ...model.packages import Torch
from ...model.pins import allows_release, without_tags
from ...model.units import dotted, numbers
from ...tables import wheels
from ..actions import CondaInstall
from ..installers.answers import NoSolution, Release, Unreachable
from ..installers.wheels import Question
from ..torch_wheels import TorchBuild
from .choice import Choice
from .context import Context
from .extensions import CondaBuild, Wheel
from .goals import Why

#: How many other builds of torch are downloaded and tried.
MOST_TORCHES = 3
#: Of one version of torch on one index, such as 2.13.0 and 2.13.0+cpu.
_MOST_BUILDS = 3


class TorchFinder:
    def __init__(self, context: Context) -> None:
        self.context, self.facts, self.machine = context, context.facts, context.planner.machine
        self._downloads = 0
        self.conda_refusal: str | None = None

    def find(self, why: Why, versions: str) -> Choice | None:
        if self.context.planner.installers.from_conda("torch"):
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
        demands = self.facts.project.demands if self.facts.project else ()
        pins = [each.versions for each in demands if each.name == "torch"]
        minor = numbers(build.torch.version)[:2]
        pinned = [without_tags(pin) for pin in pins if allows_release(pin, minor)]
        limits = [versions, *pinned] if versions or pinned else [build.requirement.removeprefix("torch")]
        limits += [f"=={dotted(minor)}.*", *(f"!={each}" for each in self.context.tried.versions.get("torch", ()))]
        tag = wheels.tag(numbers(build.torch.cuda))
        for _ in range(_MOST_BUILDS):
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
            if release.version == self.context.installed.version("torch") and "+" not in release.version:
                continue  # that is the one at fault
            self._downloads += 1
            folder = self.context.installer.unpack([release], build.index)
            self.context.tools.say(f"Auditing {release.title}")
            audit = self.context.auditor.installed_with([folder])
            if audit.refusal("torch") or numbers(audit.torch.cuda)[:1] > self.machine.driver[:1]:
                shutil.rmtree(folder)
                continue
            wheel = Wheel(release, build.index, next(distributions.installed([folder])))
            return Choice(replace(build, torch=audit.torch), release.version, wheel, why, [folder])
        if host := self.context.installer.unreachable_in(build.index):
            raise Unreachable(host)
        return None

    def _from_the_tables(self, build: TorchBuild, why: Why) -> Choice:
        wheel = Wheel(Release("torch", build.requirement.removeprefix("torch")), build.index)
        return Choice(build, build.torch.version or "", wheel, why)

    def _from_conda(self, why: Why, versions: str) -> Choice | None:
        """conda's solver moves its own packages along with torch. The rehearsal audits them, and mends pip's."""
        present = numbers(self.facts.torch.version if self.facts.torch else None)
        for wanted in [versions] if versions else [f"{dotted(present[:2])}.*", f">={dotted(present[:2])}", ""]:
            action = self.machine.from_conda(wanted.removeprefix("=="))
            try:
                changes = self.context.conda.resolve("Looking for torch on conda-forge", action)
            except NoSolution as refusal:
                self.conda_refusal = str(refusal)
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
