"""What `envdoctor data` asks of a worker: load each file, and check what it holds."""

from __future__ import annotations

import errno
import gc
import os
import pickle
import zlib
from typing import Any, Sequence

import torch

from ..contracts.interface import DataFile, DataOptions
from ..contracts.problem import Problem
from ..contracts.walk import Checker
from ..worker.protocol import describe_error
from ..worker.results import FileContents, FileState
from . import formats, limits
from .errors import Refused, UnknownFormat, WrongChecksum
from .summary import Summary

_COMMITMENT_LIMIT = 1455


def examine_all(paths: Sequence[str], training: bool, classes: int | None, most_memory: int) -> list[FileContents]:
    torch.set_num_threads(1)  # the work is one pass over memory, and each thread's stack would count against the limit
    examined = []
    for path in paths:
        with limits.enforced(most_memory) as budget:
            examined.append(examine(path, training, classes, budget))
    return examined


def examine(path: str, training: bool, classes: int | None, budget: limits.Budget | None = None) -> FileContents:
    budget = budget or limits.Budget()
    summary, checker = Summary(), Checker(DataOptions(training, classes))
    gc.disable()  # loading makes millions of small objects, and frees none
    try:
        try:
            content = formats.load(path, budget)
        except WrongChecksum as member:
            summary.add([Problem("data-unreadable", f"{member} does not match its checksum, so its values are wrong")])
            return summary.contents(checker)._replace(state="damaged")
        except Exception as error:  # a damaged file can break any assumption about its layout
            return _not_read(*_why_not_loaded(error))
        try:
            file = DataFile(os.path.abspath(path), checker.options, lambda other: _neighbour(other, budget))
            summary.add(checker.check_file(content, file))
        except Exception as error:
            if not summary.has_errors():
                return _not_read(*_why_not_checked(error))
        return summary.contents(checker)
    finally:
        gc.enable()


def _neighbour(path: str, budget: limits.Budget) -> Any:
    try:
        return formats.load(path, budget) if os.path.isfile(path) else None
    except Exception:  # which is reported when its own turn comes
        return None


def _not_read(state: FileState, reason: str) -> FileContents:
    return FileContents(state, reason, [], {}, [])


def _limit_reached(error: Exception) -> str | None:
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, RecursionError):
        return f"it is nested over {limits.MOST_LEVELS} levels deep"
    is_torchs = isinstance(error, RuntimeError) and "allocate" in str(error)
    is_systems = getattr(error, "errno", None) == errno.ENOMEM or getattr(error, "winerror", None) == _COMMITMENT_LIMIT
    if isinstance(error, MemoryError) or is_torchs or is_systems:
        return "it takes more memory than is free, or than a file of its size may take"
    return None


def _why_not_loaded(error: Exception) -> tuple[FileState, str]:
    if reason := _limit_reached(error):
        return "refused", reason
    if isinstance(error, UnknownFormat):
        return "unknown format", ""
    if isinstance(error, (EOFError, pickle.UnpicklingError)):
        return "damaged", f"it is cut short or damaged ({error})"
    if isinstance(error, PermissionError):
        return "refused", "there is no permission to read it"
    if isinstance(error, OSError):
        return "damaged", error.strerror or str(error)
    if type(error) is ValueError:
        return "damaged", str(error)
    return "damaged", f"it is damaged ({describe_error(error)})"


def _why_not_checked(error: Exception) -> tuple[FileState, str]:
    if isinstance(error, (EOFError, OSError, zlib.error)):  # a table is read only as it is checked
        return _why_not_loaded(error)
    return "refused", _limit_reached(error) or f"it is not laid out as its names suggest ({describe_error(error)})"
