"""What our own kernels prove. When the `nvrtc` route is wrong, the GPU or its driver is at fault."""

from collections.abc import Iterator

from ...model.needs import MatchingToolkit, Need, NodeRepair, SetVariable
from ...model.report import Probe
from ...model.routes import CPU, CUDA_COMPILERS, Toolchain
from ...model.units import listing, numbers
from ...probes.cuda import codes
from ..evidence import Evidence
from ..quoting import by_device, describe
from ..registry import DEVICES, Causes, Detection, Kind, rule
from . import driver, gpu

#: These stop work on a GPU. None of them makes it give wrong answers.
_BLOCKED = (gpu.BUSY, driver.UNRESPONSIVE, driver.MISMATCH, driver.NO_MACHINE_CODE)

WRONG = Kind("gpu-wrong-answer", "error", "gpu", "envdoctor's kernels gave a wrong answer on this GPU.", gpu.BROKEN)
MISCOMPUTES = (*gpu.BROKEN, WRONG)
HANG = Kind(
    "gpu-hang",
    "error",
    "gpu",
    "One of envdoctor's kernels, or opening the GPU, never returned.",
    (*MISCOMPUTES, *_BLOCKED),
)
FAILED = Kind(
    "gpu-kernel-failed",
    "error",
    "gpu",
    "One of envdoctor's kernels ended in a CUDA error or a crash.",
    (*MISCOMPUTES, *_BLOCKED, HANG),
)
REJECTED = Kind(
    "driver-rejects-kernels",
    "error",
    "driver",
    "The driver refused code that was compiled for this very GPU, and nothing else has shown it to work.",
    (*gpu.BROKEN, *_BLOCKED, driver.TOO_OLD),
)
GPU_FAULTS = (*MISCOMPUTES, *_BLOCKED, HANG, FAILED, REJECTED)
BAD_MEMORY = Kind(
    "gpu-memory-corrupt", "error", "gpu", "Patterns written to GPU memory came back changed (--deep).", gpu.BROKEN
)
BAD_COPY = Kind(
    "gpu-copy-corrupt", "error", "system", "A copy between two GPUs arrived changed, failed or hung (--deep)."
)
MISCOMPILED = Kind(
    "toolkit-wrong-code",
    "warning",
    "toolkit",
    "What nvcc, NVRTC, the C++ compiler or a torch build made of envdoctor's kernels is wrong or does not load, on a "
    "device that works.",
)
DAMAGED = Kind(
    "envdoctor-damaged",
    "warning",
    "system",
    "envdoctor's kernels give the same wrong answer on the CPU, so they prove nothing about the GPU.",
    incomplete=True,
)
_REBOOT = NodeRepair(
    "Reboot, and look for the driver's Xid errors in dmesg. If it recurs, reinstall the driver, then suspect the card."
)
_TOOLS: dict[Toolchain, str] = {
    "nvrtc": "NVRTC",
    "nvcc": "nvcc",
    "host": "the C++ compiler",
    "extension": "a torch extension build",
}


def gpu_causes(e: Evidence, probes: list[Probe]) -> Causes:
    """The faults of a GPU or its driver that would explain these failures of another route on it."""
    if any(probe.mismatch for probe in probes):
        return (*MISCOMPUTES, HANG, FAILED)
    if any(e.proven(compiler, probes[0].device) for compiler in CUDA_COMPILERS):
        return (*gpu.BROKEN, driver.NO_MACHINE_CODE)  # the driver has just run our kernels there
    return GPU_FAULTS


def _not_loaded(probes: list[Probe]) -> bool:
    return all(probe.code in codes.IMAGE_REFUSED for probe in probes)


def _wrong_on_the_cpu_too(e: Evidence, probes: list[Probe]) -> bool:
    on_cpu = {probe.mismatch for probe in e.failures("host")}
    return all(probe.mismatch and probe.mismatch in on_cpu for probe in probes)


@rule
def on_gpus(e: Evidence) -> Iterator[Detection]:
    toolkit, driver_cuda = e.facts.toolkit.selected, numbers(e.facts.driver.cuda)
    nvcc_too_new = bool(toolkit and driver_cuda and numbers(toolkit.version)[:1] > driver_cuda)
    for compiler in CUDA_COMPILERS:
        for device, probes in by_device(e.failures(compiler)).items():
            gpu_works = e.torch_proven(device) or any(e.proven(other, device) for other in CUDA_COMPILERS)
            if compiler == "nvcc":  # it speaks for the GPU only where nothing else can
                compilers_fault = gpu_works or (nvcc_too_new and _not_loaded(probes))
            else:
                compilers_fault = gpu_works and _not_loaded(probes)
            if _wrong_on_the_cpu_too(e, probes):
                summary = "envdoctor's own kernels are wrong, on the CPU too."
                yield DAMAGED(summary, describe(probes), "Reinstall envdoctor.", cites=probes)
            elif compilers_fault:
                yield _miscompiled(e, compiler, probes, gpu_causes(e, probes))
            else:
                yield _gpu_fault(e, probes)


def wrong_answers(probes: list[Probe], control: str | None) -> Detection:
    """`control` says where the same code is right."""
    summary = f"{DEVICES} gave wrong answers. The GPU or its driver is at fault."
    return WRONG(summary, [*describe(probes), control], _REBOOT, device=probes[0].device, cites=probes)


def _gpu_fault(e: Evidence, probes: list[Probe]) -> Detection:
    if any(probe.mismatch for probe in probes):
        return wrong_answers(probes, "the same kernels are right on the CPU" if e.proven("host") else None)
    need = _REBOOT
    if _not_loaded(probes):
        kind, summary = REJECTED, f"The driver refuses code compiled for {DEVICES}."
        need = NodeRepair("Reinstall the driver.")
    elif any(probe.status == "timeout" for probe in probes):
        kind, summary = HANG, f"{DEVICES} stopped answering."
    else:
        kind, summary = FAILED, f"envdoctor's test kernels fail on {DEVICES}. The GPU or its driver is at fault."
    return kind(summary, describe(probes), need, device=probes[0].device, cites=probes)


def _miscompiled(e: Evidence, toolchain: Toolchain, probes: list[Probe], follows: Causes) -> Detection:
    need: Need | str = "Reinstall the CUDA toolkit."
    if probes[0].device == CPU:
        need = "Select another compiler with CXX."
    elif e.torch.cuda:
        need = MatchingToolkit()
    summary = f"Kernels from {_TOOLS[toolchain]} fail on {DEVICES}. Ready-built packages are not affected."
    return MISCOMPILED(summary, describe(probes), need, device=probes[0].device, follows=follows, cites=probes)


@rule
def other_builds(e: Evidence) -> Iterator[Detection]:
    toolchains: tuple[Toolchain, ...] = ("host", "extension")
    for toolchain in toolchains:
        for probes in by_device(e.failures(toolchain)).values():
            same_source: Causes = (DAMAGED,) if _wrong_on_the_cpu_too(e, probes) else ()
            yield _miscompiled(e, toolchain, probes, (*same_source, *gpu_causes(e, probes)))


@rule
def memory_test(e: Evidence) -> Iterator[Detection]:
    for device, probes in by_device(e.hardware_failures("memory_test")).items():
        if probes[0].mismatch and probes[0].mismatch.kind == "wrong values":
            yield BAD_MEMORY(
                f"The memory of {DEVICES} does not keep what is written to it.",
                describe(probes),
                NodeRepair("Undo any overclocking and run this again. If it recurs, replace the card."),
                device=device,
                cites=probes,
            )
        else:
            yield _gpu_fault(e, probes)


@rule
def peer_copies(e: Evidence) -> Iterator[Detection]:
    for device, probes in by_device(e.hardware_failures("peer_copy")).items():
        yield BAD_COPY(
            "Copies between GPUs do not arrive whole.",
            [f"{device} to {listing([probe.peer or '' for probe in probes])}", describe(probes[:1])[0]],
            "Boot with iommu=pt, or turn off the IOMMU and PCIe ACS in the firmware. Until then, for NCCL:",
            SetVariable("NCCL_P2P_DISABLE", "1"),
            device=device,
            follows=gpu_causes(e, probes),
            cites=probes,
        )
