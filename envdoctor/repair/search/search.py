"""From a check's findings to one verified plan."""

import re
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ...gather import manifests
from ...model.facts import canonical
from ...model.manifest import reached
from ...model.plan import PlanStep
from ...model.report import Finding
from ...model.units import listing, numbers
from .. import planner as wording
from .. import torch_wheels
from ..actions import CondaInstall, InstallWheels, Uninstall
from ..installers.answers import NoSolution, Release, Unreachable
from ..installers.wheels import Question
from ..shell import Installers
from . import conflicts, listed
from .choosing import Choice, Chooser
from .context import Context
from .dependencies import Resolver
from .extensions import CondaBuild, SourceBuild, Wheel
from .goals import PlainGoal, Sorter, Why
from .steps import Steps

_FOR_ONE_CUDA = re.compile(r"(nvidia-.+)-cu\d+")
#: Stands for the version of a package that is yet to be built.
_ANY_VERSION = "9999"


class Search:
    def __init__(self, context: Context, findings: list[Finding], installers: Installers) -> None:
        self.context, self.installed, self.draft = context, context.installed, context.draft
        self.goals = Sorter(context.planner, self.installed, context.tried).sort(findings)
        self.steps = Steps(context, installers)
        self.versions: dict[str, str] = {}  # that the plan installs

    def run(self) -> None:
        """Fills in the context's draft."""
        self.draft.by_hand += self.goals.by_hand
        chooser = Chooser(self.context, self.goals)
        choice = chooser.choose()
        self.draft.conflicts += conflicts.of_choice(self.context, self.goals, choice, chooser.refusal)
        self._torch_and_extensions(choice)
        self._put_back(choice)
        self._builds(choice)
        pins_left = self._everything_else(choice)
        self._from_conda(choice)
        self.draft.steps += self.steps.in_order()
        self.draft.pins_left += conflicts.pins_left(self.context, self.versions, pins_left)
        for host in self.context.installer.unreachable:
            self.context.could_not_reach(host)

    def _torch_and_extensions(self, choice: Choice) -> None:
        if isinstance(choice.torch, Wheel) and choice.why:
            self.steps.add_wheel(choice.torch, choice.why, f", for {choice.build.platform}")
        elif isinstance(choice.torch, CondaBuild) and choice.why:
            summary = f"Install {choice.build.title} from conda-forge, with what conda has built for it"
            self.steps.add(summary, choice.why, choice.torch.action)
        if choice.torch:
            self.versions["torch"] = choice.version
        for goal, found in choice.found:
            self.steps.add_found(goal, found)
            if not isinstance(found, SourceBuild) and numbers(found.release.version):
                self.versions[found.release.name] = found.release.version

    def _put_back(self, choice: Choice) -> None:
        """Removals, and releases that have to be installed again."""
        for name, why in self.goals.remove.items():
            self.steps.add(f"Uninstall {name}", why, Uninstall((name,)))
        if self.goals.torch_again and not choice.torch:
            self._verified("Install torch again", self.goals.torch_again, self.context.planner.torch_again())
        from_conda = [need for need in self.goals.again if need.conda]
        if from_conda:
            action = replace(wording.conda_again(from_conda), cuda=self.context.conda_cuda(choice.build))
            self._verified(f"Install {listing(list(action.again))} again", self.goals.again[from_conda[0]], action)
        for need, why in self.goals.again.items():
            if not need.conda:
                self._verified(f"Install {need.package} {need.version} again", why, wording.wheel_again(need))

    def _verified(self, summary: str, why: Why, action: InstallWheels | CondaInstall) -> None:
        label = "Asking whether it is published"
        try:
            if isinstance(action, CondaInstall):
                self.context.conda.resolve(label, action)
            else:
                names = [wording.name_of(each) for each in action.requirements]
                question = Question(action.requirements, index=action.index, afresh=names, dependencies=False)
                self.context.installer.resolve(label, question)
        except Unreachable as host:
            self.context.could_not_reach(str(host))
        except NoSolution as refusal:
            self.draft.conflicts.append(f"{why.reason} It cannot be mended from the index: {refusal}")
            return
        self.steps.add(summary, why, action)

    def _builds(self, choice: Choice) -> None:
        """Of the project's own folders and repositories."""
        builder = self.context.builder(choice.build.torch)
        done = {goal.wanted.package.name for goal, _ in choice.found}
        for build, why in self.goals.builds.items():
            if build.package in done:
                continue
            assessment = builder.assess(build)
            if assessment.unreachable:
                self.context.could_not_reach(assessment.unreachable)
            if assessment.obstacle:
                self.draft.by_hand.append(PlanStep(why.reason, "", assessment.obstacle, automatic=False))
            else:
                self.steps.add_build(SourceBuild(build, builder, assessment), why)

    def _from_conda(self, choice: Choice) -> None:
        for spec, why in self.goals.from_conda.items():
            action = CondaInstall(
                (spec, *self.context.conda_torch(choice.build)), cuda=self.context.conda_cuda(choice.build)
            )
            self._verified(f"Install {spec} from conda-forge", why, action)

    def _resolver(self, choice: Choice) -> Resolver:
        staying = {each.name: each.version for each in self.context.planner.built_for_torch() if each.version}
        built = {goal.wanted.package.name: goal for goal, found in choice.found if isinstance(found, SourceBuild)}
        settled = {name: version for name, version in staying.items() if name in self.installed.by_name}
        for name in [*built, *(build.package for build in self.goals.builds)]:
            settled.setdefault(
                name, _a_version_in(built[name].preferred or built[name].wanted.versions if name in built else "")
            )
        if choice.version:
            settled["torch"] = choice.version
        uninstalled = {
            name for step in self.steps.in_order() if isinstance(step.action, Uninstall) for name in step.action.names
        }
        limits = ["numpy<2"] if choice.version and not _takes_numpy_2(choice) else []
        return Resolver(self.context, {**settled, **self.versions}, {*self.versions, *uninstalled}, limits)

    def _everything_else(self, choice: Choice) -> dict[str, str]:
        """Returns why each of the project's pins was left."""
        resolver, project = self._resolver(choice), self.context.facts.project
        if project:
            resolver.index = listed.index_of(project, self.installed.survey.version)
        wheels = [each for each in (choice.torch, *(found for _, found in choice.found)) if isinstance(each, Wheel)]
        needed = [each for wheel in wheels if wheel.contents for each in self.installed.requirements(wheel.contents)]
        wanted = [_without_marker(each) for each in needed]
        whys = [Why(f"Required by {listing([each.release.name for each in wheels])}.")] if wheels else []
        if choice.torch and not _takes_numpy_2(choice) and numbers(self.installed.version("numpy")) >= (2,):
            self.goals.plain.append(PlainGoal(("numpy<2",), Why(f"torch {choice.version} does not work with NumPy 2.")))
        lists = listed.ListResolver(self.context, resolver, self.goals.listed)
        chosen: list[str] = []
        try:
            for goal in self.goals.plain:
                if self._still_holds(goal, choice) and (best := self._best(goal, resolver, wanted + chosen, needed)):
                    chosen.append(best)
                    whys.insert(0, goal.why)
            if self.goals.listed:
                whys.insert(
                    0, Why("The project lists them.", any(each.necessity == "certain" for each in self.goals.listed))
                )
                releases = lists.resolve(wanted + chosen)
            else:
                releases = resolver.resolve(wanted + chosen)
        except Unreachable as host:
            self.context.could_not_reach(str(host))
            self._unverified(choice, resolver)
            return {}
        except NoSolution as refusal:
            self.draft.conflicts.append(f"What the new packages depend on cannot be installed: {refusal}")
            return {}
        self.context.tried.requirements.update(chosen)
        self._add_releases(releases, whys, needed, resolver)
        self.draft.conflicts += [f"The project lists {name}, but {reason}." for name, reason in lists.dropped.items()]
        return lists.left

    def _add_releases(
        self, releases: list[Release], whys: list[Why], needed: list[Requirement], resolver: Resolver
    ) -> None:
        self.versions.update({each.name: each.version for each in releases})
        self.draft.conflicts += conflicts.broken_requirements(self.context, self.versions)
        why = Why(" ".join(dict.fromkeys(each.reason for each in whys)), any(each.essential for each in whys))
        project = self.context.facts.project
        self.steps.add_releases(releases, why, resolver.index, listing(list(project.files)) if project else "")
        # NVIDIA's wheels for two versions of CUDA write to the same files.
        arriving = {found[1]: found[0] for each in releases if (found := _FOR_ONE_CUDA.fullmatch(each.name))}
        twins = [found for name in self.installed.by_name if (found := _FOR_ONE_CUDA.fullmatch(name))]
        leaving = [found[0] for found in twins if arriving.get(found[1], found[0]) != found[0]]
        if leaving and "torch" in self.versions:
            reason = Why("They are the old torch's, and have the same files as the new one's.")
            self.steps.add(f"Uninstall {listing(leaving, 4)}", reason, Uninstall(tuple(leaving)))

    def _unverified(self, choice: Choice, resolver: Resolver) -> None:
        """The installer will have to resolve these when the index is back."""
        goals = [goal for goal in self.goals.plain if self._still_holds(goal, choice)]
        wanted = [goal.choices[0] for goal in goals] + [each.requirement(each.versions) for each in self.goals.listed]
        if wanted:
            why = goals[0].why if goals else Why("The project lists them.")
            self.steps.add(f"Install {listing(wanted, 6)}", why, InstallWheels(tuple(wanted), dependencies=True))

    def _still_holds(self, goal: PlainGoal, choice: Choice) -> bool:
        """A new build meets the needs of the old one in its own way."""
        if goal.old_numpy_for == "torch":
            return not (choice.torch and _takes_numpy_2(choice))
        if goal.old_numpy_for:
            return goal.old_numpy_for not in self.versions
        name = wording.name_of(goal.choices[0])
        askers = [each.declared_by.name for each in self.context.facts.install.unmet if each.name == name]
        if askers and all(each in self.versions for each in askers):
            return False
        return not (choice.torch and wording.is_torchs_own(name))

    def _best(self, goal: PlainGoal, resolver: Resolver, others: list[str], needed: list[Requirement]) -> str | None:
        """The choice that changes least. A guess is taken in its turn. None if it goes to conda, or none can be had."""
        outcomes: list[tuple[int, int, int, str]] = []
        refusals = []
        untried = [each for each in goal.choices if each not in self.context.tried.requirements]
        for requirement in untried:
            name = wording.name_of(requirement)
            try:
                if conda_name := self.installed.conda_name(name):
                    if not outcomes:
                        self._ask_conda(conda_name + str(Requirement(requirement).specifier), requirement, goal.why)
                        return None
                    continue
                self._refuse_a_namesake(name, goal)
                releases = resolver.resolve([*others, requirement], only_wheels=[name] if goal.guessed else [])
            except NoSolution as refusal:
                refusals.append(str(refusal))
                continue
            breaks = self.installed.broken_by({each.name: each.version for each in releases})
            outcomes.append((len(breaks), len(releases), len(outcomes), requirement))
            if goal.guessed or (not breaks and len(releases) <= 1):
                break
        if not outcomes and refusals:
            self.draft.conflicts.append(f"{goal.why.reason} {untried[0]} cannot be installed: {refusals[0]}")
        return min(outcomes)[-1] if outcomes else None

    def _ask_conda(self, spec: str, requirement: str, why: Why) -> None:
        held = self.context.conda_torch(torch_wheels.installed(self.context.facts))
        if "torch" not in self.versions:
            self.context.conda.resolve(
                f"Looking for {spec} on conda-forge",
                CondaInstall((spec, *held), cuda=self.context.conda_cuda(torch_wheels.installed(self.context.facts))),
            )
        self.context.tried.requirements.add(requirement)
        self.goals.from_conda[spec] = why

    def _refuse_a_namesake(self, name: str, goal: PlainGoal) -> None:
        if name not in self.installed.by_name or name in self.goals.remove:
            return
        if not self.installed.is_from_an_index(name):
            raise NoSolution(f"the installed {name} did not come from an index, where that name may be another project")
        vouched = manifests.named(name) or self.installed.is_declared(name) or name == "numpy"
        if not vouched and not self.context.index_has_the_installed(name):
            raise NoSolution(f"the index lacks the installed {name}, so that name may be another project there")


def _takes_numpy_2(choice: Choice) -> bool:
    return reached(choice.version, manifests.everything()["torch"].numpy_2_since)


def _without_marker(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{canonical(requirement.name)}{extras}{requirement.specifier}"


def _a_version_in(versions: str) -> str:
    lowest = [each.version for each in SpecifierSet(versions) if each.operator in ("==", ">=", "~=")]
    return lowest[0].removesuffix(".*") if lowest else _ANY_VERSION
