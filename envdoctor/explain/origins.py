"""What an error is known to follow from: a kernel's assertion, a step of the job's script, or the
scheduler's ending of the job."""

import re

from . import survival
from .catalog import LEVELS
from .hits import Hit
from .logs import Log
from .search import MESSAGE_ROWS

#: The signature of the line that a GPU kernel prints when its assert fails.
_KERNEL_ASSERTION = "kernel-assertion"
#: After that, any call to CUDA may raise one of these, with a message about something else.
_RAISED_AFTER_AN_ASSERTION = ("RuntimeError", "AcceleratorError", "OutOfMemoryError", "DistBackendError")
_INTERRUPTED = "interrupted"
_INSTALLING = re.compile(r"setup\.py|pip3? install|No matching distribution|satisfies the requirement")
_IN_AN_ENVIRONMENT = re.compile(r"env.{0,200}site-packages")
_MODULE_WITHOUT_PYTHON = re.compile(r"""(?i)["'](?:cuda|cudnn|gcc|nccl)""")


def assertion_behind(hit: Hit, serious: list[Hit]) -> Hit | None:
    """A kernel's output waits for the next synchronisation, so it may also come below the traceback that it caused."""
    if not hit.raised or not hit.raised.name.endswith(_RAISED_AFTER_AN_ASSERTION):
        return None
    row = next((each.row for each in serious if each.name == _KERNEL_ASSERTION), None)
    if row is None or row > hit.raised.row + MESSAGE_ROWS:
        return None
    return next(each for each in serious if each.row == row)


def sender_of_a_signal(hit: Hit, hits: list[Hit]) -> Hit | None:
    """Slurm gives its reason above the signal, and LSF below it. A job that is over a limit is also cancelled."""
    if not hit.signature or not (hit.signature.is_a_signal or hit.signature.sends_a_signal):
        return None
    senders = [each for each in hits if each.sends_a_signal]
    if hit.causes:  # a job may hang after the kernel has killed one of its processes, and be cancelled later
        senders = [each for each in senders if each.row <= hit.row]
    return min(senders, key=_vagueness, default=None)


def _vagueness(hit: Hit) -> tuple[int, bool]:
    return LEVELS.index(hit.level), bool(hit.signature and hit.signature.catch_all)


def limit_of_a_healthy_job(serious: list[Hit]) -> Hit | None:
    """What ended the job from outside. It also reaches a time limit where the others wait for a process that died."""
    sender = next((hit for hit in serious if hit.sends_a_signal), None)
    for hit in (each for each in serious if sender and each.row < sender.row):
        if hit.level == "error" or not survival.left_every_process_alive(hit):
            return None
    return sender


def interrupt_around(hit: Hit, hits: list[Hit]) -> Hit | None:
    """Ctrl-C may come while code is handling an error that it expected."""
    interrupts = [each for each in hits if each.name == _INTERRUPTED and each.has_frames]
    if not interrupts or not hit.raised or not hit.raised.handled or hit.level == "error":
        return None
    chain = (each.raised for each in hits if each.raised and hit.row <= each.row < interrupts[0].row)
    return interrupts[0] if all(each.handled or each is interrupts[0].raised for each in chain) else None


def failed_activation_before(hit: Hit, serious: list[Hit]) -> Hit | None:
    """The wrong Python lacks a package, or cannot read the code. Frames in an environment show that one was active."""
    if not hit.raised or not (hit.frames.missing_module or hit.raised.name == "SyntaxError"):
        return None
    if any(map(_IN_AN_ENVIRONMENT.search, hit.frames.paths)):
        return None
    before = (each for each in serious if each.row < hit.raised.first_row)
    failed = (each for each in before if each.signature and each.signature.skips_activation)
    return next((each for each in failed if not _MODULE_WITHOUT_PYTHON.search(each.frames.message)), None)


def failed_step_before(hit: Hit, serious: list[Hit]) -> list[Hit]:
    """A script goes on after a step that failed, and then lacks that step's output. These are that step's errors."""
    if not hit.raised or hit.raised.name != "FileNotFoundError":
        return []
    if hit.causes[:1] not in ((), ("file-missing",)):  # such as a tool or a library
        return []
    before = [each for each in serious if each.row < hit.raised.first_row and each.has_frames]
    return [each for each in before if each.raised and not each.raised.handled]


def failed_install_before(hit: Hit, serious: list[Hit], log: Log) -> list[Hit]:
    """A script goes on after an install that failed, and then lacks the module. These are that install's errors."""
    if not hit.raised or not hit.frames.missing_module:
        return []
    before = [each for each in serious if each.row < hit.raised.first_row]
    return before if any(_is_of_an_install(each, log) for each in before) else []


def _is_of_an_install(hit: Hit, log: Log) -> bool:
    return hit.layer == "toolkit" or bool(hit.causes and _INSTALLING.search(log.rows[hit.row].raw))
