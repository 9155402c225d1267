"""What watched processes tell the doctor. Each appends lines of JSON to one file, in a folder made for the run."""

from __future__ import annotations

import json
from typing import NamedTuple, Optional, Sequence, Union

JOURNAL = "journal"
SETTINGS = "settings.json"
#: Holds the id of the script's own process.
MAIN_PROCESS = "main"
#: Follows a process's id, in the name of the file that gets its stack if a signal ends it.
STACK_SUFFIX = ".stack"
LAUNCH_FAILED = "extension-launch-failed"


class Found(NamedTuple):
    """An invalid input, or a failed launch."""

    id: str
    severity: str
    message: str
    advice: str
    evidence: Sequence[str]
    who: str  # "rank 1, DataLoader worker 0". Empty for the main thread of a script that has no rank.
    saved: Optional[str] = None  # a file in the run's folder, which holds the input
    is_seen_by_data: bool = False  # `envdoctor data` finds a problem in that file
    #: The message of the exception that torch raised for it. The finding stands only if the script dies of that.
    raised: Optional[str] = None
    binary: Optional[str] = None  # the extension whose launch failed
    #: The script's own main thread has been stopped, and so is on its way out.
    ends_script: bool = False


class Death(NamedTuple):
    """A process or a thread has ended by an exception or a signal."""

    of: str  # "script", "process" or "thread"
    who: str
    summary: str
    stack: Sequence[str]
    log: str  # all that Python would print, for `explain`


class Counts(NamedTuple):
    """What one process has checked so far."""

    process: int
    who: str
    checked: int
    skipped: int
    steps: int
    extension_calls: int


class Joining(NamedTuple):
    """The script's main thread has ended, and Python now waits for others, which may be waiting for it."""

    threads: int


Event = Union[Found, Death, Counts, Joining]
_KINDS = {kind.__name__: kind for kind in (Found, Death, Counts, Joining)}


def encode(event: Event) -> bytes:
    return json.dumps([type(event).__name__, *event]).encode() + b"\n"


def decode(line: bytes) -> Event:
    kind, *fields = json.loads(line)
    event: Event = _KINDS[kind](*fields)
    return event
