"""Whether an error that a job printed, and got past, can account for the one that ended it."""

import re

from . import lines, survival
from .hits import Hit
from .logs import Log
from .rows import Row
from .tracebacks import installed_package

_ABSENT = re.compile(
    r"No module named|cannot import name|[Ff]ailed to (?:import|load)|not found|[Cc]ould not (?:find|load)"
    r"|cannot open shared|not installed"
)
#: What code raises when it uses a part that it has not got, without saying which package that is from.
_LACKS_A_PART = re.compile(r"not (?:defined|available)|NotImplemented|takes no arguments|NoneType' object is not call")
_ROWS_JUST_ABOVE = 3
_FILE = re.compile(r"\b[\w-]{1,100}\.\w{1,12}\b")
#: A part of another traceback, or what a program says to announce one.
_OF_A_TRACEBACK = re.compile(r"^\s\s|above exception|^Exception in |:\s*$|Error executing job")
_OF_A_BUILD = re.compile(r"setup\.py|cpp_extension|subprocess\.py|setuptools")
#: Compiled code that lacks a part raises others.
_OF_PLAIN_PYTHON = ("KeyError", "IndexError", "ValueError", "ZeroDivisionError")
_OF_WAITING_IN_VAIN = ("Empty", "BrokenPipeError")
#: After a kernel that did not run, or a fault of the GPU, any result may be wrong.
_SPOILING = (
    "extension-missing-arch", "torch-missing-arch", "extension-kernel-bug", "kernel-assertion", "gpu-hardware",
    "gpu-watchdog", "driver-too-old", "driver-ptx-too-new",
)  # fmt: skip


def spoils_results(hit: Hit) -> bool:
    return hit.level == "error" and any(cause in _SPOILING for cause in hit.causes[:1])


def may_have_led_to(earlier: Hit, ending: Hit, log: Log) -> bool:
    """Where the log leaves it open, it may."""
    if spoils_results(earlier) or any(map(_OF_A_BUILD.search, ending.frames.paths)):
        return True
    packages = _packages_named(earlier, log)
    if packages & _words_of(ending) or set(earlier.causes[:1]) & set(ending.causes[1:]):
        return True
    if _ABSENT.search(log.rows[earlier.row].raw):
        if _lacks_a_part(ending):
            return True
        if packages and ending.has_frames:
            return False
    if survival.is_said_to_go_on(earlier, log):
        return False
    if _may_be_of_another_process(ending):
        return True
    if log.shows_progress(earlier.row, ending.row):
        return False
    is_of_the_same_kind = earlier.layer in ("data", "memory", ending.layer or "")
    return is_of_the_same_kind or not ending.has_frames or not _explains_itself(ending)


def _may_be_of_another_process(hit: Hit) -> bool:
    """That one may go on for a long time before it misses the one that died."""
    reports_a_death = hit.signature is not None and hit.signature.reports_a_death
    if hit.raised and hit.raised.name in _OF_WAITING_IN_VAIN:
        return True
    return reports_a_death or "rank-lost" in hit.causes or lines.only_passes_on(hit.frames.message)


def _packages_named(hit: Hit, log: Log) -> set[str]:
    """In its own line. Its `frames` may be those of the traceback below."""
    row, missing = log.rows[hit.row].raw, hit.frames.missing
    named = [*hit.frames.named_in(row), installed_package(row), hit.signature.package if hit.signature else None]
    if missing and missing.kind in ("module", "member"):
        named += [missing.owner.partition(".")[0], missing.owner.rpartition(".")[2]]
    if hit.raised and hit.has_frames:  # it caught the error
        named.append(hit.raised.frames[0].package)
    return {name.lower().replace("-", "_") for name in named if name} - {"torch"}


def _words_of(hit: Hit) -> set[str]:
    """Those of its message and its frames, leaving out the folders above an installed package."""
    frames = (f"{frame.short_path} {frame.code}" for frame in hit.frames.frames)
    return set(re.findall(r"\w+", " ".join([hit.frames.message, *frames]).lower().replace("-", "_")))


def _lacks_a_part(hit: Hit) -> bool:
    missing = hit.frames.missing
    is_of_none = missing is not None and missing.owner == "NoneType" and hit.signature and hit.signature.symptom
    return bool(_LACKS_A_PART.search(hit.frames.message) or is_of_none or hit.frames.compiled_name)


def _explains_itself(hit: Hit) -> bool:
    """It is a known fault, or a mistake in the program, and no effect of something that is missing."""
    if not hit.raised or (lines.lacks_something(hit.raised.text) and not hit.frames.change):
        return False
    if not hit.signature:
        return hit.raised.name in _OF_PLAIN_PYTHON
    if hit.signature.symptom or hit.raised.name == "FileNotFoundError":
        return False
    follows_from_others = hit.level == "vague" and bool(hit.causes)
    return not follows_from_others and "empty-tensor" not in hit.causes


def complaint_before(hit: Hit, log: Log) -> int | None:
    """The row of a failure that was told just above the hit's traceback. One about the same file comes first.

    One that has the hit's own message adds nothing.
    """
    if not hit.raised or not hit.has_frames:
        return None
    start = hit.raised.first_row
    above = range(max(0, start - _ROWS_JUST_ABOVE), start)
    rows = [row for row in above if _is_a_complaint(log.rows[row]) and not log.shows_progress(row, start)]
    message = hit.raised.text.partition(": ")[2]
    rows = [row for row in rows if not message or message not in log.rows[row].raw]
    files = _FILE.findall(hit.raised.text)
    return min(rows, key=lambda row: not any(file in log.rows[row].raw for file in files), default=None)


def _is_a_complaint(row: Row) -> bool:
    if _OF_A_TRACEBACK.search(row.raw) or lines.is_exception(row.text):
        return False
    if lines.is_remark(row.text) or lines.is_logged_as_a_warning(row.raw):
        return False
    return lines.tells_of_failure(row.text) or lines.complains(row.text)


def another_error(first: Hit, hits: list[Hit]) -> Hit | None:
    """What ended the job from outside, or else its last traceback, unless that only repeats or passes on the first."""
    sender = next((hit for hit in reversed(hits) if hit.sends_a_signal and hit.level != "warning"), None)
    if sender and sender.row > first.row and not first.sends_a_signal:
        return sender
    tracebacks = {
        hit.row: hit for hit in reversed(hits) if hit.ends_a_traceback
    }  # the best hit of each, the last first
    own = (hit for hit in tracebacks.values() if hit.level != "warning" and not _may_be_of_another_process(hit))
    last = next(own, None)
    if not last or last.row <= first.row or last.raised is first.raised:
        return None
    if spoils_results(first) or any(map(_OF_A_BUILD.search, last.frames.paths)):
        return None
    between = [hit.raised for row, hit in tracebacks.items() if hit.raised and first.row <= row < last.row]
    is_chained = first.has_frames and all(each.is_chained for each in between)
    repeats_it = first.frames.message[:60] in last.frames.message
    return None if is_chained or repeats_it else last
