"""Which part of torch a failed probe points at: one of NVIDIA's libraries, Triton, or torch itself."""

from ..gather import manifests
from ..model.manifest import Operation
from ..model.report import Probe
from ..model.routes import CORE_OPS, CPU

TORCH = "torch"


def operations() -> dict[str, Operation]:
    info = manifests.everything()[TORCH].probe
    return info.ops if info else {}


def operation(probe: Probe) -> Operation:
    return operations().get(probe.op, Operation())


def by_part(failed: list[Probe]) -> dict[str, list[Probe]]:
    """torch's failed probes on one device, by what is at fault."""
    parts: dict[str, list[Probe]] = {}
    for probe in failed:
        parts.setdefault(_at_fault(probe, failed), []).append(probe)
    return parts


def _at_fault(probe: Probe, failed: list[Probe]) -> str:
    """Every operation needs torch's plain kernels, and a library is blamed only if what lies under it works."""
    if probe.device == CPU or any(other.op in CORE_OPS for other in failed):
        return TORCH
    for basis in operation(probe).built_on:
        for other in failed:
            if other.op == basis:
                return _at_fault(other, failed)
    return operation(probe).backed_by or TORCH
