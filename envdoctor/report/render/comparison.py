"""The result of `compare`, as lines of text."""

from collections.abc import Iterator

from ...model.units import listing
from ...probes.plurals import count
from ..compare import ABSENT, Comparison, Contrast
from ..inert import inert

_WIDEST_COLUMN = 36
_MOST_CHANGES = 10


def _change(contrast: Contrast) -> str:
    if contrast.here in ("error", "warning"):
        return contrast.what
    if contrast.here == ABSENT:
        return f"no {contrast.what}"
    if contrast.usual == ABSENT:
        what, on, where = contrast.what.partition(" on ")
        return f"{what} {contrast.here}{on}{where}"
    return f"{contrast.what} {contrast.here} (not {contrast.usual})"


def _pair(comparison: Comparison) -> Iterator[str]:
    first, second = comparison.groups
    if not second.differences and first.verdict == second.verdict:
        yield f"{first.members[0]} and {second.members[0]} agree in everything that matters ({first.verdict})."
        return
    rows = [("", first.members[0], second.members[0])]
    if first.verdict != second.verdict:
        rows.append(("verdict", first.verdict, second.verdict))
    rows += [(each.what, each.usual, each.here) for each in second.differences]
    what_width = min(_WIDEST_COLUMN, max(len(what) for what, _, _ in rows))
    usual_width = min(_WIDEST_COLUMN, max(len(usual) for _, usual, _ in rows))
    for what, usual, here in rows:
        if len(what) > what_width:
            yield what
            what = ""
        if len(usual) > usual_width:
            yield f"{what:{what_width}}  {usual}"
            what = usual = ""
        yield f"{what:{what_width}}  {usual:{usual_width}}  {here}"


def _many(comparison: Comparison) -> Iterator[str]:
    usual, *odd = comparison.groups
    if len(usual.members) == 1:
        yield f"{usual.members[0]} is the reference ({usual.verdict})."
    elif odd:
        yield f"{count(len(usual.members), 'node')} agree ({usual.verdict})."
    else:
        yield f"All {count(len(usual.members), 'node')} agree ({usual.verdict})."
    for group in odd:
        changes = [_change(contrast) for contrast in group.differences]
        if len(changes) > _MOST_CHANGES:
            changes[_MOST_CHANGES:] = [f"{len(changes) - _MOST_CHANGES} more"]
        members = listing(list(group.members), 20)
        yield f"{members} ({group.verdict}): {', '.join(changes) or 'only the verdict differs'}"
    nodes = [name for name in comparison.bad_nodes if name not in comparison.bad_reports]
    if nodes:
        yield f"To keep jobs off the nodes that did not pass: sbatch --exclude={','.join(nodes)}"


def unreadable(comparison: Comparison) -> list[str]:
    return [inert(f"Not read: {reason}") for reason in comparison.unreadable]


def lines(comparison: Comparison) -> list[str]:
    return [*map(inert, _pair(comparison) if comparison.pair else _many(comparison)), *unreadable(comparison)]
