"""Standard output and standard error, which may be closed or full."""

import contextlib
import os
import sys
from typing import TextIO


def replace_closed() -> None:
    """Send a closed stream to the null device. Else the next file to be opened gets its number, and our output."""
    sys.stdout = sys.stdout or _null_stream(1)
    sys.stderr = sys.stderr or _null_stream(2)


def _null_stream(descriptor: int) -> TextIO:
    """It is not inherited, so the script of `run` still finds the stream closed."""
    null = os.open(os.devnull, os.O_WRONLY)
    if null != descriptor:
        os.dup2(null, descriptor, inheritable=False)
        os.close(null)
    return open(descriptor, "w", errors="replace", closefd=False)


def say(text: str) -> None:
    """Print a line on standard error. If that fails, there is nowhere left to say so."""
    # Unlike os.write, this reaches a Windows console as UTF-8, whatever its code page.
    with contextlib.suppress(OSError), open(2, "wb", buffering=0, closefd=False) as stream:
        stream.write(f"{text}\n".encode(errors="replace"))


def drop_unwritten() -> None:
    """Forget output that cannot be written. Python would try it again on its way out, and then exit 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                stream.close()
