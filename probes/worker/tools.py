"""Running a compiler, and finding the line of its log that matters."""

from __future__ import annotations

import re
import subprocess
from typing import Sequence

from .protocol import Failure

# Most telling first: a compiler's own diagnosis, then an exception of the build script, then any other error.
_ERROR_LINES = (
    r"^.*(?:\S: (?:fatal |catastrophic )?error(?: #[\w-]+)?:|^\w+ fatal\s*:|: undefined reference|cannot find -l).*$",
    r"^\w*(?:Error|Exception): .*(?:\n\S.*)?$",
    r"(?i)^.*\berror\b.*$",
)


def first_error(log: str) -> str:
    for pattern in _ERROR_LINES:
        found = re.search(pattern, log, re.MULTILINE)
        if found:
            return " ".join(found.group().split())
    return log.strip().rpartition("\n")[2]


def run(command: Sequence[str], folder: str | None = None) -> str:
    """The command's output. Raises Failure with its first real error."""
    try:
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise Failure(first_error(done.stdout) or f"{command[0]} exited with code {done.returncode}")
    return done.stdout
