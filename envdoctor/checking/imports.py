"""Imports each library once, in a fork of the worker that has torch. Its probes then run in forks of that one."""

import re
import time
from typing import NamedTuple

from ..model import steps
from ..model.facts import Package
from ..probes.worker import calls
from ..probes.worker.results import Imported
from ..workers.outcome import Outcome, reason_to_skip, skipped
from ..workers.parents import Parents
from ..workers.worker import Worker

#: What torch and the CUDA runtime raise when a library asks for a GPU, and there is none.
_WANTS_GPU = re.compile(
    "no NVIDIA driver|No CUDA GPUs|Torch not compiled with CUDA|no CUDA-capable|driver version is insufficient"
    r"|libcuda\.so\.1: cannot open"
)


class _Import(NamedTuple):
    worker: Worker
    outcome: Outcome[Imported]


class Imports:
    def __init__(self, parents: Parents) -> None:
        self.parents, self.session = parents, parents.session
        self._done: dict[str, _Import] = {}
        self._has_gpu = False

    def load(self, package: Package, with_probes: bool, has_gpu: bool) -> None:
        self._has_gpu = has_gpu
        done = self._done[package.name] = self._import(package, with_probes)
        if not (done.outcome.passed and done.outcome.value.forkable):
            done.worker.close()

    def _import(self, package: Package, with_probes: bool) -> _Import:
        module, worker = package.imported_as or "", self.parents.with_torch()
        name, timeout, started = steps.importing(module), self.session.disk_timeout, time.monotonic()
        outcome = self.session.call(worker, name, timeout, calls.import_library, module, with_probes, self._has_gpu)
        if outcome.status == "error" and not self._has_gpu and _WANTS_GPU.search(outcome.detail):
            outcome = skipped("it cannot be imported without a GPU")
        self.session.record(name, outcome, time.monotonic() - started)
        return _Import(worker, outcome)

    def worker(self, package: Package) -> Worker:
        """A new process in which the library is imported. `load` comes first."""
        if package.module == "torch":
            return self.parents.with_torch()
        done = self._done[package.name]
        if done.outcome.passed and done.outcome.value.forkable:
            return done.worker.fork()
        if done.outcome.passed:
            done = self._import(package, with_probes=True)
        if done.outcome.passed:
            return done.worker
        done.worker.close()
        reason = reason_to_skip(steps.importing(package.imported_as or ""), done.outcome)
        return self.session.supervisor.no_worker(reason)

    def release(self, package: Package) -> None:
        if done := self._done.get(package.name):
            done.worker.close()

    def said_by(self, package: Package) -> Imported | None:
        done = self._done.get(package.name)
        return done.outcome.result if done else None
