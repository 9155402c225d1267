"""The three processes that every other worker of a check is forked from."""

import json
import os
import sys

from ..model import steps
from ..model.facts import OLDEST_PYTHON
from ..model.units import numbers
from ..probes.worker import calls
from ..probes.worker.results import Survey
from .outcome import Outcome, reason_to_skip
from .session import Session
from .threads import spawn
from .worker import PROBES_FOLDER, Worker


class Parents:
    """`plain` has imported nothing, `_torch` has imported torch, and `_own` is the doctor's own interpreter."""

    def __init__(self, session: Session, python: str, plain: Worker | None = None) -> None:
        """`plain` is a worker in `python` that the caller has started already."""
        self.session, self.python, supervisor = session, python, session.supervisor
        self.plain = plain or supervisor.start(python)
        self._own = supervisor.own_parent()

        described = session.call(self.plain, steps.START_PYTHON, session.disk_timeout, calls.describe_python)
        usable = described.passed and numbers(described.value.version) >= OLDEST_PYTHON
        wants_torch = session.options.depth != "quick" or session.options.distributed
        # Importing torch is the slowest thing of all, so it starts first.
        self._torch = self.plain.fork() if usable and wants_torch else None
        self.torch_import = spawn(self._import_torch)
        if not usable:  # our own kernels can still be run
            self.plain = supervisor.start(sys.executable, "-S")
            if described.status in ("crashed", "error"):
                described = self._describe_old_python() or described
        session.record(steps.START_PYTHON, described)
        self.survey = described.result

    def _describe_old_python(self) -> Outcome[Survey] | None:
        command = [self.python, os.path.join(PROBES_FOLDER, "worker", "survey.py")]
        output = self.plain.fork().call(self.session.disk_timeout, calls.run_tool, command).result or ""
        try:
            return Outcome("passed", Survey(**json.loads(output.splitlines()[-1])))
        except (ValueError, IndexError, TypeError):
            return None

    def _import_torch(self) -> Outcome[None]:
        if not self._torch:
            return Outcome("skipped", detail="torch was not imported")
        from ..gather import manifests

        variables = {
            name: value.format(scratch=self.session.supervisor.scratch)
            for manifest in manifests.everything().values()
            for name, value in manifest.import_variables.items()
        }
        timeout = self.session.disk_timeout
        return self.session.step(self._torch, steps.IMPORT_TORCH, timeout, calls.import_torch, True, variables)

    def with_torch(self) -> Worker:
        imported = self.torch_import.result()
        if self._torch and imported.passed:
            return self._torch.fork()
        return self.session.supervisor.no_worker(reason_to_skip(steps.IMPORT_TORCH, imported))

    def own(self) -> Worker:
        return self._own.fork()
