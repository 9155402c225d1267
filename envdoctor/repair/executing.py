"""Carries out the steps of a plan, in the rehearsal's copy and then in the real environment."""

from collections.abc import Callable

from ..model.facts import Python
from .actions import Build, CondaInstall, InstallWheels, Uninstall
from .building.builder import Built
from .installers.conda import Conda
from .installers.wheels import WheelInstaller
from .search.draft import Step
from .shell import install_options

Protect = Callable[[str], None]


class Executor:
    def __init__(self, installer: WheelInstaller, conda: Conda) -> None:
        self.installer, self.conda = installer, conda
        self.built: dict[Build, Built] = {}

    def run(self, step: Step, python: Python, protect: Protect | None = None) -> None:
        """Only the real environment has a `protect`. Raises ToolFailed or BuildFailed."""
        label = step.shown.summary if protect else f"Rehearsing: {step.shown.summary}"
        match action := step.action:
            case Uninstall(names):
                for _ in range(step.repeats):
                    self.installer.run(label, python.executable, "uninstall", *names)
            case InstallWheels():
                self.installer.run(label, python.executable, "install", *install_options(action))
            case CondaInstall():
                self.conda.install(label, action, python)
            case Build():
                assert step.builder
                if action not in self.built:
                    self.built[action] = step.builder.build(action, python)
                step.builder.install(self.built[action], python, protect or (lambda path: None), rehearsal=not protect)
