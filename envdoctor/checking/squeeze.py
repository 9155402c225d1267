"""--deep on a GPU that is ours alone: runs each route with memory nearly gone, and tests the memory that is held."""

from dataclasses import replace
from typing import NamedTuple

from .. import wording
from ..model.machine import Gpu, GpuMemory
from ..model.report import Probe
from ..model.routes import HARDWARE, HardwareTest
from ..model.units import MIB, size
from ..probes.cuda import codes
from ..probes.worker import calls
from ..probes.worker.results import Batch, WrongAnswer
from ..workers.outcome import Outcome, skipped
from ..workers.worker import Worker
from .plan import Task
from .tally import Tally
from .tasks import TaskRunner, while_opening


class Level(NamedTuple):
    free: int  # bytes that the driver has left
    cache_full: bool = False  # and torch has none in its cache either


#: This much is left between runs, for moving their inputs and outputs.
RESERVE = 512 * MIB
#: A kernel is loaded, and a library's workspace made, on first use. That is tried with more and more until it works.
FIRST_USE = [Level(megabytes * MIB) for megabytes in (0, 2, 4, 8, 16, 32, 64, 128, 256, 512)]
LATER_USE = [Level(512 * MIB), Level(64 * MIB), Level(8 * MIB, True), Level(2 * MIB, True), Level(0), Level(0, True)]
MOST_RUNS_AT_A_LEVEL = 60
#: The longest between two looks for a new tenant.
SLICE_SECONDS = 0.1
#: A fall in free memory of this much, which our own process did not cause, is somebody else.
TENANT_SIZE = 128 * MIB


def _reason_not_to_squeeze(gpu: Gpu) -> str | None:
    if gpu.integrated or gpu.coherent:
        return "its memory is shared with the host"
    if gpu.display:
        return "it drives a display"
    if gpu.wddm:
        return "under WDDM, Windows would move memory to the host and not refuse it"
    if gpu.occupied is None:
        return "it is not known whether anyone else is using it"
    return "someone else is using it" if gpu.occupied else None


def _says_out_of_memory(batch: Batch) -> bool:
    return batch.code == codes.OUT_OF_MEMORY or wording.is_refusal_under_pressure(batch.error or "")


class _StopSqueezing(Exception):
    """The worker has failed, or somebody else needs the memory. Ending the worker frees all of it at once."""


class Squeezer:
    """For one GPU. `image` is a build of our kernels that works on it."""

    def __init__(self, runner: TaskRunner, gpu: Gpu, image: str | None) -> None:
        self.runner, self.session, self.gpu, self.image = runner, runner.session, gpu, image or ""
        self.reason_not_to = _reason_not_to_squeeze(gpu) or (None if image else "our own kernels did not run on it")
        self._memory_tests: list[Probe] = []
        self._expected_free = 0

    def results(self) -> list[Probe]:
        """The worst of the memory tests, and the reason if not every route was squeezed."""
        probes = sorted(self._memory_tests, key=lambda probe: not probe.failed)[:1]
        if self.reason_not_to:
            probes.append(replace(self._hardware_probe("squeeze", skipped(self.reason_not_to)), phase="squeezed"))
        return probes

    def squeeze(self, task: Task, tally: Tally, seconds: float) -> None:
        """In a new process, so that the route has loaded and cached nothing yet."""
        # With no memory, a healthy cuDNN or cuFFT may report an internal error, which reads like a fault.
        task = replace(task, ops=task.light_ops)
        if not task.ops:
            return
        if not self.reason_not_to:  # look again, while no context of ours is open
            now = self._memory()
            self.reason_not_to = _reason_not_to_squeeze(
                replace(self.gpu, memory_free=now.free, processes=now.processes)
            )
        if self.reason_not_to:
            return
        worker, opening = self.runner.open(task)
        try:
            if opening.passed:
                self._run(worker, task, tally, seconds)
            else:
                tally.add(task.ops[0], "repeated", while_opening(opening))
        except _StopSqueezing:
            pass
        finally:
            worker.close()

    def _run(self, worker: Worker, task: Task, tally: Tally, seconds: float) -> None:
        alone = self._memory()
        our_processes = min(1, alone.processes or 0)  # none are listed in some containers
        self._expected_free = alone.free or 0
        self._look_for_tenant(our_processes)
        held = self._hold(worker, task, RESERVE)
        self._expected_free -= held
        for op in task.ops:
            self._look_for_tenant(our_processes)
            for level in FIRST_USE:
                if self._starve(worker, task, tally, op, level, runs=1, seconds=0):
                    break
            self._expected_free = self._memory().free or 0  # what it has just loaded is no tenant
        share = min(SLICE_SECONDS, seconds / len(LATER_USE) / len(task.ops))
        for level in LATER_USE:
            for op in task.ops:
                self._look_for_tenant(our_processes)
                self._starve(worker, task, tally, op, level, MOST_RUNS_AT_A_LEVEL, share)
        self._look_for_tenant(our_processes)
        held = self._hold(worker, task, 0)
        label = f"verify memory on {task.device}"
        verified = self.session.call(worker, label, self.session.gpu_timeout, calls.verify_memory)
        probe = self._hardware_probe("memory_test", verified)
        self._memory_tests.append(replace(probe, detail=probe.detail or f"{size(held)} checked"))

    def _hold(self, worker: Worker, task: Task, leave: int) -> int:
        label, timeout = f"squeeze {task.device} to {size(leave)} free", self.session.gpu_timeout
        held = self.session.call(worker, label, timeout, calls.hold_memory, self.gpu.ordinal, self.image, leave)
        if not held.passed:
            self._memory_tests.append(self._hardware_probe("memory_test", held.failure))
            raise _StopSqueezing
        return held.value

    def _starve(
        self, worker: Worker, task: Task, tally: Tally, op: str, level: Level, runs: int, seconds: float
    ) -> bool:
        """Returns whether there was memory enough."""
        done = tally.runs(op, "squeezed")
        label, timeout = f"{task.route_name} {op} on {task.device}, starved", self.runner.timeout(task) + seconds
        numbers = list(range(done, done + runs))
        outcome = self.session.call(
            worker, label, timeout, calls.repeat_starved, op, numbers, seconds, level.free, level.cache_full
        )
        if outcome.passed and _says_out_of_memory(outcome.value):  # that is the right thing to do here
            tally.add(op, "squeezed", Outcome("passed", outcome.value._replace(error=None, code=None)))
            return False
        tally.add(op, "squeezed", outcome)
        if not outcome.passed or outcome.value.error:
            raise _StopSqueezing
        return True

    def _look_for_tenant(self, our_processes: int) -> None:
        # Counts and sizes are compared, not process ids, which a container hides or gives as the host's.
        now = self._memory()
        unexplained = self._expected_free - (now.free or 0)
        if now.processes is None or now.processes > our_processes or unexplained > TENANT_SIZE:
            self.reason_not_to = "someone else began to use it"
            raise _StopSqueezing

    def _memory(self) -> GpuMemory:
        return self.runner.collector.gpus.memory_now(self.gpu.label) or GpuMemory()

    def _hardware_probe(self, test: HardwareTest, outcome: Outcome[WrongAnswer | None]) -> Probe:
        return self.runner.probe_of(test, HARDWARE, self.gpu.label, outcome)
