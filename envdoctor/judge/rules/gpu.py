"""What NVML and the kernel log say of each GPU's health."""

from collections.abc import Iterator

from ...model.facts import Gpu
from ...model.report import Finding
from ...model.units import listing
from ...probes.plurals import count
from ...repair import commands as fixes
from ..evidence import Evidence
from ..registry import DEVICES, Kind, rule

#: Events that point at the hardware or its firmware. The rest (13, 31, 43, ...) are mostly a program's own bugs.
#: Source: NVIDIA's Xid catalogue.
HARDWARE_XIDS = {
    48: "double-bit ECC error", 62: "microcontroller halt", 64: "row remapping failed", 74: "NVLink error",
    79: "fallen off the bus", 92: "high rate of single-bit ECC errors", 95: "uncontained ECC error",
    119: "GSP timeout", 120: "GSP error", 140: "unrecovered ECC error",
}  # fmt: skip

LOST = Kind("gpu-lost", "error", "gpu", "A GPU has fallen off the bus. A warning if this task does not use it.")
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


def _ours(e: Evidence) -> Iterator[tuple[Gpu, str]]:
    """Other jobs' GPUs are not our concern, unless CUDA cannot start and nobody knows which are whose."""
    cannot_start = e.facts.driver.init_code not in (0, 100) and not e.hidden_on_purpose and not e.about_elsewhere
    for number, gpu in enumerate(e.facts.gpus):
        if gpu.assigned or cannot_start:
            yield gpu, gpu.device or f"GPU {gpu.bus or number}"


@rule
def lost(e: Evidence) -> Iterator[Finding]:
    for gpu in e.facts.gpus:
        if gpu.lost and not e.about_elsewhere:
            chosen = "CUDA_VISIBLE_DEVICES" in e.facts.environment and (e.facts.visible or e.hidden_on_purpose)
            fix = fixes.for_the_administrator(
                e, "Power the machine off and on. If it recurs, check the card's power and seating."
            )
            yield LOST(
                f"{DEVICES if gpu.device else 'A GPU'} has fallen off the bus.",
                ["NVML: GPU is lost"],
                fix,
                device=gpu.device,
                severity="warning" if not gpu.assigned and (chosen or gpu.device) else None,
            )


@rule
def health(e: Evidence) -> Iterator[Finding]:
    reset = fixes.for_the_administrator(e, "Reset the GPU with nvidia-smi --gpu-reset, or reboot.")
    for gpu, name in _ours(e):
        if gpu.remap_failed:
            fix = fixes.for_the_administrator(e, "The card has to be replaced.")
            yield REMAP_FAILED(
                f"{DEVICES} has bad memory that cannot be remapped.",
                [f"{name}: a row remapping failed"],
                fix,
                device=name,
            )
        if gpu.ecc_errors:
            seen = f"{name}: {count(gpu.ecc_errors, 'uncorrected ECC error')} since the driver was loaded"
            yield ECC(f"{DEVICES} has had memory errors that ECC could not correct.", [seen], reset, device=name)
        if gpu.recovery:
            yield NEEDS_RESET(
                f"{DEVICES} needs a {gpu.recovery}.",
                [f"{name}: the driver asks for a {gpu.recovery}"],
                reset,
                device=name,
            )
        if gpu.remap_pending:
            yield REMAP_PENDING(
                f"{DEVICES} has bad memory waiting to be remapped.",
                [f"{name}: a remapping is pending"],
                reset,
                device=name,
            )
        if gpu.slowdown:
            fix = fixes.for_the_administrator(e, "Check its cooling and its power supply.")
            yield SLOWDOWN(
                f"{DEVICES} is being slowed down.", [f"{name}: {listing(list(gpu.slowdown))}"], fix, device=name
            )
        events = [xid for xid in e.facts.system.xids if xid.bus == gpu.bus and xid.code in HARDWARE_XIDS]
        if events:
            ago = [
                f"{name}: Xid {xid.code} ({HARDWARE_XIDS[xid.code]}), {count(xid.minutes_ago, 'minute')} ago"
                for xid in events
            ]
            yield XID(f"{DEVICES} logged a hardware error recently.", ago, reset, device=name)


@rule
def available(e: Evidence) -> Iterator[Finding]:
    for gpu in e.facts.assigned:
        # Where NVML hides the tenant, the refusal of our own context shows it.
        refused = any(probe.device == gpu.device and probe.detail.endswith("UNAVAILABLE (46)") for probe in e.probes)
        if gpu.compute_mode == "prohibited":
            fix = fixes.lines("Allow compute on it:", fixes.command("sudo", "nvidia-smi", "--compute-mode=DEFAULT"))
            yield BUSY(
                f"{DEVICES} admits no process.", [f"{gpu.device}: compute mode is prohibited"], fix, device=gpu.device
            )
        elif gpu.compute_mode == "exclusive" and (gpu.occupied or refused):
            fix = "Wait for that process to end, or choose another GPU with CUDA_VISIBLE_DEVICES."
            yield BUSY(
                f"{DEVICES} is taken by another process.",
                [f"{gpu.device}: compute mode is exclusive"],
                fix,
                device=gpu.device,
            )
