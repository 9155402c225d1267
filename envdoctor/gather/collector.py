"""Reads every fact, all side by side. Each is a future, so that probing can begin as soon as what it needs is known."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import ParamSpec, TypeVar

from ..model import steps
from ..model.facts import FactName, Facts, Python
from ..model.install import InstallState
from ..model.job import Job
from ..model.machine import System
from ..model.packages import Inventory, Torch
from ..model.project import Project
from ..model.steps import StepName
from ..model.toolkit import Toolkit
from ..model.whereabouts import Lost, Sighting
from ..probes.worker import calls as probe_calls
from ..workers.outcome import Outcome
from ..workers.parents import Parents
from ..workers.threads import spawn
from . import calls, interpreter, job
from .gpus import GpuFinder

T = TypeVar("T")
P = ParamSpec("P")


class Collector:
    def __init__(self, parents: Parents, task: Job | None) -> None:
        self.parents, self.session, self.job = parents, parents.session, task
        self.survey = parents.survey
        self._prefix = self.survey.prefix if self.survey else sys.prefix
        self._unknown: dict[str, str] = {}
        self.project = spawn(self._read_project)
        self.install = spawn(self._read_install)  # the longest, so the first
        self.inventory = spawn(self._read_inventory)
        self.system = spawn(self._read_system)
        self.gpus = GpuFinder(parents, task, self.system)
        self.nvrtc = spawn(self._find_nvrtc)
        self.toolkit = spawn(self._read_toolkit)
        self.torch = spawn(self._read_torch)

    def read(self, name: StepName, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Outcome[T]:
        """Call a function of gather/calls.py, in a worker of its own."""
        worker = self.parents.own()
        outcome = self.session.step(worker, name, self.session.disk_timeout, function, *args, **kwargs)
        worker.dismiss()
        return outcome

    def look_for(self, lost: Lost) -> Sighting | None:
        if not self.survey:
            return None
        return self.read(steps.LOOK_FOR_THE_MISSING, calls.find_whereabouts, self.survey, lost, os.getcwd()).result

    def _known(self, fact: FactName, outcome: Outcome[T]) -> T | None:
        if not outcome.passed:
            self._unknown[fact] = outcome.detail
        return outcome.result

    def _read_project(self) -> Project | None:
        path = self.session.options.project
        if not path or not self.survey:
            return None
        return self._known(
            "project", self.read(steps.READ_PROJECT, calls.read_project, self.survey, os.path.abspath(path))
        )

    def _read_inventory(self) -> Inventory:
        if not self.survey:
            return Inventory()
        project = self.project.result()
        built = project.built_in_place if project else []
        wanted, widely = list(self.session.options.require), self.session.options.import_users_of_torch
        if widely and project:
            wanted += [each.name for each in project.demands if each.is_installed_and_certain]
        outcome = self.read(steps.SCAN_PACKAGES, calls.scan_packages, self.survey, wanted, built, widely)
        return self._known("packages", outcome) or Inventory()

    def _read_install(self) -> InstallState:
        if not self.survey:
            return InstallState()
        outcome = self.read(steps.INSPECT_INSTALL, calls.inspect_install, self.survey, self.session.options.require)
        return self._known("install", outcome) or InstallState()

    def _find_nvrtc(self) -> tuple[str, ...]:
        path = self.survey.path if self.survey else []
        outcome = self.read(steps.FIND_NVRTC, calls.find_nvrtc, path, self._prefix, sys.path)
        return tuple(self._known("toolkit.nvrtc", outcome) or ())

    def _read_toolkit(self) -> Toolkit:
        return self._known("toolkit", self.read(steps.FIND_TOOLKITS, calls.find_toolkits, self._prefix)) or Toolkit()

    def _read_system(self) -> System:
        reading = self._known("system", self.read(steps.READ_SYSTEM, calls.read_system))
        if not reading:
            return System()
        self._unknown.update(reading.unknown)
        self.session.count_cards(reading.system.nvidia_cards or 0)
        return reading.system

    def _read_torch(self) -> Torch | None:
        """Its files say most. Importing it adds the rest."""
        from_files = self.inventory.result().torch
        if not self.parents.torch_import.result().passed:
            if from_files and from_files.cuda:
                self._unknown["torch.cudnn"] = self._unknown["torch.nccl"] = "torch was not imported"
            return from_files
        worker = self.parents.with_torch()
        outcome = self.session.step(worker, steps.DESCRIBE_TORCH, self.session.disk_timeout, probe_calls.describe_torch)
        worker.close()
        live, torch = self._known("torch", outcome), from_files or Torch()
        if not live:
            return torch
        self._unknown.update(live.unknown)
        return replace(
            torch,
            version=live.version,
            cuda=live.cuda,
            archs=torch.archs if live.archs is None else tuple(live.archs),
            cxx11_abi=torch.cxx11_abi if live.cxx11_abi is None else live.cxx11_abi,
            cudnn=live.cudnn,
            nccl=live.nccl,
            numpy_bridge=live.numpy_bridge,
        )

    def is_done(self) -> bool:
        return all(each.done() for each in (self.inventory, self.install, self.toolkit, self.torch, self.gpus.found))

    def facts_so_far(self) -> Facts:
        """Enough to plan with. Waits for what torch says of itself only if its files were not found."""
        return self._facts(self.inventory.result().torch or self.torch.result())

    def facts(self) -> Facts:
        return self._facts(self.torch.result())

    def _facts(self, torch: Torch | None) -> Facts:
        found = self.gpus.found.result()
        return Facts(
            python=interpreter.describe(self.survey) if self.survey else Python(self.parents.python),
            system=self.system.result(),
            driver=found.driver,
            gpus=found.gpus,
            toolkit=replace(self.toolkit.result(), nvrtc=self.nvrtc.result()),
            torch=torch,
            packages=self.inventory.result().packages,
            install=self.install.result(),
            project=self.project.result(),
            job=self.job,
            environment=job.shown_variables(os.environ),
            unknown=dict(sorted({**self._unknown, **found.unknown}.items())),
        )
