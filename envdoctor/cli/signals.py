"""Ctrl-C and SIGTERM cut the work short, so that it still reports what it has and cleans up."""

import signal
from collections.abc import Callable


def stop_on_signals(cancel: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: cancel())


def interrupt_on_signals() -> None:
    """For work that undoes itself as an exception passes through it."""

    def interrupt() -> None:
        raise KeyboardInterrupt

    stop_on_signals(interrupt)
