"""Tells when it is the machine's limits that stop envdoctor, so that no package is blamed for that."""

import re

from ..model.errors import ResourceError

#: A check of eight GPUs has about half of this open at once.
LEAST_FILES = 64

_FILES = "too few open files are allowed. Raise the limit with `ulimit -n 1024`"
_PROCESSES = "no more processes or threads may be started. Raise `ulimit -u` or the container's limit on process ids"
_NO_PROCESS = re.compile(
    r"(?i)(?:fork|spawn\w*|cannot run \S+): Resource temporarily unavailable|cannot fork|can't start new thread"
    r"|pthread_create failed|thread creation failed"
)


def check_limits() -> None:
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if 0 <= limit < LEAST_FILES:
        raise ResourceError(f"{_FILES} (it is {limit})")


def in_text(text: str) -> ResourceError | None:
    """For what a worker or a tool said as it failed."""
    if "Too many open files" in text:
        return ResourceError(_FILES)
    return ResourceError(_PROCESSES) if _NO_PROCESS.search(text) else None
