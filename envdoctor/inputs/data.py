"""`envdoctor data`: has workers examine the files."""

import os
from collections.abc import Iterator

import psutil

from ..model.errors import UsageError
from ..model.report import Report
from ..probes.worker import calls
from ..probes.worker.results import FileContents
from ..workers.outcome import Outcome
from ..workers.session import DISK_SECONDS
from ..workers.supervisor import Supervisor
from ..workers.worker import Worker
from .files import File, find
from .tally import Tally

#: On top of the deadline for a step, a call gets a second for this many bytes.
_BYTES_A_SECOND = 1 << 20
#: Small files go to the worker together, since a call costs as much as checking one.
_FILES_A_CALL, _BYTES_A_CALL = 128, 32 << 20
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")


def examine(supervisor: Supervisor, python: str, paths: list[str], training: bool, classes: int | None) -> Report:
    files = find(paths)
    tally = Tally(paths, several=sum(file.kind != "not data" for file in files) > 1)
    to_read = [file for file in files if file.kind == "to read"]
    with supervisor.naming_shortages():
        if to_read:
            reader = _Reader(_start(supervisor, python), training, classes)
            for batch in _batches(to_read):
                for file, outcome in reader.read(batch):
                    tally.add(file, outcome)
                if supervisor.cancelled:
                    break
    for file in files:
        if file.kind != "to read":
            tally.add_unopened(file)
    return tally.judged(supervisor.cancelled)


def _start(supervisor: Supervisor, python: str) -> Worker:
    """The current folder may be the downloaded data itself, so nothing is imported from it."""
    search_paths = {name: _without_current_folder(os.environ[name]) for name in _SEARCH_PATHS if name in os.environ}
    parent = supervisor.start(python, variables=search_paths)
    imported = parent.call(DISK_SECONDS, calls.import_torch, as_script=False, variables={})
    if imported.status != "skipped" and not imported.passed:
        raise UsageError(
            f"reading tensors takes torch, and {python} cannot import it ({imported.detail}). Use --python"
        )
    return parent


def _without_current_folder(search_path: str) -> str:
    """An empty entry stands for it too, and `export PYTHONPATH=$PYTHONPATH:/code` leaves one."""
    here = os.path.realpath(".")
    return os.pathsep.join(entry for entry in search_path.split(os.pathsep) if os.path.realpath(entry) != here)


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
    def __init__(self, parent: Worker, training: bool, classes: int | None) -> None:
        self._parent, self._worker = parent, parent.fork()
        self._training, self._classes = training, classes
        self._most_memory = psutil.virtual_memory().available * 3 // 4

    def read(self, batch: list[File]) -> Iterator[tuple[File, Outcome[FileContents]]]:
        """A file that ends the worker is found by trying each on its own."""
        seconds = DISK_SECONDS + sum(file.size for file in batch) / _BYTES_A_SECOND
        paths = [os.path.abspath(file.path) for file in batch]
        outcome = self._worker.call(
            seconds, calls.examine_files, paths, self._training, self._classes, self._most_memory
        )
        if self._worker.death:
            self._worker.close()
            self._worker = self._parent.fork()
        if outcome.passed:
            yield from ((file, Outcome("passed", each)) for file, each in zip(batch, outcome.value, strict=True))
        elif len(batch) == 1:
            yield batch[0], Outcome(outcome.status, detail=outcome.detail)
        elif outcome.status != "skipped":
            for file in batch:
                yield from self.read([file])
