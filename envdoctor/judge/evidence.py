"""Everything that a rule may look at, and the questions that several rules ask of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from .. import wording
from ..model import steps
from ..model.facts import Facts
from ..model.machine import Card
from ..model.options import Options
from ..model.packages import Package, Torch, canonical
from ..model.report import Input, Probe, Rank, Severity
from ..model.routes import CORE_OPS, CPU, HARDWARE, HardwareTest, Toolchain
from ..model.steps import Step, StepName
from ..model.units import numbers
from ..probes.cuda import codes
from ..tables import cuda, gpus

#: Values that hide every GPU on purpose.
HIDING = ("", "-1", "none", "void", "nodevfiles")


@dataclass(frozen=True, kw_only=True)
class AnyEvidence:
    """What the judge itself reads, whatever the command."""

    options: Options = field(default_factory=Options)
    probes: tuple[Probe, ...] = ()
    steps: tuple[Step, ...] = ()
    interrupted: bool = False

    def step(self, name: StepName) -> Step:
        """One that never ran counts as skipped."""
        return next((step for step in self.steps if step.name == name), Step(name, "skipped"))


@dataclass(frozen=True, kw_only=True)
class Evidence(AnyEvidence):
    """Of `check`."""

    facts: Facts
    ranks: tuple[Rank, ...] = ()

    @property
    def torch(self) -> Torch:
        return self.facts.torch or Torch()

    @cached_property
    def tested(self) -> set[str]:
        """The GPUs on which a kernel's answer was compared with the known one."""
        return {probe.device for probe in self.probes if probe.status in ("passed", "mismatch")} - {CPU}

    @cached_property
    def target_cards(self) -> list[Card]:
        driver = self.options.target_driver
        driver_cuda = cuda.cuda_of_driver(driver) if driver else None
        targets = dict(map(gpus.resolve, self.options.targets))
        return [Card(name, f"{name} ({gpus.capability(sm)})", sm, driver_cuda or ()) for name, sm in targets.items()]

    @cached_property
    def cards(self) -> list[Card]:
        driver_cuda = numbers(self.facts.driver.cuda)
        here = [Card(gpu.label, wording.gpu_name(gpu), gpu.sm, driver_cuda) for gpu in self.facts.assigned if gpu.sm]
        return here + self.target_cards

    @property
    def gpus_wanted(self) -> bool:
        """The user or the scheduler has said that this task needs a GPU."""
        job = self.facts.job
        return bool(self.options.min_gpus or self.options.min_free_memory is not None or (job and job.gpus))

    @property
    def is_static(self) -> bool:
        return self.options.is_static(has_gpu=bool(self.facts.assigned))

    @property
    def hidden_on_purpose(self) -> bool:
        listed, job = self.facts.variable("CUDA_VISIBLE_DEVICES"), self.facts.job
        if listed is not None:
            return listed.strip().lower() in HIDING
        # CDI sets `void` in containers that do have GPUs, so it counts only where NVML shows none.
        by_runtime = self.facts.variable("NVIDIA_VISIBLE_DEVICES")
        if by_runtime is not None and by_runtime.lower() in HIDING and not self.facts.gpus:
            return True
        return bool(job and job.scheduled and not job.gpus)

    def _probes_of(self, route: Toolchain | Package, device: str | None) -> list[Probe]:
        name = route.module if isinstance(route, Package) else route
        return [probe for probe in self.probes if probe.route == name and device in (None, probe.device)]

    def failures(self, route: Toolchain | Package, device: str | None = None) -> list[Probe]:
        """Failed probes, except those that were denied memory or a context, which are no wrong answers."""
        return [probe for probe in self._probes_of(route, device) if self._went_wrong(probe)]

    def hardware_failures(self, test: HardwareTest) -> list[Probe]:
        return [probe for probe in self.hardware_tests(test) if self._went_wrong(probe)]

    def hardware_tests(self, test: HardwareTest) -> list[Probe]:
        return [probe for probe in self.probes if (probe.route, probe.op) == (HARDWARE, test)]

    def _went_wrong(self, probe: Probe) -> bool:
        return probe.failed and not starved(probe) and not self.refused(probe)

    def refused(self, probe: Probe) -> bool:
        """A GPU in exclusive mode would not admit our process."""
        exclusive = [gpu.device for gpu in self.facts.gpus if gpu.compute_mode == "exclusive"]
        return probe.code == codes.DEVICE_UNAVAILABLE and probe.device in exclusive

    def proven(self, route: Toolchain | Package | None, device: str | None = None) -> bool:
        """The route ran, and all its answers were right. That beats whatever a table predicts."""
        return _all_right(self._probes_of(route, device) if route else [])

    def torch_proven(self, device: str | None) -> bool:
        """Its own kernels ran and were right. A fault of cuDNN or of torch.compile does not undo that."""
        probes = [probe for probe in self.probes if probe.route == "torch" and device in (None, probe.device)]
        return _all_right([probe for probe in probes if probe.op in CORE_OPS])

    def asked_for(self, package: Package) -> bool:
        """With --require or --probe."""
        return package.is_probe_file or bool(package.names.intersection(map(canonical, self.options.require)))

    def import_of(self, package: Package) -> Step:
        return self.step(steps.importing(package.imported_as or ""))

    def loaded(self, package: Package) -> bool:
        """It was imported, and no probe of its own kernels failed."""
        failed = [probe for probe in self.failures(package) if package.module != "torch" or probe.op in CORE_OPS]
        return self.import_of(package).passed and not failed


def _all_right(probes: list[Probe]) -> bool:
    return any(probe.status == "passed" for probe in probes) and not any(probe.failed for probe in probes)


def starved(probe: Probe) -> bool:
    return probe.status == "error" and (probe.code == codes.OUT_OF_MEMORY or wording.is_out_of_memory(probe.detail))


class InvalidInput(NamedTuple):
    """A broken contract. The id is a finding's."""

    id: str
    severity: Severity
    message: str
    evidence: tuple[str, ...] = ()
    advice: str = ""  # in place of the usual fix for this id


class Casualty(NamedTuple):
    """A thread or a process of the script's that died."""

    who: str
    is_thread: bool
    detail: str
    trace: tuple[str, ...] = ()


class Script(NamedTuple):
    """How the script of `run` fared."""

    ending: Literal["finished", "stopped", "raised", "exited", "crashed", "unknown"]
    detail: str = ""  # the exception, the exit code or the signal
    trace: tuple[str, ...] = ()
    checked: int = 0  # inputs
    skipped: int = 0
    steps: int = 0  # calls of backward
    extension_calls: int = 0
    processes: int = 1
    others: tuple[Casualty, ...] = ()
    answer: str = ""  # what `explain` makes of the death


@dataclass(frozen=True, kw_only=True)
class InputEvidence(AnyEvidence):
    """Of `data`, which has `files`, and of `run`, which has a `script`."""

    invalid: tuple[InvalidInput, ...] = ()
    files: tuple[Input, ...] = ()
    unchecked: tuple[str, ...] = ()  # a line for each thing that had no contract
    mostly_unread: tuple[str, ...] = ()  # a line for each such folder
    script: Script | None = None
