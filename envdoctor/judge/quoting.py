"""Failed probes as lines of evidence."""

from .. import wording
from ..model.report import Probe
from ..model.units import listing


def by_device(probes: list[Probe]) -> dict[str, list[Probe]]:
    groups: dict[str, list[Probe]] = {}
    for probe in probes:
        groups.setdefault(probe.device, []).append(probe)
    return groups


def describe(probes: list[Probe]) -> list[str]:
    """A line for each different failure on one route and device, then the memory at the time of the first."""
    ops: dict[str, list[str]] = {}
    for probe in probes:
        ops.setdefault(wording.failure(probe), []).append(wording.op_name(probe.op))
    first = probes[0]
    lines = [f"{first.route} {listing(names, 4)} on {first.device}: {text}" for text, names in ops.items()][:3]
    if first.status in ("crashed", "timeout"):
        lines += [line.strip() for line in first.detail.splitlines()[1:4]]
    if first.memory and first.memory.free is not None:
        lines.append(f"{first.device} at that moment: {wording.memory(first.memory)}")
    return lines
