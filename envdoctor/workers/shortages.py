"""Tells when it is the machine's limits that stop envdoctor, so that no package is blamed for that."""

import math
import os
import re
import shutil

from ..model.errors import ResourceError
from ..model.units import size
from ..platforms import processes

#: A check of eight GPUs has about half of this open at once.
LEAST_FILES = 64
#: A compiler needs about this much address space, and its files this much disk.
LEAST_ADDRESS_SPACE, LEAST_DISK = 512 << 20, 1 << 20

_FILES = "too few open files are allowed. Raise the limit with `ulimit -n 1024`"
_PROCESSES = "no more processes or threads may be started. Raise `ulimit -u` or the container's limit on process ids"
_NO_PROCESS = re.compile(
    r"(?i)(?:fork|spawn\w*|cannot run \S+): Resource temporarily unavailable|cannot fork|can't start new thread"
    r"|pthread_create failed|thread creation failed"
)
_NO_ADDRESS_SPACE = re.compile(
    r"bad_alloc|\bMemoryError|Cannot allocate memory|failed to map segment|cannot map zero-fill"
    r"|NVRTC_ERROR_OUT_OF_MEMORY|virtual memory exhausted|Memory allocation (still )?failed"
)


def check_limits() -> None:
    limit = processes.soft_limit("NOFILE")
    if limit < LEAST_FILES:
        raise ResourceError(f"{_FILES} (it is {limit})")
    if error := _address_space(LEAST_ADDRESS_SPACE):
        raise error


def _address_space(enough: float) -> ResourceError | None:
    limit = processes.soft_limit("AS")
    if limit < enough:
        allowed = size(int(limit))
        return ResourceError(f"`ulimit -v` allows only {allowed}, which is too little. Run `ulimit -v unlimited`")
    return None


def behind(text: str, scratch: str) -> ResourceError | None:
    """For what a worker or a tool said as it failed."""
    if "Too many open files" in text:
        return ResourceError(_FILES)
    if _NO_ADDRESS_SPACE.search(text) and (error := _address_space(math.inf)):
        return error
    if _NO_PROCESS.search(text):
        return ResourceError(_PROCESSES)
    if os.path.isdir(scratch):
        disk = shutil.disk_usage(scratch)
        if ("Disk quota exceeded" in text and scratch in text) or (disk.total and disk.free < LEAST_DISK):
            return ResourceError(f"{os.path.dirname(scratch)} has no space left. Point TMPDIR at another folder")
    return None
