"""What `fix` proposes, and what became of it."""

from typing import Literal

from .frozen import frozen

Outcome = Literal["nothing-to-do", "planned", "declined", "not-applied", "applied", "undone"]


@frozen
class PlanStep:
    """In `fix`, a line indented by two spaces is a shell command."""

    summary: str
    reason: str
    fix: str = ""
    automatic: bool = True  # --apply takes it; otherwise it is left to the user


@frozen
class Plan:
    """The steps, in order. A plan is verified if every index that it would have asked has answered."""

    outcome: Outcome
    steps: tuple[PlanStep, ...] = ()
    verified: bool = True
    unreachable: tuple[str, ...] = ()
    passed_over: tuple[str, ...] = ()  # what would have been tried first, had those answered
    conflicts: tuple[str, ...] = ()  # demands that no set of builds meets together
    pins_left: tuple[str, ...] = ()  # of the project
    problem: tuple[str, ...] = ()  # why it was not applied
