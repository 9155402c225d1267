"""GPU memory and who else is using it, and the limits on host memory."""

from collections.abc import Iterator

from ... import wording
from ...model.packages import Package
from ...model.report import Probe
from ...model.routes import CPU
from ...model.units import GIB, MIB, parse_memory, size
from ..evidence import Evidence, starved
from ..quoting import by_device, describe
from ..registry import DEVICES, Detection, Kind, rule
from . import gpu, kernels

#: Importing a CUDA torch and opening a context takes about this much host memory, before any data.
LEAST_RAM = 2 * GIB
#: Docker gives 64 MiB, which a few DataLoader batches fill.
LEAST_SHM = 256 * MIB
_ELSEWHERE = "Wait for the other processes to end, or choose another GPU with CUDA_VISIBLE_DEVICES."

BELOW_MINIMUM = Kind(
    "memory-below-minimum", "error", "memory", "A GPU has less free memory than --min-free-memory.", (gpu.BUSY,)
)
UNREADABLE = Kind(
    "memory-unknown",
    "warning",
    "memory",
    "--min-free-memory was given, and free memory cannot be read.",
    kernels.GPU_FAULTS,
    incomplete=True,
)
EXHAUSTED = Kind(
    "memory-exhausted", "error", "memory", "A probe could not get the few megabytes that it needs.", (BELOW_MINIMUM,)
)
CROWDED = Kind(
    "memory-crowded",
    "warning",
    "memory",
    "Others are using a GPU, and under 1.5 GiB or a tenth of it is free.",
    (gpu.BUSY, BELOW_MINIMUM, EXHAUSTED),
)
SHARED = Kind("memory-shared", "info", "memory", "Other processes are using a GPU, and there is room left.")
UNDER_PRESSURE = Kind(
    "memory-pressure-garbage",
    "error",
    "memory",
    "With GPU memory short, torch or a library gave garbage and not an out-of-memory error (--deep).",
)
RAM_LIMIT = Kind("memory-host-limit", "warning", "memory", "The cgroup allows under 2 GiB of host memory.")
SMALL_SHM = Kind(
    "shm-too-small", "warning", "system", "/dev/shm has under 256 MiB free, too little for DataLoader workers."
)


@rule
def free_memory(e: Evidence) -> Iterator[Detection]:
    wanted = e.options.min_free_memory
    for each in e.facts.assigned:
        free, total, device = each.memory_free, each.memory_total or 0, each.device
        seen = [f"{device}: {wording.memory(each.memory, total)}"]
        if free is None:
            if wanted:
                reason = e.facts.why_unknown("gpus.memory_free") or e.facts.why_unknown("driver.version")
                summary = f"The free memory of {DEVICES} cannot be read."
                yield UNREADABLE(summary, [reason], "Leave out --min-free-memory here.", device=device)
        elif wanted and free < parse_memory(wanted, total):
            fix = _ELSEWHERE if each.occupied else "Nobody else is using it: ask for less, or for a larger GPU."
            yield BELOW_MINIMUM(f"{DEVICES} has less than {wanted} of memory free.", seen, fix, device=device)
        elif each.occupied and free < max(3 * GIB // 2, total // 10):
            summary = f"Others have left little memory on {DEVICES}. Some extensions then return garbage, not an error."
            yield CROWDED(summary, seen, _ELSEWHERE, device=device)
        elif each.processes:
            yield SHARED(f"Other processes are using {DEVICES}.", seen, device=device)


def exhausted(probes: list[Probe]) -> Detection:
    """For probes on one device that failed for lack of memory."""
    device = probes[0].device
    fix = "Give the job more host memory." if device == CPU else _ELSEWHERE
    summary = f"Even a small probe ran out of memory on {DEVICES}."
    return EXHAUSTED(summary, describe(probes[:1]), fix, device=device, cites=probes)


@rule
def out_of_memory(e: Evidence) -> Iterator[Detection]:
    yield from map(exhausted, by_device([probe for probe in e.probes if starved(probe)]).values())


def only_under_pressure(e: Evidence, package: Package) -> list[Probe]:
    """The failures with memory squeezed, of operations that are right with plenty."""
    failures = e.failures(package)
    anyway = {(probe.op, probe.device) for probe in failures if probe.phase == "repeated"}
    return [probe for probe in failures if probe.phase == "squeezed" and (probe.op, probe.device) not in anyway]


@rule
def under_pressure(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        for device, probes in by_device(only_under_pressure(e, package)).items():
            yield UNDER_PRESSURE(
                f"{package.name} goes wrong, without saying that memory ran out, when {DEVICES} is nearly full.",
                describe(probes),
                "Keep some memory free: do not share the GPU, and use a smaller batch. Report it to the library too.",
                device=device,
                package=package.name,
                follows=kernels.gpu_causes(e, probes),
                cites=probes,
            )


@rule
def host_limits(e: Evidence) -> Iterator[Detection]:
    system = e.facts.system
    if system.memory_limit is not None and system.memory_limit < LEAST_RAM:
        yield RAM_LIMIT(
            f"This job may use only {size(system.memory_limit)} of host memory.",
            ["past its cgroup's limit, it is killed with no message"],
            "Ask for more: --mem with Slurm, --memory with Docker.",
        )
    if system.shm_free is not None and system.shm_free < LEAST_SHM:
        fix = "Delete stale files in /dev/shm, or mount it larger."
        if system.container:
            fix = "Start the container with --shm-size=8g or --ipc=host."
        seen = [f"/dev/shm has {size(system.shm_free)} free"]
        yield SMALL_SHM("/dev/shm is too small, so DataLoader workers may die with a bus error.", seen, fix)
