"""Resolves the packages that a project lists, and leaves as few of its pins as it has to."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from packaging.specifiers import SpecifierSet

from ...gather.project.files import Files
from ...gather.project.lists import Listing
from ...model.project import Demand, Project
from ...model.units import numbers
from ..actions import Index
from ..installers.answers import NoSolution, Release
from ..installers.wheels import Question
from .context import Context
from .dependencies import Resolver

_QUESTIONS_AT_ONCE = 4


def index_of(project: Project, python: str) -> Index:
    """The project's own index options, which the report never holds."""
    if not any(each.origin == "own-index" for each in project.demands):
        return ()
    listing = Listing(Files(project.folder), python)
    for name in project.files:
        if not name.endswith(".py"):
            listing.read(os.path.join(project.folder, name))
    return tuple(listing.index_options)


class ListResolver:
    def __init__(self, context: Context, resolver: Resolver, demands: Sequence[Demand]) -> None:
        self.context, self.resolver = context, resolver
        self.demands = {each.name: each for each in demands}
        self.versions = {each.name: each.versions for each in demands}
        #: Why each pin was left, and why each package was.
        self.left: dict[str, str] = {}
        self.dropped: dict[str, str] = {}
        self.without_wheels: set[str] = set()

    def resolve(self, others: Sequence[str]) -> list[Release]:
        """`others` are required besides. Raises NoSolution if it is they that cannot be met."""
        try:
            return self.resolver.resolve([*others, *self._requirements()], only_wheels=[":all:"])
        except NoSolution:
            pass
        with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as threads:
            have_wheels = list(filter(None, threads.map(self._settle_for_a_wheel, list(self.versions))))
        while True:
            try:
                return self.resolver.resolve([*others, *self._requirements()], only_wheels=have_wheels)
            except NoSolution as refusal:
                if not self._give_way(str(refusal)):
                    raise

    def _requirements(self) -> list[str]:
        return [self.demands[name].requirement(versions) for name, versions in self.versions.items()]

    def _settle_for_a_wheel(self, name: str) -> str | None:
        """An old release with no wheel for this Python seldom builds. Returns the name, if it has a wheel at all."""
        pin = self.versions[name]
        lowest = max((numbers(each.version) for each in SpecifierSet(pin) if each.operator in ("==", "~=")), default=())
        same_major = [f">={'.'.join(map(str, lowest))},<{lowest[0] + 1}"] if lowest else []
        for versions in dict.fromkeys([pin, *same_major, ""]):
            if self._is_published(name + versions, only_wheels=[name]):
                if versions != pin:
                    self.versions[name], self.left[name] = versions, "it has no wheel for this Python"
                return name
        self.without_wheels.add(name)
        if not self._is_published(name + pin, only_wheels=[]):
            del self.versions[name]
            self.dropped[name] = "the index has no release of it that can be installed"
        return None

    def _is_published(self, requirement: str, only_wheels: list[str]) -> bool:
        question = Question([requirement], index=self.resolver.index, only_wheels=only_wheels, dependencies=False)
        try:
            self.context.installer.resolve(f"Looking for {requirement}", question)
        except NoSolution:
            return False
        return True

    def _give_way(self, reason: str) -> bool:
        """Loosen the first pin that the installer's refusal names, or else do without the first package."""
        words = [word.lower().replace("_", "-") for word in re.findall(r"[A-Za-z][\w-]*", reason)]
        named = [word for word in words if word in self.versions]
        pinned = [name for name in named if self.versions[name]]
        if not named:
            pinned = [name for name, versions in self.versions.items() if versions]
        for name in pinned[:1] if named else pinned:
            self.versions[name], self.left[name] = "", "it conflicts with the rest"
        if named and not pinned:
            del self.versions[named[0]]
            self.dropped[named[0]] = reason
        return bool(named or pinned)
