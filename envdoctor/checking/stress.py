"""The timed part of --deep: repeats, repeats under memory pressure, the memory test, and copies between GPUs."""

import itertools
import time
from dataclasses import replace

from ..model.facts import Gpu, GpuMemory
from ..model.report import Phase, Probe
from ..model.units import MIB, size
from ..probes.catalog import LIBRARIES
from ..wording import is_out_of_memory
from ..workers.session import spawn
from ..workers.supervisor import Outcome, Worker
from .plan import Visit
from .probing import Probing

MOST_RUNS = 400
#: Free memory is squeezed to each of these in turn.
LEVELS = (512 * MIB, 64 * MIB, 8 * MIB, 0)
#: The longest that memory is held for one route, and the longest between two looks for a new tenant.
BURST_SECONDS, SLICE_SECONDS = 3.0, 0.1
#: A fall in free memory of this much, which our own process did not cause, is somebody else.
TENANT_SIZE = 128 * MIB


def reason_not_to_squeeze(gpu: Gpu) -> str | None:
    if gpu.integrated or gpu.coherent:
        return "its memory is shared with the host"
    if gpu.display:
        return "it drives a display"
    if gpu.occupied is None:
        return "it is not known whether anyone else is using it"
    return "someone else is using it" if gpu.occupied else None


def run(probing: Probing) -> None:
    """Stress whatever passed once. What has already failed needs no more proof."""
    bench = probing.bench
    if bench.options.depth != "deep" or bench.supervisor.cancelled:
        return
    passed = {(probe.route, probe.device, probe.op) for probe in bench.probes if probe.status == "passed"}
    lanes: dict[str, list[Visit]] = {}
    for visit in probing.visits:
        if ops := tuple(op for op in visit.ops if (visit.route, visit.device, op) in passed):
            lanes.setdefault(visit.device, []).append(visit._replace(ops=ops))
    if bench.progress:
        bench.progress.stressing(bench.options.duration)
    gpus = {gpu.device: gpu for gpu in probing.gathering.gpus.result()[1] if gpu.device in lanes}
    for lane in [spawn(_Lane(probing, gpus.get(device), visits).run) for device, visits in lanes.items()]:
        lane.result()
    _copy_between(probing, [visits[0] for device, visits in sorted(lanes.items()) if device != "cpu"])


def _copy_between(probing: Probing, gpus: list[Visit]) -> None:
    worker, hung = None, False
    for source, target in itertools.permutations(gpus, 2):
        worker = worker or probing.gathering.patient.fork()
        label = f"copy {source.device} to {target.device}"
        if hung:
            outcome = Outcome("skipped", detail="an earlier copy hung")
        else:
            outcome = probing.bench.call(worker, label, ".stress.peers:copy", source.ordinal, target.ordinal)
        probe = probing.probe_of("peer_copy", "driver", source.device, outcome)
        probing.bench.probes.append(replace(probe, peer=target.device))
        if not outcome.passed and not hung:
            worker.close()
            worker, hung = None, outcome.status == "timeout"


class _Lane:
    """Stresses the routes of one device, one after another."""

    def __init__(self, probing: Probing, gpu: Gpu | None, visits: list[Visit]) -> None:
        self.probing, self.bench, self.gpu, self.visits = probing, probing.bench, gpu, visits
        self.device = visits[0].device
        self.tallies: dict[tuple[str, str, Phase], Probe] = {}
        self.memory_tests: list[Probe] = []
        self.no_squeeze: str | None = None
        self.image = ""

    def run(self) -> None:
        if self.gpu:
            own = next((visit for visit in self.visits if visit.route in ("nvrtc", "nvcc")), None)
            self.no_squeeze = reason_not_to_squeeze(self.gpu) or (None if own else "our own kernels did not run on it")
            if own:
                self.image = self.probing.builds.get(own.route, self.gpu.sm).result().value["path"]
        end = time.monotonic() + self.bench.options.duration
        for done, visit in enumerate(self.visits):
            self._stress(visit, (end - time.monotonic()) / (len(self.visits) - done))
        self.bench.probes += self.tallies.values()
        if self.gpu:
            if self.no_squeeze:
                self.bench.probes.append(
                    Probe("squeeze", "driver", self.device, "skipped", self.no_squeeze, phase="squeezed")
                )
            self.bench.probes += sorted(self.memory_tests, key=lambda probe: not probe.failed)[:1]

    def _stress(self, visit: Visit, seconds: float) -> None:
        if self.gpu and not self.no_squeeze:  # look again, while no context of ours is open
            now = self._memory()
            self.no_squeeze = reason_not_to_squeeze(replace(self.gpu, memory_free=now.free, processes=now.processes))
        burst = min(BURST_SECONDS, seconds / 2) if self.gpu and not self.no_squeeze else 0
        worker = None
        row = LIBRARIES.get(visit.route)
        phases: list[Phase] = (
            ["repeated", "side-stream"] if self.gpu and not (row and row.default_stream_only) else ["repeated"]
        )
        for phase, op in itertools.product(phases, visit.ops):
            worker = worker or self._open(visit)
            end = time.monotonic() + (seconds - burst) / len(visit.ops) / len(phases)
            while worker:
                if not self._repeat(worker, visit, op, phase, min(1.0, end - time.monotonic())):
                    worker.close()
                    worker = None
                if time.monotonic() > end or (self.tallies[visit.route, op, phase].runs or 0) >= MOST_RUNS:
                    break
        if self.gpu and not self.no_squeeze and (worker := worker or self._open(visit)):
            self._squeeze(worker, visit, burst)
        if worker:
            worker.close()

    def _open(self, visit: Visit) -> Worker | None:
        ready = self.probing.prepare(visit)
        worker, outcome = (
            (None, Outcome("skipped", detail=ready)) if isinstance(ready, str) else self.probing.open(visit, ready)
        )
        if outcome.passed:
            return worker
        for op in visit.ops:
            self._count(visit, op, "repeated", outcome, 1, int(outcome.status != "skipped"))
        if worker:
            worker.close()
        return None

    def _repeat(self, worker: Worker, visit: Visit, op: str, phase: Phase, seconds: float) -> bool:
        """One batch of runs. Returns whether the worker is still sound."""
        before = self.tallies.get((visit.route, op, phase))
        done = (before and before.runs) or 0
        runs = MOST_RUNS // len(LEVELS) if phase == "squeezed" else MOST_RUNS - done
        label = f"{phase} {visit.route} {op} on {visit.device}"
        timeout = self.probing.timeout(visit) + max(0, seconds)
        outcome = self.bench.call(
            worker, label, ".stress.repeat:repeat", op, done, runs, seconds, phase, timeout=timeout
        )
        if not outcome.passed:
            self._count(visit, op, phase, outcome, *[int(outcome.status != "skipped")] * 2)
            return False
        batch = outcome.value
        # Under our own squeeze, running out of memory and saying so is the right thing to do.
        error = None if phase == "squeezed" and is_out_of_memory(batch["error"] or "") else batch["error"]
        result = (
            Outcome("error", detail=error) if error and not batch["mismatch"] else Outcome("passed", batch["mismatch"])
        )
        self._count(visit, op, phase, result, batch["runs"], batch["failures"] + bool(error))
        return not error

    def _count(self, visit: Visit, op: str, phase: Phase, outcome: Outcome, runs: int, failures: int) -> None:
        """Add a batch to the tally, which keeps the first failure."""
        before = self.tallies.get((visit.route, op, phase))
        keep = before and (before.failed or outcome.status == "skipped")
        probe = before if before and keep else self.probing.probe_of(op, visit.route, visit.device, outcome)
        runs, failures = runs + ((before and before.runs) or 0), failures + ((before and before.failures) or 0)
        self.tallies[visit.route, op, phase] = replace(probe, phase=phase, runs=runs, failures=failures)

    def _memory(self) -> GpuMemory:
        return self.probing.gathering.memory_now(self.device) or GpuMemory()

    def _squeeze(self, worker: Worker, visit: Visit, seconds: float) -> None:
        alone = self._memory()

        def somebody_came(held: int) -> bool:
            # Counts and sizes are compared, not process ids, which a container hides or gives as the host's.
            now = self._memory()
            unexplained = (alone.free or 0) - held - (now.free or 0)
            if now.processes is None or now.processes > min(1, alone.processes or 0) or unexplained > TENANT_SIZE:
                self.no_squeeze = "someone else began to use it"
            return self.no_squeeze is not None

        # On an early return the caller ends the worker, which frees everything at once.
        if somebody_came(0):
            return
        share = min(SLICE_SECONDS, seconds / len(LEVELS) / len(visit.ops))
        for leave in LEVELS:
            label = f"squeeze {self.device} to {size(leave)} free"
            held = self.bench.call(worker, label, ".stress.squeeze:hold", visit.ordinal, self.image, leave)
            if not held.passed:
                self.memory_tests.append(self.probing.probe_of("memory_test", "driver", self.device, held))
                return
            for op in visit.ops:
                if somebody_came(held.value) or not self._repeat(worker, visit, op, "squeezed", share):
                    return
        verified = self.bench.call(worker, f"verify memory on {self.device}", ".stress.squeeze:release")
        probe = self.probing.probe_of("memory_test", "driver", self.device, verified)
        self.memory_tests.append(replace(probe, detail=probe.detail or f"{size(held.value)} checked"))
