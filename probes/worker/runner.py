"""The route that this worker has open, and the probes that the doctor asks of it."""

from __future__ import annotations

import contextlib
from typing import ContextManager

from ..ops import OPS
from ..ops.case import Case
from ..ops.compare import Mismatch, check_answer
from ..routes import Route
from .results import WrongAnswer

#: Until one is opened, a route that can run nothing.
route = Route()


def work_out_answers() -> None:
    """Once, for every later fork."""
    for op in OPS.values():
        op.cases  # noqa: B018


def mismatch_in(op: str, case: Case, during: ContextManager[object] | None = None) -> WrongAnswer | None:
    try:
        outputs = route.run(op, case, during or contextlib.nullcontext())
        check_answer(route.op(op), case, outputs, route.exact)
    except Mismatch as mismatch:
        return mismatch.record
    return None


def probe(op: str) -> WrongAnswer | None:
    """The mismatch in the first case that has one, or None when every answer is right."""
    for case in route.cases(op):
        if wrong := mismatch_in(op, case):
            return wrong
    return None
