"""A plan while it is being worked on. Unlike the report's, its steps can be carried out."""

from dataclasses import dataclass, field

from ...model.plan import PlanStep
from ..actions import Action
from ..building.builder import Builder


@dataclass(frozen=True)
class Step:
    shown: PlanStep
    action: Action
    builder: Builder | None = None  # for a Build
    repeats: int = 1  # an installer removes one copy of a package at a time
    divisible: bool = False  # the rest of its packages are worth having if one fails


@dataclass
class Draft:
    steps: list[Step] = field(default_factory=list)
    by_hand: list[PlanStep] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    pins_left: list[str] = field(default_factory=list)


@dataclass
class Tried:
    """What earlier rounds of a rehearsal have done, so that a later one neither repeats nor reverses it."""

    requirements: set[str] = field(default_factory=set)
    actions: set[Action] = field(default_factory=set)
    versions: dict[str, set[str]] = field(default_factory=dict)  # of each package
    #: The packages that the last round built. Only now is it known what they depend on.
    just_built: list[str] = field(default_factory=list)
    keeps_torch: bool = False  # a build that has failed is no reason to change torch
