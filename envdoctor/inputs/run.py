"""`envdoctor run`: starts the script with the watcher in it, follows what that writes, and reports once."""

import contextlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from .. import probes
from ..checking.options import validate
from ..gather import job
from ..model.errors import UsageError
from ..model.options import Options
from ..platforms import layout
from ..platforms.foreground import ScriptProcess, exit_as
from ..probes.watch import events
from ..report.delivery import Delivery, ReportOptions
from .run_journal import Journal
from .run_report import Reporter

_POLL_SECONDS = 0.1
#: After an error, how long the script has to end by itself: if it was stopped, and if only a thread or a child was.
_TIME_TO_CLEAN_UP, _TIME_TO_NOTICE = 30.0, 3.0
_TIME_AFTER_INTERRUPT = 10.0


def start(
    python: str, script: Sequence[str], is_module: bool, ignore: Sequence[str], options: ReportOptions
) -> NoReturn:
    """`script` is its name and its arguments."""
    delivery = Delivery(options, job.read(os.environ), script)  # refuses a bad --output now, and not after the training
    validate(Options(ignore=tuple(ignore)), None)
    command = [python, *_arguments(python, script, is_module)]
    with tempfile.TemporaryDirectory(prefix="envdoctor-run-", ignore_cleanup_errors=True) as name:
        journal = Journal(Path(name), tuple(ignore))
        reporter = Reporter(journal, delivery, python)
        reporter.save_draft()
        code = _follow(ScriptProcess(command, _prepare(journal.folder, ignore)), journal, reporter)
        report = reporter.report(code)
        reporter.deliver(report)
    exit_as(1 if code == 0 and report.verdict == "fail" else code)


def _arguments(python: str, script: Sequence[str], is_module: bool) -> list[str]:
    if not script:
        raise UsageError("name the script to run")
    if is_module:
        return ["-m", *script]
    if script[0] in ("python", "python3") and len(script) > 1:  # the user has put `envdoctor run` before a command
        return list(script[1:]) if script[1].startswith("-") else _arguments(python, script[1:], is_module=False)
    if os.path.isfile(script[0]):
        return list(script)
    if command := layout.python_command(python, script[0]):
        return [command, *script[1:]]
    raise UsageError(f"{script[0]}: no such script. Give the path of one, as in: envdoctor run train.py")


def _prepare(folder: Path, ignore: Sequence[str]) -> dict[str, str]:
    """Returns the environment in which any Python starts with the watcher."""
    shutil.copy(Path(events.__file__).with_name("startup.py"), folder / "sitecustomize.py")
    settings = {"probes": os.path.realpath(probes.__file__), "ignore": list(ignore)}
    (folder / events.SETTINGS).write_text(json.dumps(settings), encoding="utf-8")
    entries = [str(folder), os.environ["PYTHONPATH"]] if "PYTHONPATH" in os.environ else [str(folder)]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(entries)}


def _follow(process: ScriptProcess, journal: Journal, reporter: Reporter) -> int:
    """Returns the script's exit code, or 1 after an error."""
    with process.taking_signals():
        code = None
        while code is None and not journal.error:
            code = process.wait(_POLL_SECONDS)
            with contextlib.suppress(OSError):  # a closed terminal, or a swept /tmp, must not cost the training
                reporter.warn(journal.read())
        if journal.error:
            _end(process, journal)
    return 1 if code is None or journal.error else code


def _end(process: ScriptProcess, journal: Journal) -> None:
    """Whoever waits for the thread, the worker or the rank that was stopped may wait for ever."""
    process.note_descendants()
    _wait(process, _TIME_TO_CLEAN_UP, journal.is_cleaning_up)
    if _wait(process, _TIME_TO_NOTICE) is None:
        process.interrupt()
        _wait(process, _TIME_AFTER_INTERRUPT)
    process.kill()


def _wait(process: ScriptProcess, seconds: float, as_long_as: Callable[[], bool] = lambda: True) -> int | None:
    deadline = time.monotonic() + seconds
    code = process.wait(0)
    while code is None and time.monotonic() < deadline and as_long_as():
        code = process.wait(_POLL_SECONDS)
    return code
