"""Checks the options of a check before anything runs."""

import difflib
import math
import os
import re

from ..model.errors import UsageError
from ..model.job import Job
from ..model.options import Options
from ..model.units import parse_memory
from ..platforms.layout import ENVIRONMENT_MARKS
from ..tables import gpus


def validate(options: Options, job: Job | None) -> None:
    """Raises UsageError."""
    if options.depth not in ("quick", "default", "deep"):
        raise UsageError(f"the depth is quick, default or deep, not {options.depth!r}")
    if options.min_gpus < 0:
        raise UsageError("--min-gpus cannot be negative")
    for name, seconds in (("--timeout", options.timeout), ("--duration", options.duration)):
        if seconds is not None and not (math.isfinite(seconds) and 0 < seconds <= 86400):
            raise UsageError(f"{name} is a number of seconds, above 0 and up to 86400")
    if options.min_free_memory is not None:
        parse_memory(options.min_free_memory, 0)
    for target in options.targets:
        gpus.resolve(target)
    if options.target_driver is not None and not re.fullmatch(r"\d{3}(\.\d{1,3}){0,2}", options.target_driver):
        raise UsageError(f"--target-driver takes a driver's version, such as 535.104.05, not {options.target_driver!r}")
    if options.distributed and not job:
        raise UsageError("--distributed needs a launcher: start it with srun, or with torchrun --no-python")
    _validate_probe_files(options)
    if options.project is not None:
        _validate_project(options.project)
    for pattern in options.ignore:
        from ..judge import KINDS

        kind = pattern.partition(":")[0]
        if kind not in KINDS:
            close = difflib.get_close_matches(kind, KINDS, n=1)
            hint = f"did you mean {close[0]}?" if close else "give the id that follows `error` or `warning` in a report"
            raise UsageError(f"--ignore: no finding is called {kind!r}; {hint}")


def _has_any(folder: str, *names: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def _validate_project(path: str) -> None:
    if not os.path.exists(path):
        raise UsageError(f"PROJECT: there is no file or folder {path!r}")
    if os.path.isdir(path):
        is_environment = _has_any(path, *ENVIRONMENT_MARKS)
        if is_environment and not _has_any(path, "requirements.txt", "pyproject.toml", "setup.py"):
            raise UsageError(f"PROJECT: {path} is an environment; name it with --python")
    elif not os.path.isfile(path) or not path.lower().endswith((".txt", ".in", ".yml", ".yaml", ".toml")):
        raise UsageError(f"PROJECT is a folder, or a requirements, environment or pyproject file, and {path} is not")


def _validate_probe_files(options: Options) -> None:
    if options.probes and options.depth == "quick":
        raise UsageError("--probe needs torch, and --quick never imports it")
    names = [os.path.basename(path) for path in options.probes]
    for path, name in zip(options.probes, names, strict=True):
        if not os.path.isfile(path) or not name.endswith(".py"):
            raise UsageError(f"--probe: {path} is not a Python file; give the path of a .py that defines PROBES")
        if names.count(name) > 1:
            raise UsageError(f"--probe: two files are called {name}, and a report could not tell them apart")
