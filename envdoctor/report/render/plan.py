"""The plan of `fix`, in parts that the text and the Markdown form each lay out in their own way."""

from collections.abc import Iterator
from typing import NamedTuple

from ...model.plan import Plan, PlanStep
from ...model.units import listing


class Section(NamedTuple):
    title: str
    steps: tuple[PlanStep, ...] = ()
    lines: tuple[str, ...] = ()


def sections(plan: Plan | None) -> Iterator[Section]:
    if not plan:
        return
    unreachable = f"Could not reach {listing(list(plan.unreachable))}. What is published there was not looked at."
    everything = (
        Section("Done" if plan.outcome == "applied" else "Plan", tuple(each for each in plan.steps if each.automatic)),
        Section("For you to do", tuple(each for each in plan.steps if not each.automatic)),
        Section("Pins not met", lines=plan.pins_left),
        Section("Conflicts", lines=plan.conflicts),
        Section("Not verified", lines=() if plan.verified else (unreachable, *plan.passed_over)),
        Section("What went wrong", lines=plan.problem),
    )
    yield from (each for each in everything if each.steps or each.lines)
