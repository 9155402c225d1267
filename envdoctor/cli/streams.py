"""Standard output and standard error, which may be closed or full."""

import contextlib
import os
import sys


def replace_closed() -> None:
    """Send a closed stream to the null device. Else the next file to be opened gets its number, and our output."""
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        if stream is None:
            null = os.open(os.devnull, os.O_WRONLY)
            if null != descriptor:
                os.dup2(null, descriptor, inheritable=False)
                os.close(null)


def say(text: str) -> None:
    """Print a line on standard error. If that fails, there is nowhere left to say so."""
    with contextlib.suppress(OSError):
        os.write(2, f"{text}\n".encode(errors="replace"))


def drop_unwritten() -> None:
    """Forget output that cannot be written. Python would try it again on its way out, and then exit 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                stream.close()
