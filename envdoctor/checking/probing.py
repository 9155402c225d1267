"""Carries out the plan. GPUs are probed side by side, and the routes take turns on each: exclusive mode admits one.

On a GPU our own kernels go first, then torch, then the libraries, since each is worth trying only if the last worked.
"""

import os
import threading
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ..gather import calls as gather_calls
from ..gather.collector import Collector
from ..model import steps
from ..model.facts import Facts
from ..model.machine import Gpu
from ..model.packages import Package, canonical
from ..model.report import Probe
from ..model.routes import CPU, TRIAL_BUILD, Toolchain
from ..probes.cuda import codes
from ..probes.platforms import system
from ..probes.worker import calls
from ..workers.outcome import reason_to_skip
from ..workers.threads import spawn, wait_for
from . import plan, probe_files
from .plan import Task
from .tasks import MOST_HANGS, TaskRunner, while_opening

#: Libraries in hand at once. Imports also wait on the disk, so this is a few more than the cores.
#: With no fork each has its own copy of torch, which takes gigabytes of a Windows paging file.
MOST_LIBRARIES = min(8, (os.cpu_count() or 1) + 2) if system.CAN_FORK else 2


class Probing:
    def __init__(self, collector: Collector) -> None:
        self.collector, self.session, self.options = collector, collector.session, collector.session.options
        self.runner = TaskRunner(collector)
        self._library_slots = threading.Semaphore(MOST_LIBRARIES)
        self._turns: dict[str, threading.Lock] = {}
        #: Done once our kernels and torch have been on that GPU. Gives the reason to keep the libraries off it.
        self._gpu_ready: dict[str, Future[str | None]] = {}
        self._free_inside: dict[str, int] = {}  # free memory as a context saw it
        self._files: dict[str, Package] = {}  # given to --probe

    def run(self) -> None:
        quick = self.options.depth == "quick"
        jobs: list[Future[Any]] = []
        if not quick:
            jobs.append(spawn(self._probe_host))
        for known in self.collector.gpus.nvml.result().gpus.values():  # compile while CUDA starts
            if known.sm:
                self.runner.builds.start("nvrtc", known.sm)
        gpus = [gpu for gpu in self.collector.gpus.found.result().gpus if gpu.assigned]
        if self.options.is_static(has_gpu=bool(gpus)):
            return
        for gpu in gpus:
            self._turns[gpu.label] = threading.Lock()
            self._gpu_ready[gpu.label] = spawn(self._probe_gpu, gpu)
        if not gpus:
            jobs.append(spawn(self._only_compile, "nvrtc"))
            if not quick:
                jobs.append(spawn(self._only_compile, "nvcc"))
        if not quick:
            self._probe_through_torch()
        elif not gpus:
            self._probe_host()
        wait_for([*jobs, *self._gpu_ready.values()])
        if quick and gpus and any(probe.mismatch for probe in self.session.probes):
            self._probe_host()  # the control: are the kernels themselves right?

    def _probe_host(self) -> None:
        self.runner.run(Task("host", CPU))

    def _only_compile(self, compiler: Toolchain) -> None:
        built, task = self.runner.builds.start(compiler).result(), plan.on_gpu(compiler, None)
        if not built.passed:
            task = replace(task, skip=reason_to_skip(steps.building(compiler), built))
        self.runner.run(task)

    def _probe_gpu(self, gpu: Gpu) -> str | None:
        skip = self._probe_kernels(gpu)
        if self.options.depth == "quick":
            return skip
        facts = self.collector.facts_so_far()
        torch = facts.package("torch")
        for task in plan.library_tasks(facts, torch) if torch else ():
            if task.device == gpu.device and all(probe.failed for probe in self.runner.run(task.skipped(skip))):
                return "torch cannot use this GPU"
        return skip

    def _probe_kernels(self, gpu: Gpu) -> str | None:
        """Returns the reason to try nothing more on this GPU, if there is one."""
        nvrtc, nvcc, builds = plan.on_gpu("nvrtc", gpu), plan.on_gpu("nvcc", gpu), self.runner.builds
        wants_nvcc = self.options.depth != "quick"
        if wants_nvcc:
            builds.start("nvcc", gpu.sm)
        worker = self.collector.gpus.started_worker()
        probes: list[Probe] = []
        if not nvrtc.skip:
            # This takes a good part of a second, so it is done while the kernels compile.
            label, timeout = f"open {gpu.device}", self.session.driver_timeout
            context = self.session.call(worker, label, timeout, calls.open_context, gpu.ordinal)
            if context.passed:
                self._free_inside[gpu.label] = context.value
            else:
                probes = [self.runner.probe_of(op, "nvrtc", gpu.label, while_opening(context)) for op in nvrtc.ops]
                self.session.probes.extend(probes)
        probes = probes or self.runner.run(nvrtc, worker)
        skip = _reason_to_give_up(probes)
        if wants_nvcc or not builds.start("nvrtc", gpu.sm).result().passed:
            self.runner.run(nvcc.skipped(skip), worker)
        worker.close()
        return skip

    def _probe_through_torch(self) -> None:
        self.collector.parents.torch_import.result()
        facts = self.collector.facts_so_far()
        jobs = [spawn(self._probe_library, facts, package) for package in facts.packages if package.imported_as]
        jobs += [spawn(self._probe_file, facts, path) for path in self.options.probes]
        if self.options.depth == "deep":
            jobs += [spawn(self._probe_extension, task) for task in plan.extension_tasks(facts)]
        wait_for(jobs)

    def _probe_library(self, facts: Facts, package: Package) -> None:
        tasks = plan.library_tasks(facts, package)
        if package.module == "torch":  # it is imported already, and has its turn on each GPU in _probe_gpu
            wait_for([spawn(self.runner.run, task) for task in tasks if task.device == CPU])
            return
        probed = any(not task.skip for task in tasks)
        required = package.names & set(map(canonical, self.options.require))
        with self._library_slots:
            if probed or required or package.import_name or package.binaries or package.foreign_binaries:
                self.runner.imports.load(package, with_probes=probed, has_gpu=bool(facts.visible))
            self._run_then_release(package, tasks)

    def _probe_file(self, facts: Facts, path: str) -> None:
        """Only running it tells which operations it has."""
        package = probe_files.package(path)
        with self._library_slots:
            imported = self.runner.imports.load(package, with_probes=True, has_gpu=bool(facts.visible))
            if imported.passed:
                package = probe_files.package(path, imported.value.ops)
            self._files[path] = package
            self._run_then_release(package, plan.library_tasks(facts, package))

    def _run_then_release(self, package: Package, tasks: list[Task]) -> None:
        wait_for([spawn(self._run_in_turn, task) for task in tasks])
        if all(task.skip for task in tasks) or self.options.depth != "deep":
            self.runner.imports.release(package)

    def _probe_extension(self, task: Task) -> None:
        self.runner.builds.start("extension").result()  # with no GPU too: the build is then audited
        self._run_in_turn(task)

    def _run_in_turn(self, task: Task) -> None:
        if task.skip or task.device == CPU:
            self.runner.run(task)
            return
        skip = self._gpu_ready[task.device].result()
        with self._turns[task.device]:
            self.runner.run(task.skipped(skip))

    def facts(self) -> Facts:
        """The gathered facts, with what probing added to them."""
        facts = self.collector.facts()
        gpus = [
            replace(gpu, memory_free=self._free_inside.get(gpu.label)) if gpu.memory_free is None else gpu
            for gpu in facts.gpus
        ]
        files = [self._files[path] for path in self.options.probes]
        packages = map(self.runner.imports.completed, (*facts.packages, *files))
        return replace(facts, gpus=tuple(gpus), packages=(*packages, *self._trial_build()))

    def _trial_build(self) -> list[Package]:
        if self.options.depth != "deep" or not self.collector.survey:
            return []
        built = self.runner.builds.start("extension").result()
        if not built.passed:
            return []
        audit = self.collector.read(
            steps.AUDIT_EXTENSION, gather_calls.audit_file, self.collector.survey, built.value.path
        )
        return [Package(TRIAL_BUILD, binaries=(audit.value,))] if audit.passed else []


def _reason_to_give_up(probes: list[Probe]) -> str | None:
    if sum(probe.status == "timeout" for probe in probes) >= MOST_HANGS:
        return "the GPU stopped answering"
    if all(probe.code == codes.DEVICE_UNAVAILABLE for probe in probes):
        return "the GPU refused our process"
    return None
