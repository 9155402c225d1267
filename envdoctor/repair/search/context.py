"""What every part of one search shares: the environment as it is, and the means to ask the indexes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...model.facts import Facts
from ...model.machine import Card
from ...model.packages import Torch
from ...model.units import numbers
from ..actions import CondaInstall
from ..building.builder import Builder
from ..installers.answers import NoSolution, Release, Unreachable
from ..installers.conda import Conda
from ..installers.wheels import Question, WheelInstaller
from ..planner import Planner
from ..tools import Tools
from ..torch_wheels import TorchBuild
from .auditing import Auditor
from .draft import Draft, Tried
from .installed import Installed


@dataclass(frozen=True)
class Context:
    planner: Planner
    installed: Installed
    installer: WheelInstaller
    conda: Conda
    auditor: Auditor
    builder: Callable[[Torch], Builder]
    tools: Tools
    tried: Tried
    draft: Draft

    @property
    def facts(self) -> Facts:
        return self.planner.facts

    @property
    def cards(self) -> Sequence[Card]:
        return self.planner.cards

    def could_not_reach(self, host: str) -> None:
        if host not in self.draft.unreachable:
            self.draft.unreachable.append(host)

    def index_has_the_installed(self, name: str) -> bool:
        """The evidence that a name on the index is the installed project. Raises Unreachable."""
        version = self.installed.version(name)
        if not version or not self.installed.is_from_an_index(name):
            return False
        try:
            return bool(self._wheel_for(name, f"{name}=={version}"))
        except NoSolution:
            return self.installer.has_source(name, version)

    def may_have_a_wheel(self, name: str, requirement: str) -> bool:
        """False only where the index that the package came from has answered that it has none."""
        if not self.installed.is_from_an_index(name):
            return True
        try:
            return any(not each.is_prerelease for each in self._wheel_for(name, requirement))
        except NoSolution:
            return False
        except Unreachable:
            return True

    def _wheel_for(self, name: str, requirement: str) -> list[Release]:
        question = Question([requirement], only_wheels=[name], afresh=[name], dependencies=False)
        return self.installer.resolve(f"Looking for {name}", question)

    def beside_torch(self, spec: str, build: TorchBuild) -> CondaInstall:
        """Install it with conda, and hold conda's torch where it is."""
        held = build.conda or self.installed.conda_spec("pytorch")
        return CondaInstall((spec, held) if held else (spec,), cuda=self.conda_cuda(build))

    def conda_cuda(self, build: TorchBuild) -> str | None:
        """With no driver here, conda has to be told that there is one where the job runs."""
        return f"{numbers(build.torch.cuda)[0]}.9" if build.torch.cuda and not self.facts.driver.cuda else None
