"""Tells the errors that a job got over, and what a person says beside a traceback, from those that ended it."""

import re

from . import lines
from .catalog import Catalog
from .hits import Hit
from .logs import Log
from .tracebacks import Raised

#: What Python says above an exception that it only prints: in a destructor, at its start or exit, or while logging.
_IGNORED = re.compile(r"Exception ignored|Error in (?:atexit|sitecustomize)|Error processing line|--- Logging error")
_RAISED_BY_TRIALS = ("KeyError", "AttributeError", "ImportError", "HTTPError")
_IMPORT_FAILED = re.compile(r"No module named|cannot import name|[Ff]ailed to import")
_ABSENT = re.compile(rf"{_IMPORT_FAILED.pattern}|not found|[Cc]ould not (?:find|load)|cannot open shared")
_OF_A_BUILD = re.compile(r"setup\.py|cpp_extension|subprocess\.py|setuptools")
#: Compiled code that lacks a part raises others.
_OF_PLAIN_PYTHON = ("KeyError", "IndexError", "ValueError", "ZeroDivisionError")


def was_ignored(raised: Raised, log: Log) -> bool:
    is_a_finalizer = bool(raised.frames) and raised.frames[0].function == "_run_finalizers"
    return is_a_finalizer or bool(_IGNORED.search(log.between(raised.first_row - 1, raised.first_row)))


def left_out(hits: list[Hit], log: Log, known: Catalog) -> list[Hit]:
    """The hits that are no asides."""
    last_known = max((hit.row for hit in hits if hit.signature), default=0)
    last_traceback = max((hit.row for hit in hits if hit.has_frames), default=None)
    last_feature_test = _last_feature_test(log)
    ending = next((hit for hit in hits if hit.row == last_traceback), None)

    def is_aside(hit: Hit) -> bool:
        if _was_a_trial(hit) and hit.row + 2 < last_known:
            return True
        if not hit.raised and hit.row < last_feature_test:
            return True
        if "ld returned" in log.rows[hit.row].raw and lines.is_noise(log.between(hit.row - 1, hit.row)):
            return True  # the end of a trial of an optional library
        if ending and (_was_done_without(hit, ending, log, known) or _was_installed_since(hit, ending)):
            return True
        if hit.has_frames or last_traceback is None:
            return False
        was_survived = hit.signature is not None and hit.signature.survivable and hit.row < last_traceback
        return was_survived or lines.is_remark(log.rows[hit.row].raw)

    return [hit for hit in hits if not is_aside(hit)]


def _last_feature_test(log: Log) -> int:
    """A configure step compiles small programs to see what is there. Only the last one's failure is fatal."""
    if not re.search(r"(?m)^ *failure\.$", log.text):
        return 0
    tests = [number for number, row in enumerate(log.rows) if row.raw.lstrip().startswith("checking for ")]
    return max(tests, default=0)


def _was_a_trial(hit: Hit) -> bool:
    """Code tries one thing, such as an import, catches the failure, and goes on to its second choice."""
    if not hit.raised or not hit.raised.handled or hit.row < hit.raised.row:
        return False
    if hit.raised.frames and hit.raised.frames[0].is_standard_library and hit.raised.frames[0].function == "move":
        return True  # shutil tries to rename, and then copies
    is_absence = "No module named" in hit.raised.text or "cannot import name" in hit.raised.text
    return is_absence or (hit.level == "vague" and hit.raised.name in _RAISED_BY_TRIALS)


def _was_done_without(hit: Hit, ending: Hit, log: Log, known: Catalog) -> bool:
    """A library prints what it does not find, and goes on. The first row may be an issue's title."""
    row = log.rows[hit.row].raw
    if not ending.raised or not 0 < hit.row < ending.raised.first_row or not _ABSENT.search(row):
        return False
    if hit.raised and hit.raised.frames and not _was_caught(hit.raised):
        return False
    if _IMPORT_FAILED.search(row) and ending.frames.provider and ending.frames.provider not in row:
        is_a_module = ending.frames.missing is not None and ending.frames.missing.kind == "module"
        if is_a_module or ending.frames.change is not None:
            return True
    return _stands_alone(ending, known) or ("No module named" in row and _is_the_machines(ending, known))


def _was_installed_since(hit: Hit, ending: Hit) -> bool:
    """A later run has frames in the package that this one lacked."""
    missing = hit.frames.missing
    if not missing or missing.kind != "module" or not ending.raised or hit.row >= ending.raised.first_row:
        return False
    return any(frame.package == missing.owner for frame in ending.raised.frames)


def _is_the_machines(hit: Hit, known: Catalog) -> bool:
    """No missing module leads to a fault of the system's libraries, the driver or the GPU."""
    causes = hit.signature.causes if hit.signature and hit.level == "error" else ()
    return bool(causes) and known.causes[causes[0]].layer in ("system", "driver", "gpu")


def _was_caught(raised: Raised) -> bool:
    """Its traceback begins at the `try`, in a package, and not at the program's start."""
    return len(raised.frames) == 1 and bool(raised.frames[0].package)


def _stands_alone(hit: Hit, known: Catalog) -> bool:
    """It is a mistake in the program or its data, and no effect of something that is missing."""
    if not hit.raised or lines.lacks_something(hit.raised.text) or any(map(_OF_A_BUILD.search, hit.frames.paths)):
        return False
    if not hit.signature:
        return hit.raised.name in _OF_PLAIN_PYTHON
    layers = {known.causes[cause].layer for cause in hit.signature.causes}
    return not hit.signature.symptom and layers <= {"data", "project", "memory"}
