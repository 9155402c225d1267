"""The folder that `fix --apply` keeps in an environment, and what it shows of a run. Nothing is written here."""

import contextlib
import os

from ...platforms import files

#: envdoctor's own folder in a prefix: the lock, the rehearsal's copy and the record for undo.
STATE = ".envdoctor"
LOCK = "lock"
#: A snapshot's folder is named for its stage, and moves on by one rename, in this order.
APPLYING, APPLIED, LAST, UNDOING = "applying", "applied", "last", "undoing"
#: In a snapshot's folder. It is written last, so a snapshot exists once it does.
JOURNAL = "journal"


def busy(prefix: str) -> bool:
    """Whether an envdoctor is at work here."""
    with contextlib.suppress(OSError), open(os.path.join(prefix, STATE, LOCK), "rb") as file:
        return not files.try_lock(file.fileno(), shared=True)
    return False


def interrupted(prefix: str) -> bool:
    """Whether a killed run has left the environment half changed."""
    journals = [os.path.join(prefix, STATE, stage, JOURNAL) for stage in (APPLYING, UNDOING)]
    return any(map(os.path.exists, journals)) and not busy(prefix)
