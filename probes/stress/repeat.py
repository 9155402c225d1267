"""Repeats one operation on the open route, with changing inputs."""

from __future__ import annotations

import functools
import time
from typing import Any

from ..ops import OPS
from ..ops.case import Case
from ..worker import runner
from ..worker.protocol import Failure

VARIANTS = 5


@functools.lru_cache(maxsize=None)
def _variant(op: str, seed: int) -> Case:
    return OPS[op].variant(seed)


def repeat(op: str, done: int, runs: int, seconds: float, phase: str) -> dict[str, Any]:
    """Make up to `runs` more runs after the `done` so far, and at least one. An exception ends the batch."""
    result: dict[str, Any] = {"runs": 0, "failures": 0, "mismatch": None, "error": None}
    runner.route.use_side_stream(phase == "side-stream")
    hurry = phase == "squeezed"  # otherwise every variant gets a run, however short the time
    deadline = time.monotonic() + seconds
    for run in range(done, done + runs):
        result["runs"] += 1
        try:
            mismatch = runner.mismatch_in(op, _variant(op, run % VARIANTS))
        except Exception as error:
            result["error"] = str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
            break
        result["failures"] += mismatch is not None
        result["mismatch"] = result["mismatch"] or mismatch
        if time.monotonic() > deadline and (hurry or run + 1 >= VARIANTS):
            break
    return result
