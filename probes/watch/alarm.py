"""Reports a broken contract, and stops the script on an error. The doctor is started only to write the report."""

from __future__ import annotations

import contextlib
import itertools
import json
import linecache
import os
import subprocess
import sys
import sysconfig
import time
import traceback
from typing import Any, Iterable, NoReturn

from .. import libraries

OURS = os.path.dirname(os.path.dirname(__file__))
_settings: dict[str, Any] = {}
_found: list[dict[str, Any]] = []
_started, _process, _folder, _environment = time.monotonic(), os.getpid(), os.getcwd(), dict(os.environ)
checked = skipped = 0  # calls
stopped = False
#: How the script ended: its kind (see Script in the judge's evidence), a detail, and the last frames.
_ending: tuple[str, str, list[str]] = ("finished", "", [])


class InvalidInputError(RuntimeError):
    """Raised in a forked worker, whose pool would wait for ever if it just exited."""


def stop() -> NoReturn:
    """Unwinds the script, so that its files are closed. `except Exception` does not catch SystemExit."""
    raise SystemExit(1) if os.getpid() == _process else InvalidInputError("envdoctor stopped at an invalid input")


def configure(settings: str) -> None:
    """JSON with `reporter`, the command that writes a report, and `always`, whether a clean run wants one too."""
    _settings.update(json.loads(settings))


def _users_line() -> list[str]:
    frame: Any = sys._getframe()
    known = libraries.names()
    while frame:
        path, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        library = "-packages" in path or module.partition(".")[0] in known
        if module == "__main__" or not (library or path.startswith((OURS, "<", sysconfig.get_path("stdlib")))):
            return [f"at {path}:{frame.f_lineno}: {linecache.getline(path, frame.f_lineno).strip()}"]
        frame = frame.f_back
    return []


def _save(value: Any) -> str:
    """Never over an existing file. Returns a line for the report."""
    import torch

    try:
        for number in itertools.count(1):
            path = f"envdoctor-input-{number}.pt" if number > 1 else "envdoctor-input.pt"
            with contextlib.suppress(FileExistsError), open(path, "xb") as file:
                try:
                    torch.save(value, file)
                except BaseException:
                    os.remove(path)
                    raise
                break
    except Exception as error:
        return f"the input could not be saved: {error}"
    return f"the input is saved: envdoctor data {path}"


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _report(found: list[dict[str, Any]], final: bool) -> None:
    _flush()
    message = {
        "found": found,
        "final": final,
        "ending": ("stopped", "", []) if stopped else _ending,
        "checked": checked,
        "skipped": skipped,
        "seconds": time.monotonic() - _started,
    }
    # Descriptors stay open, for --output /dev/fd/3.
    subprocess.run(
        _settings["reporter"],
        input=json.dumps(message).encode(),
        cwd=_folder,
        env=_environment,
        check=False,
        close_fds=False,
    )


def raise_for(problems: Iterable[Any], where: str, value: Any) -> None:
    """Print each kind of warning once. At an error, save `value`, report, and stop."""
    global stopped
    for problem in sorted(problems, key=lambda problem: problem.severity != "error"):
        entry = {**problem._asdict(), "evidence": [*_users_line(), f"in {where}"]}
        if problem.severity == "error":
            stopped = True
            entry["evidence"].append(_save(value))
            _found.append(entry)
            _report(_found, final=True)
            stop()
        if all(problem.id != earlier["id"] for earlier in _found):
            _found.append(entry)
            _report([entry], final=False)


def note_ending(error: BaseException) -> None:
    """The script has ended with this exception, which may be its own call of sys.exit."""
    global _ending
    if isinstance(error, SystemExit):
        if error.code not in (None, 0):
            _ending = "exited", f"sys.exit({error.code!r})", []
    elif isinstance(error, KeyboardInterrupt):
        _ending = "unknown", "KeyboardInterrupt", []
    else:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(OURS)]
        trace = [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-4:]]
        _ending = "raised", traceback.format_exception_only(type(error), error)[-1].strip(), trace


def finish() -> None:
    if _settings["always"] and not stopped and os.getpid() == _process:
        _report(_found, final=True)
