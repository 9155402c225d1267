"""What probing torch showed, and which part of it is at fault."""

import re
from collections.abc import Iterator

from ... import wording
from ...model.needs import MatchingBuild
from ...model.packages import Package, canonical
from ...model.report import Probe
from ...model.routes import CORE_OPS, CPU
from ...model.steps import CUT_SHORT
from ...model.units import MIB, listing
from .. import torch_parts
from ..evidence import Evidence
from ..quoting import by_device, describe
from ..registry import DEVICES, Detection, Kind, rule
from ..torch_parts import TORCH
from . import companions, kernels, memory
from .wrong_answers import failures_by_device, probe_causes, what_happened, wrong_build

#: With less than this free, a library may be unable to load its kernels or make its workspace.
ROOM_FOR_A_LIBRARY = 256 * MIB

TORCH_WRONG = Kind(
    "torch-probe-failed", "error", "torch", "torch's own operations were wrong, raised, crashed or hung."
)
LIBRARY_WRONG = Kind(
    "cuda-library-failed",
    "error",
    "torch",
    "cuBLAS, cuDNN, cuSPARSE, cuFFT or cuSOLVER was wrong, raised, crashed or hung, where torch otherwise works.",
)
COMPILED_WRONG = Kind(
    "torch-compile-wrong", "error", "torch", "What torch.compile or Triton compiled gave a wrong answer (--deep)."
)
CANNOT_COMPILE = Kind(
    "torch-compile-failed",
    "warning",
    "torch",
    "torch.compile or Triton raised, crashed or hung, with a compiler and Triton both there (--deep).",
)
NOT_TRIED = Kind(
    "torch-probe-skipped", "info", "torch", "The GPU, this torch or the machine lacks what some operations need."
)


@rule
def torch_answers(e: Evidence) -> Iterator[Detection]:
    torch = e.facts.package("torch")
    if not torch:
        return
    for failed in failures_by_device(e, torch).values():
        compiled = [probe for probe in failed if torch_parts.operation(probe).deep_only]
        for part, probes in torch_parts.by_part(compiled).items():
            yield _compiler_fault(e, torch, part, probes)
        for part, probes in torch_parts.by_part([probe for probe in failed if probe not in compiled]).items():
            if all(map(_lacked_memory, probes)):
                yield memory.exhausted(probes)
            elif part == TORCH:
                yield wrong_build(TORCH_WRONG, torch, probes, probe_causes(e, torch, probes))
            elif twin := _right_on_a_twin(e, probes):
                yield kernels.wrong_answers(probes, f"the same {part} is right on {twin}, a GPU of the same model")
            else:
                yield _library_fault(e, torch, part, probes)


def _lacked_memory(probe: Probe) -> bool:
    """NVIDIA's libraries have many words for that, so it is judged by what was free at that moment."""
    free = probe.memory.free if probe.memory else None
    return probe.status == "error" and probe.op not in CORE_OPS and free is not None and free < ROOM_FOR_A_LIBRARY


def _right_on_a_twin(e: Evidence, probes: list[Probe]) -> str | None:
    """Another GPU of the same model, on which the same code got right all that was wrong here."""
    if not all(probe.mismatch and probe.phase == "once" for probe in probes):
        return None
    models, ops = {gpu.device: gpu.name for gpu in e.facts.visible}, {probe.op for probe in probes}
    for device, model in models.items():
        there = [probe for probe in e.probes if (probe.route, probe.device) == (TORCH, device) and probe.op in ops]
        all_right = {probe.op for probe in there} == ops and all(probe.status == "passed" for probe in there)
        if model and model == models.get(probes[0].device) and all_right:
            return device
    return None


def _installed(e: Evidence, part: str) -> list[str]:
    """The wheels of one of NVIDIA's libraries, or of Triton, as a line of evidence."""
    pattern = rf"(nvidia-|pytorch-)?{part.lower()}(-cu\d+)?"
    wheels = [package.title for package in e.facts.packages if re.fullmatch(pattern, canonical(package.name))]
    return [f"installed: {listing(wheels)}"] if wheels else []


def _library_fault(e: Evidence, torch: Package, library: str, probes: list[Probe]) -> Detection:
    causes = probe_causes(e, torch, probes, f"lib{library.lower()}.so")
    if library == "cuDNN":
        causes += (companions.CUDNN,)
    return LIBRARY_WRONG(
        f"{library} {what_happened(probes)} on {DEVICES}, though torch's own kernels are right there.",
        [*describe(probes), *_installed(e, library)],
        f"Reinstall torch together with its {library}:",
        MatchingBuild(torch.name, gpu_code=True),
        f"If it recurs, this release of {library} may not suit the GPU: try a newer torch, then another card.",
        device=probes[0].device,
        package=torch.name,
        follows=causes,
        cites=probes,
    )


def _compiler_fault(e: Evidence, torch: Package, part: str, probes: list[Probe]) -> Detection:
    device = probes[0].device
    name, seen = "torch.compile" if part == TORCH else part, describe(probes)
    if device == CPU and "triton" not in probes[0].detail.lower():  # torch imports Triton even for the CPU
        fix = "Select another C++ compiler with CXX, or do without torch.compile."
    else:
        seen += _installed(e, "Triton")
        fix = "Install the version of Triton that this torch requires, and check the C compiler (CC)."
    kind = COMPILED_WRONG if any(probe.mismatch for probe in probes) else CANNOT_COMPILE
    causes = probe_causes(e, torch, probes, part.lower())
    if any(probe.op in CORE_OPS for probe in e.failures(torch, device)):
        causes += (TORCH_WRONG,)
    summary = f"{name} {what_happened(probes)} on {DEVICES}. Code that is not compiled is not affected."
    return kind(summary, seen, fix, device=device, package=torch.name, follows=causes, cites=probes)


@rule
def torch_skips(e: Evidence) -> Iterator[Detection]:
    """Where none of torch's operations passed, other findings and the grid of probes say why."""
    once = [probe for probe in e.probes if probe.route == TORCH and probe.phase == "once"]
    for device, probes in by_device(once).items():
        reasons: dict[str, list[str]] = {}
        for probe in probes:
            if probe.status == "skipped" and probe.detail != CUT_SHORT:
                reasons.setdefault(probe.detail, []).append(wording.op_name(probe.op))
        if reasons and any(probe.status == "passed" for probe in probes):
            seen = [f"{listing(ops, 4)}: {reason}" for reason, ops in reasons.items()]
            yield NOT_TRIED(f"Some of torch's operations were not tried on {DEVICES}.", seen, device=device)
