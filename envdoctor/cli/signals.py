"""Ctrl-C and SIGTERM cut the work short, so that it still reports what it has and cleans up."""

from collections.abc import Callable

from ..platforms import terminal


def stop_on_signals(cancel: Callable[[], None]) -> None:
    terminal.on_interrupt(cancel)
