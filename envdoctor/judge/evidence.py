"""Everything that a rule may look at, and the questions that several rules ask of it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .. import wording
from ..model.facts import Facts, Package, Torch
from ..model.options import Options
from ..model.report import Probe, Rank
from ..model.steps import Step
from ..model.units import listing, numbers
from ..tables import cuda, gpus

#: Values that hide every GPU on purpose.
HIDING = ("", "-1", "none", "void", "nodevfiles")


class Card(NamedTuple):
    """A GPU that the environment has to work on: one that is here, or a --target."""

    device: str
    name: str
    sm: int
    driver_cuda: tuple[int, ...]  # empty when unknown


@dataclass(frozen=True)
class Evidence:
    facts: Facts
    options: Options
    probes: tuple[Probe, ...] = ()
    steps: tuple[Step, ...] = ()
    ranks: tuple[Rank, ...] = ()
    interrupted: bool = False

    @property
    def torch(self) -> Torch:
        return self.facts.torch or Torch()

    @property
    def torch_sms(self) -> list[int]:
        """The plain architectures that torch has machine code for."""
        return [int(arch[3:]) for arch in self.torch.archs if re.fullmatch(r"sm_\d+", arch)]

    @cached_property
    def tested(self) -> set[str]:
        """The GPUs on which a kernel's answer was compared with the known one."""
        return {p.device for p in self.probes if p.device != "cpu" and p.status in ("passed", "mismatch")}

    @cached_property
    def cards(self) -> list[Card]:
        here = numbers(self.facts.driver.cuda)
        cards = [Card(gpu.device or "", wording.gpu_name(gpu), gpu.sm, here) for gpu in self.facts.assigned if gpu.sm]
        there = cuda.cuda_of_driver(self.options.target_driver) if self.options.target_driver else None
        for label, sm in dict(map(gpus.resolve, self.options.targets)).items():
            cards.append(Card(label, f"{label} ({gpus.capability(sm)})", sm, there or ()))
        return cards

    @property
    def gpus_expected(self) -> int:
        return max(self.options.min_gpus, 1 if self.facts.job and self.facts.job.gpus else 0)

    @property
    def about_elsewhere(self) -> bool:
        """The question is about another machine, so the state of this one does not matter."""
        return (
            bool(self.options.targets or self.options.target_driver)
            and not self.facts.visible
            and not self.gpus_expected
        )

    @property
    def hidden_on_purpose(self) -> bool:
        variables, job = self.facts.environment, self.facts.job
        if "CUDA_VISIBLE_DEVICES" in variables:
            return variables["CUDA_VISIBLE_DEVICES"].strip().lower() in HIDING
        # CDI sets `void` in containers that do have GPUs, so it counts only where NVML shows none.
        by_runtime = variables.get("NVIDIA_VISIBLE_DEVICES", "all").lower() in HIDING and not self.facts.gpus
        return by_runtime or bool(job and job.scheduled and not job.gpus)

    def step(self, name: str) -> Step:
        return next((step for step in self.steps if step.name == name), Step(name, "skipped"))

    def failures(self, route: str, device: str | None = None) -> list[Probe]:
        """Failed probes, except those that lacked memory, which are no wrong answers."""
        return [
            probe
            for probe in self.probes
            if probe.route == route and device in (None, probe.device) and probe.failed and not starved(probe)
        ]

    def proven(self, route: str | None, device: str | None = None) -> bool:
        """The route ran, and all its answers were right. That beats whatever a table predicts."""
        probes = [probe for probe in self.probes if probe.route == route and device in (None, probe.device)]
        return any(probe.status == "passed" for probe in probes) and not any(probe.failed for probe in probes)

    def loaded(self, package: Package) -> bool:
        """It was imported, and no probe of it failed."""
        return self.step(f"import {package.module}").status == "passed" and not self.failures(package.module or "")


def starved(probe: Probe) -> bool:
    return probe.status == "error" and wording.is_out_of_memory(probe.detail)


def by_device(probes: list[Probe]) -> dict[str, list[Probe]]:
    return {
        device: [probe for probe in probes if probe.device == device]
        for device in dict.fromkeys(p.device for p in probes)
    }


def describe(probes: list[Probe]) -> list[str]:
    """A line for each different failure on one route and device, then the memory at the time of the first."""
    ops: dict[str, list[str]] = {}
    for probe in probes:
        ops.setdefault(wording.failure(probe), []).append(wording.op_name(probe.op))
    first = probes[0]
    lines = [f"{first.route} {listing(names, 4)} on {first.device}: {text}" for text, names in ops.items()][:3]
    lines += [line.strip() for line in first.detail.splitlines()[1:4] if first.status in ("crashed", "timeout")]
    if first.memory and first.memory.free is not None:
        lines.append(f"{first.device} at that moment: {wording.memory(first.memory)}")
    return lines
