"""What NVML and the kernel log say of each GPU's health."""

from collections.abc import Iterator

from ...model.machine import Gpu, Xid
from ...model.needs import Advice, NodeRepair
from ...model.units import listing
from ...probes.cuda import codes
from ...probes.plurals import count
from ..evidence import Evidence
from ..registry import DEVICES, Detection, Kind, rule
from . import driver

#: Events that point at the hardware or its firmware. The rest (13, 31, 43, ...) are mostly a program's own bugs.
#: Source: NVIDIA's Xid catalogue.
HARDWARE_XIDS = {
    48: "double-bit ECC error", 62: "microcontroller halt", 64: "row remapping failed", 74: "NVLink error",
    79: "fallen off the bus", 92: "high rate of single-bit ECC errors", 95: "uncontained ECC error",
    119: "GSP timeout", 120: "GSP error", 140: "unrecovered ECC error",
}  # fmt: skip
RESET = NodeRepair("Reset the GPU with nvidia-smi --gpu-reset, or reboot.")

LOST = Kind(
    "gpu-lost",
    "error",
    "gpu",
    "A GPU has fallen off the bus, or NVML cannot reach it. A warning if it is another task's, or CUDA still has it.",
)
REMAP_FAILED = Kind("gpu-remap-failed", "error", "gpu", "Bad memory rows could not be remapped.")
ECC = Kind("gpu-ecc-errors", "error", "gpu", "Uncorrected memory errors since the driver was loaded.", (REMAP_FAILED,))
NEEDS_RESET = Kind(
    "gpu-reset-required",
    "error",
    "gpu",
    "The driver says that the GPU needs a reset or a reboot.",
    (LOST, REMAP_FAILED, ECC),
)
BROKEN = (LOST, REMAP_FAILED, ECC, NEEDS_RESET)
REMAP_PENDING = Kind(
    "gpu-remap-pending", "warning", "gpu", "Bad memory is waiting for a reset to be taken out of use.", BROKEN
)
XID = Kind(
    "gpu-xid", "warning", "gpu", "The kernel log has a hardware event for this GPU from the last 24 hours.", BROKEN
)
SLOWDOWN = Kind("gpu-slowdown", "warning", "gpu", "Heat or power keeps the clocks down.")
BUSY = Kind("gpu-unavailable", "error", "gpu", "The GPU is in prohibited mode, or in exclusive mode and taken.")
HEALTH_UNKNOWN = Kind(
    "gpu-health-unknown",
    "warning",
    "driver",
    "CUDA works and NVML does not, so memory errors and other users were not looked for. A note if NVML is absent.",
)
NVML_NOT_FOUND = 12


def _ours(e: Evidence) -> list[Gpu]:
    """Other jobs' GPUs are not our concern, unless CUDA cannot start and nobody knows which are whose."""
    cannot_start = e.facts.driver.init_code not in (0, codes.NO_DEVICE) and not e.hidden_on_purpose
    return list(e.facts.gpus) if cannot_start else e.facts.assigned


def _does_without(e: Evidence, lost: Gpu) -> bool:
    """Whether this task has all its GPUs, so that the lost one is somebody else's, or is lost only to NVML."""
    if lost.device:
        return not lost.assigned
    if e.hidden_on_purpose:
        return not e.facts.visible and (e.facts.variable("CUDA_VISIBLE_DEVICES") is not None or bool(e.facts.job))
    unknown_to_nvml = [gpu for gpu in e.facts.visible if gpu.index is None]
    if len(unknown_to_nvml) >= sum(gpu.lost for gpu in e.facts.gpus):
        return True  # CUDA still has it, and the probes judge it
    return bool(e.facts.visible) and len(e.facts.visible) == len(e.facts.listed_devices)


@rule
def lost(e: Evidence) -> Iterator[Detection]:
    for gpu in e.facts.gpus:
        if gpu.lost:
            yield LOST(
                f"{DEVICES} has fallen off the bus, or does not answer.",
                [f"{gpu.label}: NVML says {gpu.nvml_error or 'GPU is lost'}"],
                NodeRepair("Power the machine off and on. If it recurs, check the card's power and seating."),
                device=gpu.label,
                severity="warning" if _does_without(e, gpu) else "error",
            )


@rule
def health_was_read(e: Evidence) -> Iterator[Detection]:
    code = e.facts.driver.nvml_code
    if e.facts.assigned and code and code != driver.NVML_VERSION_MISMATCH:
        expected = code == NVML_NOT_FOUND or e.facts.system.jetson
        yield HEALTH_UNKNOWN(
            "The health of the GPUs could not be read.",
            [e.facts.why_unknown("driver.version")],
            "See what nvidia-smi says. A container needs `utility` among its NVIDIA_DRIVER_CAPABILITIES.",
            severity="info" if expected else "warning",
        )


@rule
def health(e: Evidence) -> Iterator[Detection]:
    for gpu in _ours(e):
        name = gpu.label
        if gpu.remap_failed:
            summary, seen = f"{DEVICES} has bad memory that cannot be remapped.", f"{name}: a row remapping failed"
            yield REMAP_FAILED(summary, [seen], NodeRepair("The card has to be replaced."), device=name)
        if gpu.ecc_errors:
            seen = f"{name}: {count(gpu.ecc_errors, 'uncorrected ECC error')} since the driver was loaded"
            yield ECC(f"{DEVICES} has had memory errors that ECC could not correct.", [seen], RESET, device=name)
        if gpu.recovery:
            seen = f"{name}: the driver asks for a {gpu.recovery}"
            yield NEEDS_RESET(f"{DEVICES} needs a {gpu.recovery}.", [seen], RESET, device=name)
        if gpu.remap_pending:
            seen = f"{name}: a remapping is pending"
            yield REMAP_PENDING(f"{DEVICES} has bad memory waiting to be remapped.", [seen], RESET, device=name)
        if gpu.slowdown:
            seen, need = f"{name}: {listing(list(gpu.slowdown))}", NodeRepair("Check its cooling and its power supply.")
            yield SLOWDOWN(f"{DEVICES} is being slowed down.", [seen], need, device=name)


def _may_be_ours(e: Evidence) -> bool:
    """Of an event on a bus where NVML shows no GPU: one that has vanished, or one of another job or container."""
    if e.hidden_on_purpose and not e.facts.visible:
        return False
    if not e.facts.assigned or any(gpu.bus is None for gpu in e.facts.gpus if gpu.lost or gpu.assigned):
        return True
    job = e.facts.job
    return not (e.facts.listed_devices or e.facts.system.container or (job and job.scheduled))


@rule
def kernel_log(e: Evidence) -> Iterator[Detection]:
    on_bus: dict[str, list[Xid]] = {}
    for xid in e.facts.system.xids:
        if xid.code in HARDWARE_XIDS:
            on_bus.setdefault(xid.bus, []).append(xid)
    for bus, events in on_bus.items():
        known = any(gpu.bus == bus for gpu in e.facts.gpus)
        names = [gpu.label for gpu in _ours(e) if gpu.bus == bus]
        if not known and _may_be_ours(e):
            names = [f"GPU {bus}"]
        lost_without_bus = not known and any(gpu.lost and not gpu.bus for gpu in e.facts.gpus)
        for name in names:
            yield XID(
                f"{DEVICES} logged a hardware error recently.",
                [
                    f"{name}: Xid {xid.code} ({HARDWARE_XIDS[xid.code]}), {count(xid.minutes_ago, 'minute')} ago"
                    for xid in events
                ],
                RESET,
                device=name,
                follows=[LOST.on_any_device] if lost_without_bus else None,
            )


@rule
def available(e: Evidence) -> Iterator[Detection]:
    """Only a refusal counts in exclusive mode: the process that holds the GPU may be an MPS server, which shares it."""
    for gpu in e.facts.assigned:
        refusals = [probe for probe in e.probes if probe.device == gpu.device and e.refused(probe)]
        if gpu.compute_mode == "prohibited":
            yield BUSY(
                f"{DEVICES} is set to refuse every process.",
                [f"{gpu.device}: compute mode is prohibited"],
                Advice("Allow compute on it:", (("sudo", "nvidia-smi", "--compute-mode=DEFAULT"),)),
                device=gpu.device,
            )
        elif refusals:
            yield BUSY(
                f"{DEVICES} is taken by another process.",
                [f"{gpu.device}: compute mode is exclusive", refusals[0].detail],
                "Wait for that process to end, or choose another GPU with CUDA_VISIBLE_DEVICES.",
                device=gpu.device,
                cites=refusals,
            )
