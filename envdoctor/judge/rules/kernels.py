"""What our own kernels prove. When the `nvrtc` route is wrong, the GPU or its driver is at fault."""

import re
from collections.abc import Iterator

from ...model.report import Finding, Probe
from ...model.units import listing, numbers
from ...repair import commands as fixes
from ..evidence import Evidence, by_device, describe
from ..registry import DEVICES, Kind, rule
from . import driver, gpu

#: The driver's codes for an image that it cannot use. With lazy loading, any call may be the one to give them.
_NOT_LOADED = re.compile(r"cu\w+ failed: .* \((?:200|209|218|221|222|223|300|500)\)$")
_BELOW = (*gpu.BROKEN, gpu.BUSY, driver.UNRESPONSIVE, driver.MISMATCH, driver.NO_MACHINE_CODE)

WRONG = Kind("gpu-wrong-answer", "error", "gpu", "Our kernels gave a wrong answer on this GPU.", gpu.BROKEN)
HANG = Kind("gpu-hang", "error", "gpu", "One of our kernels, or opening the GPU, never returned.", (*_BELOW, WRONG))
FAILED = Kind(
    "gpu-kernel-failed", "error", "gpu", "One of our kernels ended in a CUDA error or a crash.", (*_BELOW, WRONG, HANG)
)
REJECTED = Kind(
    "driver-rejects-kernels",
    "error",
    "driver",
    "The driver refused code that was compiled for this very GPU, and nothing else has shown it to work.",
    (*_BELOW, driver.TOO_OLD),
)
GPU_FAULTS = (*_BELOW, WRONG, HANG, FAILED, REJECTED)
BAD_MEMORY = Kind(
    "gpu-memory-corrupt", "error", "gpu", "Patterns written to GPU memory came back changed (--deep).", gpu.BROKEN
)
BAD_COPY = Kind(
    "gpu-copy-corrupt",
    "error",
    "system",
    "A copy between two GPUs arrived changed, failed or hung (--deep).",
    GPU_FAULTS,
)
MISCOMPILED = Kind(
    "toolkit-wrong-code",
    "warning",
    "toolkit",
    "What nvcc, NVRTC, the C++ compiler or a torch build made of our kernels is wrong or does not load, on a sound "
    "device.",
    GPU_FAULTS,
)
SUSPECT = Kind(
    "envdoctor-damaged",
    "warning",
    "system",
    "Our kernels give the same wrong answer on the CPU, so they prove nothing about the GPU.",
    incomplete=True,
)


def _refused(probes: list[Probe]) -> bool:
    return bool(probes) and all(_NOT_LOADED.match(probe.detail) for probe in probes)


@rule
def on_gpus(e: Evidence) -> Iterator[Finding]:
    for device in (each.device or "" for each in e.facts.assigned):
        failed = {route: e.failures(route, device) for route in ("nvrtc", "nvcc")}
        works = any(e.proven(route, device) for route in ("nvrtc", "nvcc", "torch"))
        for route, probes in failed.items():
            if not probes:
                continue
            toolkit = e.facts.toolkit.selected
            too_new = (
                route == "nvcc" and toolkit and numbers(toolkit.version)[:1] > (numbers(e.facts.driver.cuda) or (99,))
            )
            # nvcc speaks for the GPU only where nothing else can.
            if (works and (route == "nvcc" or _refused(probes))) or (too_new and _refused(probes)):
                yield _miscompiled(e, probes)
            else:
                yield _gpu_fault(e, probes)


def _gpu_fault(e: Evidence, probes: list[Probe]) -> Finding:
    device, seen, wrong = probes[0].device, describe(probes), {probe.mismatch for probe in probes if probe.mismatch}
    if wrong and wrong <= {probe.mismatch for probe in e.failures("host")}:
        return SUSPECT(
            "envdoctor's own kernels are wrong, on the CPU too.", seen, "Reinstall envdoctor.", device=device
        )
    fix = fixes.for_the_administrator(
        e, "Reboot, and look for Xid lines in dmesg. If it recurs, reinstall the driver, then suspect the card."
    )
    if wrong:
        control = "the same kernels are right on the CPU" if e.proven("host") else None
        return WRONG(
            f"{DEVICES} gave wrong answers. The GPU or its driver is at fault.", [*seen, control], fix, device=device
        )
    if _refused(probes):
        return REJECTED(
            f"The driver refuses code compiled for {DEVICES}.",
            seen,
            fixes.for_the_administrator(e, "Reinstall the driver."),
            device=device,
        )
    if any(probe.status == "timeout" for probe in probes):
        return HANG(f"{DEVICES} stopped answering.", seen, fix, device=device)
    return FAILED(f"Sound kernels fail on {DEVICES}. The GPU or its driver is at fault.", seen, fix, device=device)


def _miscompiled(e: Evidence, probes: list[Probe]) -> Finding:
    route = probes[0].route
    tool = {"nvrtc": "NVRTC", "nvcc": "nvcc", "host": "the C++ compiler", "extension": "a torch extension build"}[route]
    fix = (
        "Select another compiler with CXX."
        if probes[0].device == "cpu"
        else fixes.matching_toolkit(e)
        if e.torch.cuda
        else "Reinstall the CUDA toolkit."
    )
    return MISCOMPILED(
        f"Kernels from {tool} fail on {DEVICES}. Wheels are not affected.",
        describe(probes),
        fix,
        device=probes[0].device,
    )


@rule
def other_builds(e: Evidence) -> Iterator[Finding]:
    for route in ("host", "extension"):
        for probes in by_device(e.failures(route)).values():
            yield _miscompiled(e, probes)


@rule
def deep(e: Evidence) -> Iterator[Finding]:
    for device, probes in by_device(e.failures("driver")).items():
        if tests := [probe for probe in probes if probe.op == "memory_test"]:
            fix = fixes.for_the_administrator(
                e, "Undo any overclocking and run this again. If it recurs, replace the card."
            )
            wrong = tests[0].mismatch and tests[0].mismatch.kind == "wrong values"
            yield (
                BAD_MEMORY(
                    f"The memory of {DEVICES} does not keep what is written to it.", describe(tests), fix, device=device
                )
                if wrong
                else _gpu_fault(e, tests)
            )
        if copies := [probe for probe in probes if probe.op == "peer_copy"]:
            fix = fixes.lines(
                "Boot with iommu=pt, or turn off the IOMMU and PCIe ACS in the firmware. Until then, for NCCL:",
                fixes.command("export", "NCCL_P2P_DISABLE=1"),
            )
            seen = [f"{device} to {listing([probe.peer or '' for probe in copies])}", *describe(copies[:1])[:1]]
            yield BAD_COPY("Copies between GPUs do not arrive whole.", seen, fix, device=device)
