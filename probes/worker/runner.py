"""The route that this worker has open, and the probes that the doctor asks of it."""

from __future__ import annotations

import importlib
from typing import Any

from ..catalog import CORE_OPS
from ..cuda.driver import Context
from ..ops import OPS
from ..ops.case import Case
from ..ops.compare import Mismatch, judge
from ..routes import Route

route: Route


def warm() -> None:
    """Work out the known answers once, for every later fork."""
    for op in CORE_OPS:
        OPS[op].cases  # noqa: B018


def open_route(kind: str, ordinal: int | None, *args: Any) -> None:
    global route
    route = importlib.import_module(kind if "." in kind else f"..routes.{kind}", __package__).create(ordinal, *args)


def open_context(ordinal: int) -> None:
    """Takes a good part of a second, so it is done while the kernels compile."""
    Context(ordinal)


def free_memory() -> int | None:
    return route.free_memory()


def mismatch_in(op: str, case: Case) -> dict[str, Any] | None:
    try:
        judge(OPS[op], case, route.run(op, case), route.exact)
    except Mismatch as mismatch:
        return mismatch.record
    return None


def probe(op: str) -> dict[str, Any] | None:
    """The mismatch in the first case that has one, or None when every answer is right."""
    return next(filter(None, (mismatch_in(op, case) for case in OPS[op].cases if route.takes(op, case))), None)
