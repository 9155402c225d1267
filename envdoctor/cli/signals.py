"""Ctrl-C and SIGTERM cut the work short, so that it still reports what it has and cleans up."""

from collections.abc import Callable

from ..platforms import terminal


def stop_on_signals(cancel: Callable[[], None]) -> None:
    terminal.on_interrupt(cancel)


def interrupt_on_signals() -> None:
    """For work that undoes itself as an exception passes through it."""

    def interrupt() -> None:
        terminal.on_signal(lambda: None)  # a second one must not cut the cleaning up short
        raise KeyboardInterrupt

    terminal.on_signal(interrupt)
