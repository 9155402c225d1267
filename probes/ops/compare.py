"""Compares an answer with the known one, and says how it is wrong."""

from __future__ import annotations

import math
from array import array
from typing import Any, Sequence

from ..worker.results import MismatchKind, ShownValue, WrongAnswer
from .case import Case, Op, Outputs

POISON = b"\xa5"  # fills outputs and fences before a launch; no case has it as an answer
POISONED = tuple(array(code, POISON * 8)[0] for code in "qif")
SHOWN = 4


class Mismatch(Exception):
    """A wrong answer. `first` has the position, the expected value and the actual one, of the first that differ."""

    def __init__(
        self,
        kind: MismatchKind,
        case: str,
        output: str,
        differing: int,
        total: int,
        first: Sequence[tuple[int, Any, Any]] = (),
    ) -> None:
        shown = [ShownValue(at, _show(want), _show(got)) for at, want, got in first]
        self.record = WrongAnswer(kind, case, output, differing, total, shown)


def _show(value: Any) -> str:
    """Text, since JSON has no NaN and loses large integers."""
    if value in POISONED:
        return "unwritten"
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def compare(
    case: str, output: str, expected: Sequence[Any], actual: Sequence[Any], absolute: float = 0, relative: float = 0
) -> None:
    """Raises Mismatch unless the two, of one length, are equal, floats to within the tolerance. NaN equals nothing."""

    def is_right(want: Any, got: Any) -> bool:
        if isinstance(want, float) and math.isfinite(want):
            return bool(abs(want - got) <= absolute + relative * abs(want))
        return bool(want == got)

    wrong = [(at, want, got) for at, (want, got) in enumerate(zip(expected, actual)) if not is_right(want, got)]
    if not wrong:
        return
    unwritten = sum(got in POISONED for _, _, got in wrong)
    # A library fills its own output, with -1 or 0, before its kernel runs.
    prefilled = len(set(expected)) > 1 and set(actual) in ({-1}, {0})
    kind: MismatchKind = "partly written" if unwritten else "wrong values"
    if prefilled or unwritten == len(actual):
        kind = "never written"
    raise Mismatch(kind, case, output, len(wrong), len(expected), wrong[:SHOWN])


def check_answer(op: Op, case: Case, actual: Outputs, exact: bool) -> None:
    """Raises Mismatch on a wrong answer. Unless `exact`, any answer that the operation allows is right."""
    expected = {name: values.tolist() for name, values in case.expected.items()}
    if actual == expected:
        return
    for name, values in expected.items():
        want, got = len(values), len(actual.get(name, ()))
        if want != got:
            raise Mismatch("wrong size", case.name, f"length of {name}", abs(want - got), want, [(0, want, got)])
    for name, values in (expected if exact else op.nearest_legal(case, actual)).items():
        compare(case.name, name, values, actual.get(name, ()), case.absolute, case.relative)
