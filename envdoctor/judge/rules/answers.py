"""What probing torch and the libraries showed. The audit's findings say why, where they can."""

import re
from collections.abc import Iterator

from ... import wording
from ...model.facts import Package, canonical
from ...model.needs import MatchingBuild, NodeRepair
from ...model.report import Probe
from ...model.routes import CORE_OPS, CPU
from ...model.steps import CUT_SHORT
from ...model.units import MIB, listing
from .. import torch_parts
from ..evidence import Evidence
from ..quoting import by_device, describe
from ..registry import DEVICES, Causes, Detection, Kind, rule
from ..torch_parts import TORCH
from . import architectures, companions, driver, kernels, loading, memory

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
WRONG = Kind(
    "extension-probe-failed",
    "error",
    "extension",
    "A library's public call was wrong, raised, crashed or hung, and the audit found no reason.",
)
SIDE_STREAM = Kind(
    "extension-side-stream",
    "warning",
    "extension",
    "A library fails only on a stream other than the default one (--deep).",
    kernels.MISCOMPUTES,
)


def _what_happened(probes: list[Probe]) -> str:
    if any(probe.mismatch for probe in probes):
        what = "gives wrong answers"
    else:
        what = {"timeout": "hangs", "crashed": "crashes"}.get(probes[0].status, "fails")
    return what if any(probe.phase == "once" for probe in probes) else f"sometimes {what}"


def _probe_causes(e: Evidence, package: Package, probes: list[Probe], *also_said: str) -> Causes:
    causes: Causes = ()
    if probes[0].device != CPU:
        causes += (*kernels.gpu_causes(e, probes), driver.TOO_OLD, *architectures.NO_CODE)
    if any(probe.mismatch for probe in probes):
        return (*causes, *loading.WRONG_BUILD)
    return (*causes, *loading.cannot_load(e, package, [*(probe.detail for probe in probes), *also_said]))


def _failures(e: Evidence, package: Package) -> dict[str, list[Probe]]:
    """By device. What fails only with memory squeezed has a rule of its own."""
    under_pressure = memory.only_under_pressure(e, package)
    return by_device([probe for probe in e.failures(package) if probe not in under_pressure])


@rule
def libraries(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if package.module == "torch":
            continue
        for device, probes in _failures(e, package).items():
            if all(probe.phase == "side-stream" for probe in probes):
                yield SIDE_STREAM(
                    f"{package.title} is right on the default stream of {DEVICES}, but not on a side stream.",
                    describe(probes),
                    "Call it outside torch.cuda.stream(), or synchronize before and after. Reinstalling will not help.",
                    device=device,
                    package=package.name,
                    cites=probes,
                )
                continue
            causes = _probe_causes(e, package, probes) + _torch_behind(e, probes)
            if not any(probe.mismatch for probe in probes):
                causes += companions.numpy_behind(" ".join(probe.detail for probe in probes))
            yield _wrong_build(WRONG, package, probes, causes)


def _wrong_build(kind: Kind, package: Package, probes: list[Probe], causes: Causes) -> Detection:
    device = probes[0].device
    return kind(
        f"{package.title} {_what_happened(probes)} on {DEVICES}.",
        describe(probes),
        MatchingBuild(package.name, gpu_code=device != CPU),
        device=device,
        package=package.name,
        follows=causes,
        cites=probes,
    )


def _torch_behind(e: Evidence, probes: list[Probe]) -> Causes:
    """Every library needs torch's plain kernels. One of NVIDIA's libraries explains only an error that names it."""
    torch = e.facts.package("torch")
    failed = e.failures(torch, probes[0].device) if torch else []
    if any(probe.op in CORE_OPS for probe in failed):
        return (TORCH_WRONG.of("torch"),)
    said = " ".join(probe.detail for probe in probes).lower()
    if any(part != TORCH and part.lower() in said for part in torch_parts.by_part(failed)):
        return (LIBRARY_WRONG.of("torch"),)
    return ()


@rule
def torch_answers(e: Evidence) -> Iterator[Detection]:
    torch = e.facts.package("torch")
    if not torch:
        return
    for failed in _failures(e, torch).values():
        compiled = [probe for probe in failed if torch_parts.operation(probe).deep_only]
        for part, probes in torch_parts.by_part(compiled).items():
            yield _compiler_fault(e, torch, part, probes)
        for part, probes in torch_parts.by_part([probe for probe in failed if probe not in compiled]).items():
            if all(map(_lacked_memory, probes)):
                summary = f"Even a small probe ran out of memory on {DEVICES}."
                device = probes[0].device
                yield memory.EXHAUSTED(summary, describe(probes), memory.ELSEWHERE, device=device, cites=probes)
            elif part == TORCH:
                yield _wrong_build(TORCH_WRONG, torch, probes, _probe_causes(e, torch, probes))
            elif twin := _right_on_a_twin(e, probes):
                yield _card_fault(part, probes, twin)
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


def _card_fault(library: str, probes: list[Probe], twin: str) -> Detection:
    return kernels.WRONG(
        f"{DEVICES} gave wrong answers. The GPU or its driver is at fault.",
        [*describe(probes), f"the same {library} is right on {twin}, a GPU of the same model"],
        NodeRepair("Reboot, and look for Xid lines in dmesg. If it recurs, suspect the card."),
        device=probes[0].device,
        cites=probes,
    )


def _installed(e: Evidence, part: str) -> list[str]:
    """The wheels of one of NVIDIA's libraries, or of Triton, as a line of evidence."""
    pattern = rf"(nvidia-|pytorch-)?{part.lower()}(-cu\d+)?"
    wheels = [package.title for package in e.facts.packages if re.fullmatch(pattern, canonical(package.name))]
    return [f"installed: {listing(wheels)}"] if wheels else []


def _library_fault(e: Evidence, torch: Package, library: str, probes: list[Probe]) -> Detection:
    causes = _probe_causes(e, torch, probes, f"lib{library.lower()}.so")
    if library == "cuDNN":
        causes += (companions.CUDNN,)
    return LIBRARY_WRONG(
        f"{library} {_what_happened(probes)} on {DEVICES}, where torch's plain kernels are right.",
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
    causes = _probe_causes(e, torch, probes, part.lower())
    if any(probe.op in CORE_OPS for probe in e.failures(torch, device)):
        causes += (TORCH_WRONG,)
    summary = f"{name} {_what_happened(probes)} on {DEVICES}. Code that is not compiled is not affected."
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
