"""The result of `compare`, as lines of text."""

from collections.abc import Iterator

from ...model.units import listing
from ...probes.plurals import count
from ..compare import ABSENT, Comparison, Difference
from .common import inert


def _change(difference: Difference) -> str:
    if difference.here in ("error", "warning"):
        return difference.what
    if difference.here == ABSENT:
        return f"no {difference.what}"
    if difference.usual == ABSENT:
        what, on, where = difference.what.partition(" on ")
        return f"{what} {difference.here}{on}{where}"
    return f"{difference.what} {difference.here} (not {difference.usual})"


def _pair(comparison: Comparison) -> Iterator[str]:
    first, second = comparison.groups
    if not second.differences and first.verdict == second.verdict:
        yield f"{first.members[0]} and {second.members[0]} agree in everything that matters ({first.verdict})."
        return
    rows = [("", first.members[0], second.members[0])]
    rows += [("verdict", first.verdict, second.verdict)] * (first.verdict != second.verdict)
    rows += [(each.what, each.usual, each.here) for each in second.differences]
    widths = [min(36, max(len(row[column]) for row in rows)) for column in (0, 1)]
    for what, usual, here in rows:
        if len(what) > widths[0]:
            yield what
        yield f"{what * (len(what) <= widths[0]):{widths[0]}}  {usual:{widths[1]}}  {here}"


def _many(comparison: Comparison) -> Iterator[str]:
    usual, *odd = comparison.groups
    size = len(usual.members)
    subject = (
        f"{'' if odd else 'All '}{count(size, 'node')} agree" if size > 1 else f"{usual.members[0]} is the reference"
    )
    yield f"{subject} ({usual.verdict})."
    for group in odd:
        changes = [_change(difference) for difference in group.differences]
        shown = changes[:10] + [f"{len(changes) - 10} more"] * (len(changes) > 10)
        yield f"{listing(list(group.members), 20)} ({group.verdict}): {', '.join(shown) or 'only the verdict differs'}"
    if comparison.bad_nodes:
        yield f"To keep jobs off the nodes that did not pass: sbatch --exclude={','.join(comparison.bad_nodes)}"


def unreadable(comparison: Comparison) -> list[str]:
    return [inert(f"Not read: {reason}") for reason in comparison.unreadable]


def lines(comparison: Comparison) -> list[str]:
    return [*map(inert, _pair(comparison) if comparison.pair else _many(comparison)), *unreadable(comparison)]
