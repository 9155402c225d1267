"""Repeats one operation on the open route, with changing inputs."""

from __future__ import annotations

import contextlib
import functools
import time
from typing import Callable, ContextManager, Iterator, Sequence

from ..ops.case import Case, Op
from ..worker import runner
from ..worker.protocol import describe_error, error_code
from ..worker.results import Batch, WrongAnswer

VARIANTS = 5


@functools.lru_cache(maxsize=None)
def _variant(op: Op, seed: int) -> Case:
    return op.variant(seed)


def plainly(op: str, runs: Sequence[int], seconds: float, side_stream: bool) -> Batch:
    """Every variant gets a run, however short the time."""
    runner.route.use_side_stream(side_stream)
    return batch(op, runs, seconds, VARIANTS, contextlib.nullcontext)


def batch(
    op: str, runs: Sequence[int], seconds: float, least: int, during: Callable[[], ContextManager[object]]
) -> Batch:
    """Make the runs of these numbers, until the time is up and `least` are done, counting earlier batches."""
    reached = 0
    wrong: list[WrongAnswer] = []
    error = code = None

    @contextlib.contextmanager
    def counted() -> Iterator[None]:
        nonlocal reached
        with during():
            reached += 1
            yield

    deadline = time.monotonic() + seconds
    for run in runs:
        try:
            answer = runner.mismatch_in(op, _variant(runner.route.op(op), run % VARIANTS), counted())
        except Exception as raised:
            error, code = describe_error(raised), error_code(raised)
            break
        if answer:
            wrong.append(answer)
        if time.monotonic() > deadline and run + 1 >= least:
            break
    return Batch(reached, len(wrong), wrong[0] if wrong else None, error, code)
