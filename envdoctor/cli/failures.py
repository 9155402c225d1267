"""The message and the exit code of a command that could not do its work."""

import errno
import sys

from ..model.errors import ResourceError, UsageError
from . import streams

WRONG_USAGE = 2
UNFINISHED = 3

_NO_PROCESSES = "no more processes or threads can be started; see `ulimit -u` and the job's limits"
_NO_MEMORY = "out of memory; see `ulimit -v` and the job's limits"
_CAUSES = {
    errno.EMFILE: "too many open files; raise `ulimit -n`",
    errno.ENFILE: "too many open files on this machine",
    errno.EAGAIN: _NO_PROCESSES,
    errno.ENOMEM: _NO_MEMORY,
    errno.ENOSPC: "no space left on the device that it writes to",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "a file is larger than `ulimit -f` allows",
    errno.EIO: "a disk or the terminal gave an input/output error",
}


def report(error: Exception) -> int:
    """Say why on standard error, and return the exit code."""
    streams.drop_unwritten()
    if isinstance(error, UsageError | ResourceError):
        return _report_message(error)
    if cause := _outside_cause(error):
        streams.say(f"envdoctor: could not finish: {cause}")
        return UNFINISHED
    sys.__excepthook__(type(error), error, error.__traceback__)  # Python's own traceback, which shows no variables
    streams.say("envdoctor: could not finish. This is a bug in envdoctor, not a verdict.")
    streams.drop_unwritten()
    return UNFINISHED


def _report_message(error: UsageError | ResourceError) -> int:
    try:
        from ..report.inert import inert
    except OSError as shortage:  # with no file left to open, nothing can be imported
        return report(shortage)
    streams.say(f"envdoctor: {inert(str(error))}")
    if isinstance(error, UsageError) and (cause := _deleted_folder(error.__context__)):
        streams.say(f"envdoctor: {cause}")  # the message itself says only "No such file"
    return WRONG_USAGE if isinstance(error, UsageError) else UNFINISHED


def _outside_cause(error: Exception) -> str | None:
    """What the machine denied us, or None if the fault is ours."""
    if isinstance(error, OSError) and error.errno in _CAUSES:
        return _CAUSES[error.errno]
    if isinstance(error, RuntimeError) and str(error) == "can't start new thread":
        return _NO_PROCESSES
    if isinstance(error, MemoryError):
        return _NO_MEMORY
    return _deleted_folder(error)


def _deleted_folder(error: BaseException | None) -> str | None:
    """The message for a file that was not found because the current folder is gone."""
    if isinstance(error, FileNotFoundError):
        from ..gather.active_python import require_current_folder

        try:
            require_current_folder()
        except ResourceError as deleted:
            return str(deleted)
    return None
