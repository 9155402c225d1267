"""Runs the rules, and makes one finding of each cause and one verdict of them all."""

from dataclasses import replace
from typing import NamedTuple, get_args

from ..model.facts import canonical
from ..model.report import Finding, Layer, Severity, Verdict
from ..model.units import listing
from ..probes.catalog import LIBRARIES
from ..probes.plurals import count
from .evidence import Evidence
from .registry import DEVICES, KINDS, RULES

MOST_EVIDENCE = 8
_SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_LAYERS: tuple[Layer, ...] = get_args(Layer)


class Judgement(NamedTuple):
    verdict: Verdict
    headline: str
    findings: tuple[Finding, ...]
    ignored: tuple[Finding, ...]
    gpus_tested: int


def judge(e: Evidence) -> Judgement:
    raw = [finding for rule in RULES for finding in rule(e)]
    findings = [_as_required(e, finding) for finding in _merge_devices(_join_causes(raw))]
    findings.sort(key=lambda finding: (_SEVERITIES.index(finding.severity), _LAYERS.index(finding.layer)))
    ignored = tuple(finding for finding in findings if _is_ignored(e, finding))
    kept = tuple(finding for finding in findings if finding not in ignored)
    severities = {finding.severity for finding in kept}
    gaps = [f for f in raw if KINDS[f.id].incomplete and not _is_ignored(e, f) and _matters(e, f.package)]
    verdict: Verdict = (
        "fail" if "error" in severities else "incomplete" if gaps else "warn" if "warning" in severities else "pass"
    )
    return Judgement(verdict, _headline(e, verdict, kept, gaps), kept, ignored, len(e.tested))


def _explains(cause: Finding, effect: Finding) -> bool:
    here = not cause.devices or cause.devices == effect.devices
    same = cause.package in (None, effect.package) or (cause.package == "torch" and cause.severity == "error")
    return cause.severity != "info" and here and same


def _join_causes(findings: list[Finding]) -> list[Finding]:
    """An effect joins the evidence of its cause, and makes that as severe as it is itself."""

    def root(number: int) -> int:
        effect = findings[number]
        for kind in KINDS[effect.id].follows:
            for other, cause in enumerate(findings):
                if cause.id == kind.id and _explains(cause, effect):
                    return root(other)
        return number

    roots = [root(number) for number in range(len(findings))]
    joined = {number: findings[number] for number in sorted(set(roots))}
    for number, effect in enumerate(findings):
        cause = joined[roots[number]]
        severity = min(cause.severity, effect.severity, key=_SEVERITIES.index)
        joined[roots[number]] = replace(
            cause, severity=severity, evidence=tuple(dict.fromkeys(cause.evidence + effect.evidence))
        )
    return list(joined.values())


def _merge_devices(findings: list[Finding]) -> list[Finding]:
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.id, finding.package, finding.summary, finding.severity), []).append(finding)
    merged = []
    for group in groups.values():
        devices = tuple(dict.fromkeys(device for finding in group for device in finding.devices))
        evidence = list(dict.fromkeys(line for finding in group for line in finding.evidence))
        if len(evidence) > MOST_EVIDENCE:
            evidence[MOST_EVIDENCE - 1 :] = [f"and {len(evidence) - MOST_EVIDENCE + 1} more lines like these"]
        summary = group[0].summary.replace(
            DEVICES, listing(["the CPU" if device == "cpu" else device for device in devices])
        )
        if len(devices) > 1 and group[0].summary.startswith(DEVICES):
            for singular, plural in (
                (" has ", " have "),
                (" is ", " are "),
                (" was ", " were "),
                (" needs ", " need "),
                (" admits ", " admit "),
            ):
                summary = summary.replace(devices[-1] + singular, devices[-1] + plural).replace(
                    "more" + singular, "more" + plural
                )
        merged.append(replace(group[0], summary=summary, evidence=tuple(evidence), devices=devices))
    return merged


def _names(e: Evidence, package: str) -> set[str]:
    found = e.facts.package(package)
    return {canonical(name) for name in (package, found and found.name, found and found.module) if name}


def _matters(e: Evidence, package: str | None) -> bool:
    """With --require, only torch, the required packages and what they depend on can stop a job."""
    if not e.options.require or package in (None, "torch"):
        return True
    wanted = {name for required in e.options.require for name in _names(e, required)}
    for row in LIBRARIES.values():
        if canonical(row.name) in wanted:
            wanted.update(map(canonical, row.needs + (row.uses if e.step(f"import {row.name}").failed else ())))
    return bool(wanted & _names(e, package or ""))


def _as_required(e: Evidence, finding: Finding) -> Finding:
    return (
        replace(finding, severity="warning")
        if finding.severity == "error" and not _matters(e, finding.package)
        else finding
    )


def _is_ignored(e: Evidence, finding: Finding) -> bool:
    patterns = [pattern.partition(":") for pattern in e.options.ignore]
    return any(
        kind == finding.id and (not package or canonical(package) in _names(e, finding.package or ""))
        for kind, _, package in patterns
    )


def _headline(e: Evidence, verdict: Verdict, findings: tuple[Finding, ...], gaps: list[Finding]) -> str:
    gpus, errors = sorted(e.tested), [finding for finding in findings if finding.severity == "error"]
    coverage = f"{count(len(gpus), 'GPU')} tested." if gpus else "No GPU was tested."
    if e.options.depth == "quick" and e.about_elsewhere:
        coverage = "A static answer: no GPU was tested, and nothing was run."
    if verdict == "incomplete":
        return (
            f"No fault found, but the check is not complete ({listing(list(dict.fromkeys(gap.id for gap in gaps)))}). "
            f"{coverage}"
        )
    if not errors:
        warnings = sum(finding.severity == "warning" for finding in findings)
        return f"No {'error found, and ' + count(warnings, 'warning') if warnings else 'fault found'}. {coverage}"
    parts = {
        "driver": "the driver",
        "gpu": "the GPU or its driver",
        "memory": "memory",
        "system": "the system's set-up",
    }
    culprits = [
        f.package if f.package and f.layer in ("torch", "extension") else parts.get(f.layer, f.layer) for f in errors
    ]
    layers, sound = {finding.layer for finding in errors}, ""
    if gpus and layers <= {"torch", "extension"} and all(e.proven("nvrtc", gpu) for gpu in gpus):
        with_torch = "torch" not in layers and all(e.proven("torch", gpu) for gpu in gpus)
        sound = "The GPU, driver and torch are sound. " if with_torch else "The GPU and driver are sound. "
    return f"{sound}At fault: {listing(list(dict.fromkeys(culprits)))}. {coverage}"
