"""Writes to standard output, pipes, devices and open descriptors. These are appended to, and never replaced."""

import os
import re
import select
import stat
from pathlib import Path

from ..model.errors import ResourceError
from ..platforms import terminal

_STANDARD = {1: "standard output", 2: "standard error"}
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d{1,9})")
_MOST_LINKS = 40  # as in Linux


def _write_all(descriptor: int, data: bytes) -> None:
    """A reader that has left is no error."""
    while data:
        try:
            data = data[terminal.write_some(descriptor, data) :]
        except BlockingIOError:  # another program has made the stream non-blocking
            select.select([], [descriptor], [])
        except OSError as error:
            if error.errno in terminal.READER_LEFT:
                return
            raise


def write(text: str, descriptor: int = 1) -> None:
    """In one write, so that the tasks of a job do not interleave."""
    try:
        _write_all(descriptor, text.encode(terminal.encoding(), errors="replace"))
    except OSError as error:
        name = _STANDARD.get(descriptor, f"descriptor {descriptor}")
        raise ResourceError(f"cannot write to {name}: {error.strerror}") from None


def is_open_as(path: Path, descriptor: int) -> bool:
    try:
        opened = os.fstat(descriptor)
        return bool(opened.st_ino) and os.path.samestat(os.stat(path), opened)  # Windows numbers no pipe or device
    except OSError:
        return False


def _named_descriptor(path: Path) -> re.Match[str] | None:
    """Links are followed one by one, since the last leads on from the descriptor to the file behind it."""
    name = str(path)
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(name))
        name = os.path.join(folder, os.path.basename(name))
        found = _DESCRIPTOR.fullmatch(name)
        if found or not os.path.islink(name):
            return found
        name = os.path.join(folder, os.readlink(name))
    return None


def descriptor_of(path: Path) -> int | None:
    """The descriptor of ours that this path names, or that standard output or error has open."""
    found = _named_descriptor(path)
    if found and found["process"] in (None, os.path.basename(os.path.realpath("/proc/self"))):
        return int(found["number"])
    return next((descriptor for descriptor in _STANDARD if is_open_as(path, descriptor)), None)


def is_stream(path: Path) -> bool:
    if _named_descriptor(path) or descriptor_of(path) is not None:
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def append(path: Path, data: bytes) -> None:
    descriptor = descriptor_of(path)
    if descriptor is None:
        with open(path, "ab", buffering=0) as file:
            _write_all(file.fileno(), data)
        return
    # Opened anew, the file would get a position of its own, and the stream's next line would overwrite ours.
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.lseek(descriptor, 0, os.SEEK_END)
    _write_all(descriptor, data)
