"""The kinds of finding, what a rule yields, and the lists of rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..model.needs import Advice, Need
from ..model.report import Layer, Probe, Severity
from ..model.steps import Step
from .evidence import Evidence, InputEvidence

#: Stands in a summary for the devices, so that one fault on eight GPUs merges into one finding.
DEVICES = "\0devices"
KINDS: dict[str, "Kind"] = {}


@dataclass(frozen=True)
class Kind:
    """Calling it makes a detection. docs/findings.md is generated from these."""

    id: str
    severity: Severity  # the usual one
    layer: Layer
    meaning: str
    #: What would cause it. A rule that can tell more from the evidence passes its own list.
    follows: tuple["Kind | Elsewhere", ...] = ()
    #: Something went untested, so the verdict cannot be better than `incomplete`.
    incomplete: bool = False

    def __post_init__(self) -> None:
        assert self.id not in KINDS, self.id
        KINDS[self.id] = self

    def of(self, package: str) -> "Elsewhere":
        return Elsewhere(self, package=package)

    @property
    def on_any_device(self) -> "Elsewhere":
        return Elsewhere(self, any_device=True)

    def __call__(
        self,
        summary: str,
        evidence: Iterable[str | None] = (),
        *needs: Need | str,
        device: str | None = None,
        package: str | None = None,
        severity: Severity | None = None,
        layer: Layer | None = None,
        follows: Iterable["Kind | Elsewhere"] | None = None,
        cites: Iterable[Probe | Step] = (),
    ) -> "Detection":
        """A need that is plain text is advice."""
        return Detection(
            kind=self,
            summary=summary,
            evidence=tuple(dict.fromkeys(filter(None, evidence))),
            needs=tuple(Advice(need) if isinstance(need, str) else need for need in needs),
            device=device,
            package=package,
            severity=severity or self.severity,
            layer=layer or self.layer,
            follows=self.follows if follows is None else tuple(follows),
            cites=tuple(cites),
        )


class Elsewhere(NamedTuple):
    """A cause in another package, or on another device. A plain Kind is a cause only in the same place."""

    kind: Kind
    package: str | None = None
    any_device: bool = False


Causes = tuple[Kind | Elsewhere, ...]


@dataclass(frozen=True)
class Detection:
    """One fault, in one package on one device. The judge makes findings of these."""

    kind: Kind
    summary: str
    evidence: tuple[str, ...]
    needs: tuple[Need, ...]
    device: str | None
    package: str | None
    severity: Severity
    layer: Layer
    follows: Causes
    cites: tuple[Probe | Step, ...]  # the failures that it accounts for
    effects: tuple[str, ...] = ()  # the ids of what has joined it


CheckRule = Callable[[Evidence], Iterable[Detection]]
InputRule = Callable[[InputEvidence], Iterable[Detection]]
CHECK_RULES: list[CheckRule] = []
INPUT_RULES: list[InputRule] = []


def rule(function: CheckRule) -> CheckRule:
    CHECK_RULES.append(function)
    return function


def input_rule(function: InputRule) -> InputRule:
    """A rule of `data` and `run`."""
    INPUT_RULES.append(function)
    return function
