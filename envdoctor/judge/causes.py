"""Makes one finding of each cause: effects join what explains them, and one fault on many devices is told once."""

from dataclasses import replace
from typing import get_args

from ..model.report import Finding, Probe, Severity
from ..model.routes import CPU
from ..model.units import listing
from .registry import DEVICES, Detection, Elsewhere, Kind

MOST_EVIDENCE = 8
#: The worst first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_PLURALS = {"has": "have", "is": "are", "was": "were", "needs": "need"}


def _explains(cause: Detection, effect: Detection, link: Kind | Elsewhere) -> bool:
    link = Elsewhere(link) if isinstance(link, Kind) else link
    if cause.kind is not link.kind or cause.severity == "info":
        return False
    if effect.device == CPU and cause.layer in ("driver", "gpu"):
        return False
    same_device = link.any_device or cause.device in (None, effect.device)
    return same_device and cause.package in (None, link.package or effect.package)


def join(detections: list[Detection]) -> list[Detection]:
    """An effect joins the evidence of its first cause, and makes that as severe as it is itself."""
    of_kind: dict[str, list[int]] = {}
    for number, detection in enumerate(detections):
        of_kind.setdefault(detection.kind.id, []).append(number)
    parents: dict[int, int] = {}

    def root(number: int) -> int:
        while number in parents:
            number = parents[number]
        return number

    def cause_of(number: int) -> int | None:
        effect = detections[number]
        for link in effect.follows:
            kind = link if isinstance(link, Kind) else link.kind
            for other in of_kind.get(kind.id, ()):
                if root(other) != number and _explains(detections[other], effect, link):
                    return other
        return None

    for number in range(len(detections)):
        if (parent := cause_of(number)) is not None:
            parents[number] = parent

    roots = {number: detection for number, detection in enumerate(detections) if number not in parents}
    for number in parents:
        cause, effect = roots[root(number)], detections[number]
        roots[root(number)] = replace(
            cause,
            severity=min(cause.severity, effect.severity, key=SEVERITIES.index),
            evidence=cause.evidence + effect.evidence,
            cites=cause.cites + effect.cites,
            effects=(*cause.effects, effect.kind.id),
        )
    return list(roots.values())


def merge_devices(detections: list[Detection]) -> list[Finding]:
    groups: dict[object, list[Detection]] = {}
    for each in detections:
        groups.setdefault((each.kind.id, each.package, each.summary, each.severity), []).append(each)
    return [_finding(group) for group in groups.values()]


def _finding(group: list[Detection]) -> Finding:
    first = group[0]
    devices = list(dict.fromkeys(each.device for each in group if each.device))
    evidence = list(dict.fromkeys(line for each in group for line in each.evidence))
    if len(evidence) > MOST_EVIDENCE:
        evidence[MOST_EVIDENCE - 1 :] = [f"and {len(evidence) - MOST_EVIDENCE + 1} more lines like these"]
    cited = [failure.label if isinstance(failure, Probe) else failure.name for each in group for failure in each.cites]
    # The widest needs cover the rest: a package that is wrong on the CPU and on a GPU needs code for that GPU.
    on_gpu = next((each for each in group if each.device != CPU), first)
    return Finding(
        id=first.kind.id,
        severity=first.severity,
        layer=first.layer,
        summary=_name_devices(first.summary, devices),
        evidence=tuple(evidence),
        package=first.package,
        devices=tuple(devices),
        needs=on_gpu.needs,
        cites=tuple(dict.fromkeys(cited)),
        effects=tuple(dict.fromkeys(effect for each in group for effect in each.effects)),
    )


def _name_devices(summary: str, devices: list[str]) -> str:
    if len(devices) > 1 and summary.startswith(DEVICES):
        subject, verb, rest = summary.split(" ", 2)
        summary = f"{subject} {_PLURALS.get(verb, verb)} {rest}"
    return summary.replace(DEVICES, listing(["the CPU" if device == CPU else device for device in devices]))
