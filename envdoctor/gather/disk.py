"""Questions about files, each with an empty answer where the file is absent or cannot be read."""

import functools
import os


@functools.cache
def names_in(folder: str) -> frozenset[str]:
    """One listing serves every look-up in a folder, which matters on a network disk."""
    try:
        return frozenset(os.listdir(folder))
    except (OSError, ValueError):
        return frozenset()


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def read_text(path: str) -> str:
    return read_bytes(path).decode(errors="replace")


def size_of(path: str) -> int | None:
    try:
        return os.path.getsize(path)
    except OSError:
        return None


def is_within(path: str, folder: str) -> bool:
    """A folder is within itself. Links are followed."""
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder) + os.sep)
