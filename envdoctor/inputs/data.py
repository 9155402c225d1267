"""`envdoctor data`: has workers examine the files."""

import contextlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil

from ..model.errors import UsageError
from ..model.report import Report
from ..model.steps import CUT_SHORT
from ..probes.worker import calls
from ..probes.worker.results import FileContents
from ..workers.outcome import Outcome, skipped
from ..workers.supervisor import Supervisor
from ..workers.worker import DISK_SECONDS, Worker
from .files import File, find
from .tally import Tally

#: On top of the deadline for a step, a call gets a second for this many bytes.
_BYTES_A_SECOND = 1 << 20
#: Small files go to the worker together, since a call costs as much as checking one.
_FILES_A_CALL, _BYTES_A_CALL = 128, 32 << 20
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")
_MOST_WORKERS = 4

_Examined = tuple[File, Outcome[FileContents]]


def examine(supervisor: Supervisor, python: str, paths: list[str], training: bool, classes: int | None) -> Report:
    files = find(paths)
    tally = Tally(paths, several=sum(file.kind != "not data" for file in files) > 1)
    to_read = [file for file in files if file.kind == "to read"]
    with supervisor.naming_shortages(), _current_folder_unsearched():
        if to_read:
            for file, outcome in _Reader(_start(supervisor, python), training, classes).read(to_read):
                tally.add(file, outcome)
    for file in files:
        if file.kind != "to read":
            tally.add_unopened(file)
    return tally.judged(supervisor.cancelled)


def _start(supervisor: Supervisor, python: str) -> Worker:
    """The current folder may be the downloaded data itself, so nothing is imported from it."""
    parent = supervisor.start(python)
    imported = parent.call(DISK_SECONDS, calls.import_torch, as_script=False, variables={})
    if imported.status != "skipped" and not imported.passed:
        raise UsageError(
            f"reading tensors takes torch, and {python} cannot import it ({imported.detail}). Use --python"
        )
    return parent


@contextlib.contextmanager
def _current_folder_unsearched() -> Iterator[None]:
    """For new workers. An empty entry stands for it too, and `PYTHONPATH=$PYTHONPATH:/code` leaves one."""
    before = {name: os.environ[name] for name in _SEARCH_PATHS if name in os.environ}
    here = os.path.realpath(".")
    for name, entries in before.items():
        os.environ[name] = os.pathsep.join(each for each in entries.split(os.pathsep) if os.path.realpath(each) != here)
    try:
        yield
    finally:
        os.environ.update(before)


def _batches(files: list[File]) -> Iterator[list[File]]:
    batch: list[File] = []
    size = 0
    for file in files:
        if batch and (len(batch) == _FILES_A_CALL or size + file.size > _BYTES_A_CALL):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    yield batch


class _Reader:
    """Reads with a few forks of the parent, one for each thread."""

    def __init__(self, parent: Worker, training: bool, classes: int | None) -> None:
        self._parent, self._training, self._classes = parent, training, classes
        self._most_memory = psutil.virtual_memory().available * 3 // 4
        self._of_thread = threading.local()
        self._large_file = threading.Lock()  # one such may need all the memory

    def read(self, files: list[File]) -> Iterator[_Examined]:
        with ThreadPoolExecutor(min(_MOST_WORKERS, os.cpu_count() or 1)) as pool:
            try:
                for examined in pool.map(self._read_batch, _batches(files)):
                    yield from examined
            except BaseException:  # such as Ctrl-C in a notebook; leaving the pool waits for its threads
                self._parent.supervisor.cancel()
                raise

    def _read_batch(self, batch: list[File]) -> list[_Examined]:
        """A file that ends the worker is found by trying each on its own."""
        outcome = self._call(batch)
        if outcome.passed:
            return [(file, Outcome("passed", each)) for file, each in zip(batch, outcome.value, strict=True)]
        if outcome.status == "skipped":  # the user has stopped the check
            return []
        if len(batch) == 1:
            return [(batch[0], Outcome(outcome.status, detail=outcome.detail))]
        return [examined for file in batch for examined in self._read_batch([file])]

    def _call(self, batch: list[File]) -> Outcome[list[FileContents]]:
        if self._parent.supervisor.cancelled:
            return skipped(CUT_SHORT)
        worker: Worker = getattr(self._of_thread, "worker", None) or self._parent.fork()
        size, paths = sum(file.size for file in batch), [os.path.abspath(file.path) for file in batch]
        seconds = DISK_SECONDS + size / _BYTES_A_SECOND
        with self._large_file if size > _BYTES_A_CALL else contextlib.nullcontext():
            outcome = worker.call(seconds, calls.examine_files, paths, self._training, self._classes, self._most_memory)
        self._of_thread.worker = None if worker.death else worker
        if worker.death:
            worker.close()
        return outcome
