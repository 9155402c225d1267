"""This process's side of the run: whether it is watched, what it has checked, and how it tells the doctor."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from typing import Iterable

from . import events

if sys.platform == "win32":
    from ..platforms.windows import open_to_append as _opener
else:
    _opener = None

#: The run's folder. Empty while nothing is watched, as between two cells of a notebook.
folder = ""
ignored: frozenset[str] = frozenset()
checked = skipped = steps = extension_calls = 0
_main_process = 0
#: A process that is killed writes no last counts, so they are also written each time that they have grown this much.
_GROWTH_BETWEEN_WRITES = 8
_next_write = 1


def begin(run_folder: str, ignore: Iterable[str], main_process: int) -> None:
    global folder, ignored, _main_process
    folder, ignored, _main_process = run_folder, frozenset(ignore), main_process
    reset_counts()


def end() -> None:
    global folder
    folder = ""


def reset_counts() -> None:
    global checked, skipped, steps, extension_calls, _next_write
    checked = skipped = steps = extension_calls = 0
    _next_write = 1


def write(event: events.Event) -> None:
    # A child may outlive the run and its folder. One unbuffered write keeps the lines of several processes apart.
    if folder:
        path = os.path.join(folder, events.JOURNAL)
        with contextlib.suppress(OSError), open(path, "ab", buffering=0, opener=_opener) as file:
            file.write(events.encode(event))


def count_check() -> None:
    global checked, _next_write
    checked += 1
    if checked >= _next_write:
        _next_write = checked * _GROWTH_BETWEEN_WRITES
        write_counts()


def write_counts() -> None:
    if checked or skipped:
        write(events.Counts(os.getpid(), process_name(), checked, skipped, steps, extension_calls))


def is_main_process() -> bool:
    return os.getpid() == _main_process


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def rank() -> str | None:
    distributed = sys.modules.get("torch.distributed")
    if hasattr(distributed, "is_initialized") and distributed.is_initialized():  # type: ignore[union-attr]
        return str(distributed.get_rank())  # type: ignore[union-attr]
    if "multiprocessing.process" in sys.modules:
        process = sys.modules["multiprocessing.process"].current_process()
        if getattr(getattr(process, "_target", None), "__module__", "") == "torch.multiprocessing.spawn":
            return str(process._args[1])
    return os.environ.get("RANK", os.environ.get("LOCAL_RANK"))


def process_name() -> str:
    number = rank()
    parts = [] if number is None else [f"rank {number}"]
    worker = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", lambda: None)()
    if worker:
        parts.append(f"DataLoader worker {worker.id}")
    if not parts and not is_main_process():
        parts.append(f"child process {os.getpid()}")
    return ", ".join(parts)


def who() -> str:
    thread = "" if is_main_thread() else f"thread {threading.current_thread().name}"
    return ", ".join(filter(None, [process_name(), thread]))
