"""The terminal: whether there is one, its colours, its encoding, and Ctrl-C."""

import errno
import os
import signal
import sys
from collections.abc import Callable

INTERRUPTS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


def on_signal(call: Callable[[], None]) -> None:
    """The call is made in the main thread, so it may raise. That of `on_interrupt` may come sooner, in any thread."""
    for number in INTERRUPTS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: call())


if sys.platform == "win32":
    from . import win32

    #: What writing to a pipe gives once its reader has left.
    READER_LEFT = (errno.EPIPE, errno.EINVAL)
    is_terminal = win32.is_console
    shows_colour = win32.enable_escapes
    on_interrupt = win32.on_ctrl_c
    END_OF_INPUT = "Ctrl-Z and Enter"

    def encoding() -> str:
        """A file or a pipe gets UTF-8, as --output does. The legacy code page would lose letters."""
        return sys.stdout.encoding if sys.stdout and os.environ.get("PYTHONIOENCODING") else "utf-8"

    def write_some(descriptor: int, data: bytes) -> int:
        """Through Python's console object, which takes UTF-8 whatever the code page."""
        with open(descriptor, "wb", buffering=0, closefd=False) as stream:
            return stream.write(data)

else:
    READER_LEFT = (errno.EPIPE, errno.ESHUTDOWN)
    is_terminal = os.isatty
    shows_colour = os.isatty
    write_some = os.write
    on_interrupt = on_signal
    END_OF_INPUT = "Ctrl-D"

    def encoding() -> str:
        return sys.stdout.encoding if sys.stdout else "utf-8"
