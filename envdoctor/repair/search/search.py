"""From a check's findings to one verified plan."""

from dataclasses import replace

from ...model.plan import PlanStep
from ...model.report import Finding
from ...model.units import listing
from .. import planner as wording
from ..actions import CondaInstall, InstallWheels, Uninstall
from ..installers.answers import NoSolution, Unreachable
from ..installers.wheels import Question
from ..shell import Installers
from . import conflicts
from .choice import Choice
from .choosing import Chooser
from .context import Context
from .extensions import CondaBuild, SourceBuild, Wheel
from .goals import Sorter, Why
from .ordinary import OrdinaryPackages
from .steps import Steps


class Search:
    def __init__(self, context: Context, findings: list[Finding], installers: Installers) -> None:
        self.context, self.installed, self.draft = context, context.installed, context.draft
        self.goals = Sorter(context, context.tried).sort(findings)
        self.steps = Steps(context, installers)

    def run(self) -> None:
        """Fills in the context's draft."""
        chooser = Chooser(self.context, self.goals)
        choice = chooser.choose()
        ordinary = self._draft(choice)
        # With no better build, a misfit stays. It may work without its compiled part, as a rehearsal will show.
        if improved := [goal for goal in ordinary.misfits() if chooser.improve(choice, goal)]:
            for goal in improved:
                self.goals.treat_as_compiled(goal)
            ordinary = self._draft(choice)
        self.draft.conflicts[:0] = conflicts.of_choice(self.context, self.goals, choice, chooser.torches.conda_refusal)
        self.draft.steps = self.steps.in_order()
        self.context.tried.requirements.update(ordinary.chosen)
        for release in ordinary.releases:
            self.context.tried.versions.setdefault(release.name, set()).add(release.version)
        for host in self.context.installer.unreachable:
            self.context.could_not_reach(host)

    def _draft(self, choice: Choice) -> OrdinaryPackages:
        """Starts afresh each time."""
        self.steps.clear()
        self.draft.by_hand, self.draft.conflicts, self.draft.pins_left = list(self.goals.by_hand), [], []
        self._torch_and_extensions(choice)
        self._put_back(choice)
        self._builds(choice)
        ordinary = OrdinaryPackages(self.context, self.goals, choice, self.steps)
        self._ordinary_packages(ordinary, choice)
        return ordinary

    def _torch_and_extensions(self, choice: Choice) -> None:
        if isinstance(choice.torch, Wheel) and choice.why:
            self.steps.add_wheel(choice.torch, choice.why, f", for {choice.build.platform}")
        elif isinstance(choice.torch, CondaBuild) and choice.why:
            summary = f"Install {choice.build.title} from conda-forge, with what conda has built for it"
            self.steps.add(summary, choice.why, choice.torch.action)
        for goal, found in choice.found:
            self.steps.add_found(goal, found)

    def _put_back(self, choice: Choice) -> None:
        """Removals, releases that have to be installed again, and conda's own packages."""
        replaced = {*self.steps.uninstalled(), *self.goals.remove, *choice.versions}
        for name, why in self.goals.remove.items():
            if name not in self.steps.uninstalled():
                self.steps.add(f"Uninstall {name}", why, Uninstall((name,)))
        if self.goals.torch_again and not choice.torch:
            self._verified("Install torch again", self.goals.torch_again, self.context.planner.torch_again())
        from_conda = [need for need in self.goals.again if need.conda]
        if from_conda:
            action = replace(wording.conda_again(from_conda), cuda=self.context.conda_cuda(choice.build))
            self._verified(f"Install {listing(list(action.again))} again", self.goals.again[from_conda[0]], action)
        for spec, why in self.goals.from_conda.items():
            self._verified(f"Install {spec} from conda-forge", why, self.context.beside_torch(spec, choice.build))
        for need, why in self.goals.again.items():
            if not need.conda and need.package not in replaced:
                self._verified(f"Install {need.package} {need.version} again", why, wording.wheel_again(need))

    def _verified(self, summary: str, why: Why, action: InstallWheels | CondaInstall) -> None:
        label = f"Verifying: {summary}"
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
                self.draft.by_hand.append(
                    PlanStep(
                        f"{build.package} cannot be built here yet.", why.reason, assessment.obstacle, automatic=False
                    )
                )
            else:
                self.steps.add_build(SourceBuild(build, builder, assessment), why)

    def _ordinary_packages(self, ordinary: OrdinaryPackages, choice: Choice) -> None:
        try:
            ordinary.plan()
        except Unreachable as host:
            self.context.could_not_reach(str(host))
            ordinary.plan_unverified()
        except NoSolution as refusal:
            self.draft.conflicts.append(f"What the new packages depend on cannot be installed: {refusal}")
            self.steps.clear()  # without that, they would leave things worse
            return
        versions = choice.versions | {each.name: each.version for each in ordinary.releases}
        self.draft.conflicts += conflicts.broken_requirements(self.context, versions)
        self.draft.conflicts += [
            f"The project lists {name}, but {why}." for name, why in ordinary.lists.dropped.items()
        ]
        self.draft.pins_left += conflicts.pins_left(self.context, versions, ordinary.lists.left)
