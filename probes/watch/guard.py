"""Runs a check so that it cannot change what the script does, except to stop it at an invalid input."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from . import alarm, journal
from .tracing import set_frame_hook


def guarded(check: Callable[..., Any], *args: Any) -> Any:
    """Runs it outside the compiler. A check that cannot make sense of a call counts as skipped."""
    hook = set_frame_hook(None)
    was_checked, alarm.thread.is_checked = alarm.thread.is_checked, True
    try:
        return check(*args)
    except Exception as error:
        if isinstance(error, alarm.InvalidInputError) or _is_from_an_earlier_launch(error):
            raise
        journal.skipped += 1
        return None
    finally:
        alarm.thread.is_checked = was_checked
        set_frame_hook(hook)


def _is_from_an_earlier_launch(error: Exception) -> bool:
    """torch raises such an error once, at its next kernel. If that is one of ours, the script must still get it."""
    text = str(error)
    return isinstance(error, RuntimeError) and text.startswith("CUDA error") and "out of memory" not in text


def quietly(check: Callable[..., Any], *args: Any) -> None:
    """For a script that has an exception already, or is ending."""
    with contextlib.suppress(RuntimeError):
        guarded(check, *args)


def explain(error: BaseException, find: Callable[[], alarm.Fault | None]) -> None:
    quietly(alarm.explain_exception, error, find)
