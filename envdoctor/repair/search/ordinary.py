"""Plans what is not compiled for torch: dependencies, versions that findings call for, and a project's lists."""

import re

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ...gather import manifests
from ...model.packages import Package, canonical
from ...model.units import listing, numbers
from .. import planner as wording
from ..actions import InstallWheels, Uninstall
from ..installers.answers import NoSolution, Release, Unreachable
from ..offers import Wanted
from . import listed
from .choice import Choice
from .context import Context
from .dependencies import Resolver
from .extensions import SourceBuild, Wheel
from .goals import CompiledGoal, Goals, PlainGoal, Why
from .steps import Steps

_FOR_ONE_CUDA = re.compile(r"(nvidia-.+)-cu\d+")
#: Stands for the version of a package that is yet to be built.
_ANY_VERSION = "9999"
_LISTED = Why("The project lists them.")


class OrdinaryPackages:
    def __init__(self, context: Context, goals: Goals, choice: Choice, steps: Steps) -> None:
        self.context, self.installed, self.project = context, context.installed, context.facts.project
        self.goals, self.choice, self.steps = goals, choice, steps
        self.takes_numpy_2 = manifests.everything()["torch"].takes_numpy_2(choice.version, context.facts.system.windows)
        self.resolver = self._resolver()
        self.lists = listed.ListResolver(context, self.resolver, goals.listed)
        self.chosen: list[str] = []  # of the goals' requirements
        self.releases: list[Release] = []

    def plan(self) -> None:
        """Adds its steps. Raises Unreachable, or NoSolution if the chosen builds' own dependencies cannot be had."""
        found = [self.choice.torch, *(each for _, each in self.choice.found)]
        wheels = [each.contents for each in found if isinstance(each, Wheel) and each.contents]
        wanted = [_without_marker(each) for wheel in wheels for each in self.installed.requirements(wheel)]
        goals = self._standing()
        taken = self._all_at_once([goal for goal in goals if self._leaves_no_choice(goal)], wanted)
        for goal in goals:
            if goal not in taken and (best := self._best(goal, [*wanted, *taken.values()])):
                taken[goal] = best
        self.chosen += taken.values()
        wanted += taken.values()
        self.releases = self.lists.resolve(wanted) if self.goals.listed else self.resolver.resolve(wanted)

        reasons = [_LISTED.reason] if self.goals.listed else []
        reasons += [goal.why.reason for goal in taken]
        if wheels:
            reasons.append(f"Required by {listing([each.name for each in wheels])}.")
        self.steps.add_releases(self.releases, Why(" ".join(dict.fromkeys(reasons))), self.resolver.index)
        if self.choice.torch:
            self._remove_twins(self.releases)

    def misfits(self) -> list[CompiledGoal]:
        """Of the new packages that were asked for by name, those that turn out to be compiled for another torch."""
        pins = {each.name: each.versions for each in self.goals.listed if each.name not in self.lists.without_wheels}
        pins |= dict.fromkeys(map(wording.name_of, self.chosen), "")
        new = [each for each in self.releases if each.name in pins and each.name not in self.installed.by_name]
        new = [each for each in new if not wording.is_torchs_own(each.name)]
        if not new or not self.choice.can_be_audited:
            return []
        try:
            folder = self.context.installer.unpack(new, self.resolver.index)
        except (NoSolution, Unreachable):
            return []  # the rehearsal will audit them
        audit = self.context.auditor.audit([folder, *self.choice.folders], new_torch=bool(self.choice.folders))
        return [
            CompiledGoal(
                Wanted(Package(each.name)),
                Why(f"{each.name} is needed, and {each.version} does not fit."),
                pins[each.name],
            )
            for each in new
            if audit.has_an_error(each.name)
        ]

    def plan_unverified(self) -> None:
        """The installer will have to resolve these when the index is back."""
        goals = self._standing()
        wanted = [goal.choices[0] for goal in goals] + [each.requirement(each.versions) for each in self.goals.listed]
        if wanted:
            action = InstallWheels(tuple(wanted), dependencies=True)
            self.steps.add(f"Install {listing(wanted, 6)}", goals[0].why if goals else _LISTED, action)

    def _resolver(self) -> Resolver:
        """Whatever is compiled for torch is settled, so that the installer replaces none of it by its name."""
        settled = {build.package: _ANY_VERSION for build in self.goals.builds}
        for goal, found in self.choice.found:
            if isinstance(found, SourceBuild):
                settled[goal.wanted.package.name] = _a_version_in(goal.preferred or goal.wanted.versions)
        for package in self.context.planner.built_for_torch():
            settled[package.name] = self.installed.version(package.name) or _ANY_VERSION
        if self.choice.version:
            settled["torch"] = self.choice.version
        replaced = {*self.choice.versions, *self.steps.uninstalled()}
        limits = [] if self.takes_numpy_2 else ["numpy<2"]
        index = listed.index_of(self.project, self.installed.survey.version) if self.project else ()
        return Resolver(self.context, settled | self.choice.versions, replaced, limits, index)

    def _standing(self) -> list[PlainGoal]:
        goals = list(filter(self._still_holds, self.goals.plain))
        if self.choice.torch and not self.takes_numpy_2 and numbers(self.installed.version("numpy")) >= (2,):
            goals.append(PlainGoal(("numpy<2",), Why(f"torch {self.choice.version} does not work with NumPy 2.")))
        return goals

    def _still_holds(self, goal: PlainGoal) -> bool:
        """What an old build asked for no longer counts, once the plan replaces it."""
        name, replaced = wording.name_of(goal.choices[0]), {*self.choice.versions, *self.goals.remove}
        askers = [each.declared_by.name for each in self.context.facts.install.unmet if each.name == name]
        if goal.old_numpy_for:
            askers = [goal.old_numpy_for]
        if askers and all(each in replaced for each in askers):
            return False
        return not ("torch" in replaced and wording.is_torchs_own(name))

    def _leaves_no_choice(self, goal: PlainGoal) -> bool:
        name = wording.name_of(goal.choices[0])
        is_plain = name not in self.installed.by_name or wording.is_torchs_own(name)
        untried = goal.choices[0] not in self.context.tried.requirements
        return len(goal.choices) == 1 and is_plain and untried and not self.installed.conda_name(name)

    def _all_at_once(self, goals: list[PlainGoal], others: list[str]) -> dict[PlainGoal, str]:
        """One question to the installer is much quicker than one for each. Empty if any of them cannot be had."""
        taken = {goal: goal.choices[0] for goal in goals}
        try:
            if taken:
                self.resolver.resolve([*others, *taken.values()])
        except NoSolution:
            return {}
        return taken

    def _best(self, goal: PlainGoal, others: list[str]) -> str | None:
        """The choice that changes least, or the next guess. None if it goes to conda, or if none can be had."""
        costs: dict[str, tuple[int, int]] = {}
        refusals = []
        for requirement in goal.choices:
            name = wording.name_of(requirement)
            conda_name = self.installed.conda_name(name)
            if requirement in self.context.tried.requirements or (conda_name and costs):
                continue
            try:
                if conda_name:
                    self._leave_to_conda(conda_name, requirement, goal.why)
                    return None
                self._refuse_a_namesake(name)
                releases = self.resolver.resolve([*others, requirement], only_wheels=[name] if goal.guessed else [])
                if goal.guessed and not self._is_worth_trying(name, releases):
                    continue
            except NoSolution as refusal:
                refusals.append(f"{requirement} cannot be installed: {refusal}")
                continue
            costs[requirement] = len(self.installed.broken_by({it.name: it.version for it in releases})), len(releases)
            if goal.guessed or costs[requirement] <= (0, 1):
                break
        if refusals and not costs:
            self.context.draft.conflicts.append(f"{goal.why.reason} {refusals[0]}")
        return min(costs, key=costs.__getitem__, default=None)

    def _is_worth_trying(self, name: str, releases: list[Release]) -> bool:
        """Two guesses may lead to one release."""
        tried = self.context.tried.versions.get(name, ())
        return any(each.name == name and not each.is_prerelease and each.version not in tried for each in releases)

    def _leave_to_conda(self, name: str, requirement: str, why: Why) -> None:
        spec = f"{name}{Requirement(requirement).specifier}"
        action = self.context.beside_torch(spec, self.choice.build)
        self.context.conda.resolve(f"Looking for {spec} on conda-forge", action)
        self.chosen.append(requirement)
        self.steps.add(f"Install {spec} from conda-forge", why, action)

    def _refuse_a_namesake(self, name: str) -> None:
        if name not in self.installed.by_name or name in self.goals.remove:
            return
        if not self.installed.is_from_an_index(name):
            raise NoSolution(f"the installed {name} came from no index, where that name may be another project's")
        vouched = manifests.named(name) or self.installed.is_declared(name)
        if not vouched and not self.context.index_has_the_installed(name):
            raise NoSolution(f"the index lacks the installed {name}, so that name may be another project's there")

    def _remove_twins(self, releases: list[Release]) -> None:
        """NVIDIA's wheels for two versions of CUDA write to the same files."""
        arriving = {found[1]: found[0] for each in releases if (found := _FOR_ONE_CUDA.fullmatch(each.name))}
        present = [found for name in self.installed.by_name if (found := _FOR_ONE_CUDA.fullmatch(name))]
        if leaving := [found[0] for found in present if arriving.get(found[1], found[0]) != found[0]]:
            why = Why("They are the old torch's, and have the same files as the new one's.")
            self.steps.add(f"Uninstall {listing(leaving, 4)}", why, Uninstall(tuple(leaving)))


def _without_marker(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{canonical(requirement.name)}{extras}{requirement.specifier}"


def _a_version_in(versions: str) -> str:
    lowest = [each.version for each in SpecifierSet(versions) if each.operator in ("==", ">=", "~=")]
    return lowest[0].removesuffix(".*") if lowest else _ANY_VERSION
