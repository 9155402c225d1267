"""The signs that a job went on after an error."""

import re

from . import lines
from .hits import Hit
from .logs import Log
from .tracebacks import Raised

#: What Python says above an exception that it only prints: in a destructor, at its start or exit, or while logging.
_IGNORED = re.compile(r"Exception ignored|Error in (?:atexit|sitecustomize)|Error processing line|--- Logging error")
#: What stands above a traceback that a logger writes, or that ends only a thread.
_ANNOUNCED = re.compile(r"\b(?:ERROR|WARNING)\b|Exception in (?:thread|callback)")
#: What a logger says above an error that the program does without, and below it.
_WILL_GO_ON = re.compile(r"(?i)skip|retry|attempt \d|disabl|continuing|fall(?:ing)? back|optional|ignoring")
_GOES_ON = re.compile(r"\b(?:Ignoring|Falling back|Retrying|Continuing|Proceeding)\b")
#: The line itself tells of the end of a process.
_ENDED = re.compile(r"(?i)kill|core dumped|segmentation|abort|terminat|cancel|exit")
#: More rows of any kind than this are not the rest of an error's message.
_MANY_ROWS = 60
_STARTS_A_WORKER = ("_bootstrap", "_bootstrap_inner", "_wrap", "_worker_loop", "worker", "")


def was_ignored(raised: Raised, log: Log) -> bool:
    is_a_finalizer = bool(raised.frames) and raised.frames[0].function == "_run_finalizers"
    is_logged_as_a_warning = bool(raised.frames) and lines.is_logged_as_a_warning(log.rows[raised.row].raw[: raised.at])
    return is_a_finalizer or is_logged_as_a_warning or bool(_IGNORED.search(_above(raised, log)))


def is_only_a_warning(hit: Hit, log: Log) -> bool:
    """The other hits of that level tell that something failed, and not why."""
    if hit.raised and hit.ends_a_traceback:
        return was_ignored(hit.raised, log)
    if hit.signature and hit.signature.level == "warning":
        return not hit.signature.catch_all and not lines.is_exception(log.rows[hit.row].text)
    row = log.rows[hit.row].raw
    return not lines.only_passes_on(row) and not lines.is_at_a_debuggers_prompt(row)


def was_announced(hit: Hit, log: Log) -> bool:
    """Whether something caught it, if it has a traceback."""
    return not hit.raised or not hit.has_frames or bool(_ANNOUNCED.search(_above(hit.raised, log)))


def is_said_to_go_on(hit: Hit, log: Log) -> bool:
    if hit.raised and hit.has_frames:
        return was_announced(hit, log) and bool(_WILL_GO_ON.search(_above(hit.raised, log)))
    return bool(_GOES_ON.search(log.between(hit.row + 1, hit.row + 2)))


def was_outlived(hit: Hit, log: Log) -> bool:
    """Whether the job made progress after the last time that it told of this error.

    A program's buffered output may come below the error that ended it, so such a one takes a good ending too.
    """
    last_row = _last_row(hit)
    if hit.sends_a_signal or not log.shows_progress(last_row, len(log.rows)):
        return False
    may_be_fatal = not was_announced(hit, log) or _ENDED.search(log.rows[hit.row].raw)
    return not may_be_fatal or lines.tells_of_success(log.rows[-1].text)


def was_left_behind(hit: Hit, log: Log) -> bool:
    """Much output of any kind also shows that a script went on after a command that failed.

    What follows in a person's report is no output.
    """
    if was_outlived(hit, log):
        return True
    if not hit.signature or not (hit.signature.survivable or hit.signature.skips_activation) or hit.has_frames:
        return False
    return len(log.rows) - _last_row(hit) > _MANY_ROWS and not log.is_a_report


def _last_row(hit: Hit) -> int:
    return max(hit.row, hit.raised.tellings[-1][-1] if hit.raised else 0)


def left_every_process_alive(hit: Hit) -> bool:
    """A package that catches an error and prints it begins the traceback in its own code. Hydra, which prints a fatal
    one, begins it in the user's."""
    if not hit.raised or not hit.has_frames:
        if not hit.signature:
            return bool(hit.raised)  # as conda words its complaints
        return hit.signature.skips_activation or "tool-missing" in hit.causes
    outermost = hit.raised.frames[0]
    starts_a_process = outermost.starts_a_program or outermost.function in _STARTS_A_WORKER
    return hit.raised.handled or (bool(outermost.package) and not starts_a_process)


def was_only_printed(hit: Hit, ending: Hit, log: Log) -> bool:
    """The traceback of an error that was caught begins at its `try`, and that of a thread at the thread's start."""
    if not hit.raised or not hit.raised.frames:
        return True
    if hit.raised.is_chained:
        return False
    first = hit.raised.frames[0]
    if was_announced(hit, log) or (first.package and first.code.startswith(("import ", "from "))):
        return True
    if not ending.raised or not ending.raised.frames:
        return False
    later = ending.raised.frames[0]
    got_further = later.path == first.path and int(later.line or 0) > int(first.line or 0) > 0
    has_main_ended = later.starts_a_program and (got_further or not first.starts_a_program)
    return has_main_ended or log.shows_progress(hit.row, ending.row)


def _above(raised: Raised, log: Log) -> str:
    return log.rows[raised.first_row - 1].raw if raised.first_row else ""
