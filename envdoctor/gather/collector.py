"""Starts the workers and reads every fact, all side by side. The slowest thing, importing torch, goes first."""

import json
import os
import sys
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ..checking import plan
from ..model import codec
from ..model.facts import Driver, Facts, Gpu, GpuMemory, Inventory, Job, Python, System, Toolkit, Torch
from ..model.units import numbers
from ..workers.session import Bench, spawn
from ..workers.supervisor import BOOT, Outcome, Worker
from . import interpreter, job
from .interpreter import Survey


class Gathering:
    """Each fact is a future, so that probing can begin as soon as what it needs is known."""

    def __init__(self, bench: Bench, python: str, task: Job | None) -> None:
        self.bench, self.python, self.job = bench, python, task
        self.unknown: dict[str, str] = {}
        self.uuids: dict[str, str] = {}  # by device; never put in a report
        self.spares: list[Worker] = []  # workers in which CUDA has been started

        #: Forks of this run our own kernels. It is the examined interpreter, unless that cannot be a worker.
        self.patient = bench.supervisor.start(python)
        self.own = bench.supervisor.start(sys.executable, "-S")
        ready = spawn(self._prepare_own)
        surveyed = bench.call(self.patient, "start Python", ".worker.survey:describe", timeout=bench.disk_timeout)
        importable = surveyed.passed and numbers(surveyed.value["version"]) >= plan.OLDEST_PYTHON
        wants_torch = importable and (bench.options.depth != "quick" or bench.options.distributed)
        self.torch_worker = self.patient.fork() if wants_torch else None
        self.torch_import: Future[Outcome] = spawn(self._import_torch)
        if not importable:
            self.patient = bench.supervisor.start(sys.executable, "-S")
            if surveyed.status == "crashed":
                surveyed = self._survey_old_python(surveyed)
        bench.record("start Python", surveyed)
        self.survey = codec.load(Survey, surveyed.value) if surveyed.passed else None

        self._first = self.patient.fork()
        self.libcuda = spawn(bench.step, self._first, "load libcuda", ".cuda.driver:load", timeout=bench.gpu_timeout)
        self._cuda = spawn(lambda: self._start_cuda(self._first) if self.libcuda.result().passed else None)
        ready.result()
        self.monitor = self.own.fork()
        self.nvml = spawn(self._read_nvml)
        self.nvrtc = spawn(self._find_nvrtc)
        self.inventory = spawn(self._read_inventory)
        self.toolkit = spawn(self._read_toolkit)
        self.system = spawn(self._read_system)
        self.gpus = spawn(self._read_gpus)
        self.torch = spawn(self._read_torch)

    def _prepare_own(self) -> None:
        # The doctor's own site folders are already known, so its worker skips `site`.
        path = [os.path.dirname(os.path.dirname(os.path.dirname(__file__))), *sys.path]
        self.bench.call(
            self.own, "start", ".worker.serve:preload", ["envdoctor.model.units"], path, timeout=self.bench.disk_timeout
        )

    def ask(self, name: str, function: str, *args: object) -> Outcome:
        """Call a function of gather/ in a worker of its own."""
        return self.bench.step(self.own.fork(), name, f"envdoctor.gather.{function}", *args)

    def _value(self, fact: str, outcome: Outcome, fallback: Any) -> Any:
        if not outcome.passed:
            self.unknown[fact] = outcome.detail
        return outcome.value if outcome.passed else fallback

    def _survey_old_python(self, failure: Outcome) -> Outcome:
        command = [self.python, os.path.join(os.path.dirname(BOOT), "worker", "survey.py")]
        outcome = self.patient.fork().call(".worker.tools:run", command, timeout=self.bench.disk_timeout)
        try:
            return Outcome("passed", json.loads(outcome.value.splitlines()[-1])) if outcome.passed else failure
        except (ValueError, IndexError):
            return failure

    def _import_torch(self) -> Outcome:
        if not self.torch_worker:
            return Outcome("skipped", detail="torch was not imported")
        return self.bench.step(self.torch_worker, "import torch", ".libraries.torch.build:load")

    def _read_torch(self) -> Torch | None:
        """Its files say most. Importing it adds the rest."""
        built = self.inventory.result().torch
        imported = self.torch_import.result()
        if not imported.passed or not self.torch_worker:
            if built and built.cuda:
                self.unknown["torch.cudnn"] = self.unknown["torch.nccl"] = "torch was not imported"
            return built
        described = self.bench.step(self.torch_worker.fork(), "describe torch", ".libraries.torch.build:describe")
        answer = self._value("torch", described, {"facts": {}, "unknown": {}})
        self.unknown.update(answer["unknown"])
        live = codec.load(Torch, answer["facts"])
        return replace(built or live, **{name: getattr(live, name) for name in answer["facts"]})

    def _read_inventory(self) -> Inventory:
        if not self.survey:
            return Inventory()
        outcome = self.ask("scan packages", "packages:read", self.survey, self.bench.options.require)
        return codec.load(Inventory, self._value("packages", outcome, {}))

    def _find_nvrtc(self) -> tuple[str, ...]:
        path, prefix = (self.survey.path, self.survey.prefix) if self.survey else ((), sys.prefix)
        outcome = self.ask("find NVRTC", "toolkit:find_nvrtc", path, prefix, sys.path)
        return tuple(self._value("toolkit.nvrtc", outcome, ()))

    def _read_toolkit(self) -> Toolkit:
        outcome = self.ask("find toolkits", "toolkit:read", self.survey.prefix if self.survey else sys.prefix)
        return codec.load(Toolkit, self._value("toolkit", outcome, {}))

    def _read_system(self) -> System:
        system, unknown = self._value("system", self.ask("read the system", "system:read"), ({}, {}))
        self.unknown.update(unknown)
        return codec.load(System, system)

    def _read_nvml(self) -> tuple[Driver, dict[str, Gpu]]:
        outcome = self.bench.step(
            self.monitor, "read NVML", "envdoctor.gather.nvml:read", timeout=self.bench.gpu_timeout
        )
        answer = self._value("driver.version", outcome, {"code": None, "version": None, "gpus": {}, "unknown": {}})
        self.unknown.update(answer["unknown"])
        gpus = {uuid: codec.load(Gpu, gpu) for uuid, gpu in answer["gpus"].items()}
        return Driver(version=answer["version"], nvml_code=answer["code"]), gpus

    def _start_cuda(self, worker: Worker) -> Outcome:
        outcome = self.bench.step(worker, "start CUDA", ".cuda.driver:devices", timeout=self.bench.gpu_timeout)
        if outcome.passed:
            self.spares.append(worker)
        return outcome

    def _read_gpus(self) -> tuple[Driver, tuple[Gpu, ...]]:
        """Join CUDA's view with NVML's. The two number GPUs differently, so they are matched by UUID."""
        loaded = self.libcuda.result()
        if loaded.passed or not plan.is_static(self.bench.options, []):
            self.bench.call(self.patient, "work out answers", ".worker.runner:warm", timeout=self.bench.disk_timeout)
        driver, unmatched = self.nvml.result()
        unmatched = dict(unmatched)
        driver = replace(driver, **self._value("driver.libcuda", loaded, {}))
        if not loaded.passed:
            return driver, tuple(unmatched.values())
        # Starting CUDA is slow, so each further GPU's worker does it now too, and not after the first.
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        likely = len(unmatched) if listed is None else min(len(unmatched), listed.count(",") + 1)
        others = [spawn(self._start_cuda, self.patient.fork()) for _ in plan.share(likely, self.job)[1:]]
        answer = self._value("gpus", self._cuda.result() or loaded, {"code": None, "error": None, "gpus": []})
        for other in others:
            other.result()
        if answer["error"]:
            self.unknown["gpus"] = answer["error"]
        mine, gpus = plan.share(len(answer["gpus"]), self.job), []
        for ordinal, seen in enumerate(answer["gpus"]):
            self.uuids[seen["device"]] = seen.pop("uuid")
            known = unmatched.pop(self.uuids[seen["device"]], Gpu())
            gpu = replace(
                known, **{**seen, "memory_total": known.memory_total or seen["memory_total"]}, assigned=ordinal in mine
            )
            gpus.append(replace(gpu, memory_free=self.system.result().memory_available) if gpu.integrated else gpu)
        return replace(driver, init_code=answer["code"]), (*gpus, *unmatched.values())

    def memory_now(self, device: str) -> GpuMemory | None:
        if device not in self.uuids:
            return None
        outcome = self.monitor.call("envdoctor.gather.nvml:memory", self.uuids[device], timeout=self.bench.gpu_timeout)
        return codec.load(GpuMemory, outcome.value) if outcome.passed else GpuMemory()

    def facts(self, described: bool = True) -> Facts:
        """Unless `described`, does not wait for what torch says of itself."""
        driver, gpus = self.gpus.result()
        torch = (None if described else self.inventory.result().torch) or self.torch.result()
        return Facts(
            python=interpreter.describe(self.survey) if self.survey else Python(self.python),
            system=self.system.result(),
            driver=driver,
            gpus=gpus,
            toolkit=replace(self.toolkit.result(), nvrtc=self.nvrtc.result()),
            torch=torch,
            packages=self.inventory.result().packages,
            job=self.job,
            environment=job.shown_variables(os.environ),
            unknown=dict(sorted(self.unknown.items())),
        )
