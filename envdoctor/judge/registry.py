"""A kind of finding, and the registry of kinds and rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..model.report import Finding, Layer, Severity
from .evidence import Evidence

#: Stands in a summary for the devices, so that one fault on eight GPUs merges into one finding.
DEVICES = "\0devices"

Rule = Callable[[Evidence], Iterable[Finding]]
KINDS: dict[str, "Kind"] = {}
RULES: list[Rule] = []


def rule(function: Rule) -> Rule:
    RULES.append(function)
    return function


@dataclass(frozen=True)
class Kind:
    """Calling it makes a finding. docs/findings.md is generated from these."""

    id: str
    severity: Severity  # the usual one
    layer: Layer
    meaning: str
    #: Kinds that would cause this one. If one is found for the same device and package, this joins its evidence.
    follows: tuple["Kind", ...] = ()
    #: Something went untested, so the verdict cannot be better than `incomplete`.
    incomplete: bool = False

    def __post_init__(self) -> None:
        assert self.id not in KINDS, self.id
        KINDS[self.id] = self

    def __call__(
        self,
        summary: str,
        evidence: Iterable[str | None] = (),
        fix: str = "",
        *,
        device: str | None = None,
        package: str | None = None,
        severity: Severity | None = None,
        layer: Layer | None = None,
    ) -> Finding:
        lines, devices = tuple(dict.fromkeys(filter(None, evidence))), (device,) if device else ()
        return Finding(self.id, severity or self.severity, layer or self.layer, summary, lines, fix, package, devices)
