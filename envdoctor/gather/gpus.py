"""Finds the GPUs, by joining CUDA's view with NVML's. The two number them differently, so they are matched by UUID."""

import os
import queue
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

from ..model import steps
from ..model.facts import FactName
from ..model.job import Job
from ..model.machine import Driver, Gpu, GpuMemory, System
from ..probes.platforms import system as platform
from ..probes.worker import calls as probe_calls
from ..probes.worker.results import CudaDevice, CudaStart
from ..workers.outcome import Outcome
from ..workers.parents import Parents
from ..workers.threads import spawn, wait_for
from ..workers.worker import Worker
from . import calls, job
from .calls import NvmlReading


class FoundGpus(NamedTuple):
    driver: Driver
    gpus: tuple[Gpu, ...]  # in CUDA's order, and then those that it does not show
    uuids: dict[str, str]  # by device; never put in a report
    unknown: dict[str, str]


class GpuFinder:
    def __init__(self, parents: Parents, task: Job | None, system: Future[System]) -> None:
        self.parents, self.session, self.job, self.system = parents, parents.session, task, system
        self._started: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        first, timeout = parents.plain.fork(), self.session.driver_timeout
        self.libcuda = spawn(self.session.step, first, steps.LOAD_LIBCUDA, timeout, probe_calls.load_libcuda)
        self._cuda = spawn(self._start_cuda, first)
        self._monitor = parents.own()  # it keeps NVML open
        self.nvml = spawn(self._read_nvml)
        self.found = spawn(self._find)

    def started_worker(self) -> Worker:
        """A worker for our own kernels: one in which CUDA has been started already, if there is one left."""
        try:
            return self._started.get_nowait()
        except queue.Empty:
            return self.parents.plain.fork()

    def memory_now(self, device: str) -> GpuMemory | None:
        uuid = self.found.result().uuids.get(device)
        if not uuid:
            return None
        return self._monitor.call(self.session.gpu_timeout, calls.read_gpu_memory, uuid).result or GpuMemory()

    def _read_nvml(self) -> NvmlReading:
        outcome = self.session.step(self._monitor, steps.READ_NVML, self.session.driver_timeout, calls.read_nvml)
        if not outcome.passed:
            return NvmlReading(None, None, {}, {"driver.version": outcome.detail})
        self.session.count_cards(len(outcome.value.gpus))
        return outcome.value

    def _start_cuda(self, worker: Worker) -> Outcome[CudaStart]:
        if not self.libcuda.result().passed:
            return Outcome("skipped")
        outcome = self.session.step(worker, steps.START_CUDA, self.session.driver_timeout, probe_calls.start_cuda)
        if outcome.passed:
            self.session.count_cards(len(outcome.value.devices))
            self._started.put(worker)
        return outcome

    def _start_cuda_for_each_gpu(self, in_nvml: int) -> Outcome[CudaStart]:
        """Starting CUDA is slow, so each further GPU's worker does it now too, and not after the first."""
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        likely = in_nvml if listed is None else min(in_nvml, listed.count(",") + 1)
        further = job.share(likely, self.job)[1:]
        wait_for([spawn(self._start_cuda, self.parents.plain.fork()) for _ in further])
        return self._cuda.result()

    def _find(self) -> FoundGpus:
        libcuda = self.libcuda.result()
        if platform.CAN_FORK and (libcuda.passed or not self.session.options.is_static(has_gpu=False)):
            # Done here, while the driver starts, so that every later fork has the answers.
            self.parents.plain.call(self.session.disk_timeout, probe_calls.work_out_answers)
        nvml = self.nvml.result()
        driver, unknown = Driver(version=nvml.version, nvml_code=nvml.code), dict(nvml.unknown)

        def none_because(fact: FactName, reason: str) -> FoundGpus:
            return FoundGpus(driver, tuple(nvml.gpus.values()), {}, {**unknown, fact: reason})

        if not libcuda.passed:
            return none_because("driver.libcuda", libcuda.detail)
        driver = replace(driver, libcuda=libcuda.value.path, cuda=libcuda.value.cuda)
        cuda = self._start_cuda_for_each_gpu(len(nvml.gpus))
        if not cuda.passed:
            return none_because("gpus", cuda.detail)
        driver = replace(driver, init_code=cuda.value.code)
        if cuda.value.error:
            return none_because("gpus", cuda.value.error)

        devices, unmatched = cuda.value.devices, dict(nvml.gpus)
        assigned = job.share(len(devices), self.job)
        gpus = [
            self._joined(ordinal, device, unmatched.pop(device.uuid, Gpu()), ordinal in assigned)
            for ordinal, device in enumerate(devices)
        ]
        uuids = {gpu.label: device.uuid for gpu, device in zip(gpus, devices, strict=True)}
        return FoundGpus(driver, (*gpus, *unmatched.values()), uuids, unknown)

    def _joined(self, ordinal: int, cuda: CudaDevice, nvml: Gpu, assigned: bool) -> Gpu:
        return replace(
            nvml,
            device=f"cuda:{ordinal}",
            assigned=assigned,
            name=cuda.name,
            capability=cuda.capability,
            memory_total=nvml.memory_total or cuda.memory_total,
            memory_free=self.system.result().memory_available if cuda.integrated else nvml.memory_free,
            compute_mode=cuda.compute_mode,
            integrated=cuda.integrated,
            coherent=cuda.coherent,
        )
