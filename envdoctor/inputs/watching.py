"""`with envdoctor.watch():` is `envdoctor run` for a block of code, such as a cell of a notebook."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType

from ..checking.options import validate
from ..model.errors import UsageError
from ..model.options import Options
from ..model.report import Report
from ..probes.watch import endings, journal
from ..report.delivery import Delivery, ReportOptions
from .run_journal import Journal
from .run_report import Reporter


class watch:
    """Checks what torch is given inside the `with` block, and raises at the first invalid input.

    As the block ends, the result is printed, and kept in `report`. `ignore` has the ids of findings to go past.
    """

    report: Report | None = None

    def __init__(self, ignore: Iterable[str] = (), redact: bool = True) -> None:
        self._ignore = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        validate(Options(ignore=self._ignore), None)
        self._delivery = Delivery(ReportOptions(redact=redact))

    def __enter__(self) -> "watch":
        if journal.folder:
            raise UsageError("envdoctor.watch() is already watching")
        from ..probes.watch import alarm, hooks  # these import torch

        self._folder = tempfile.TemporaryDirectory(prefix="envdoctor-run-", ignore_cleanup_errors=True)
        self._journal = Journal(Path(self._folder.name), self._ignore)
        self._reporter = Reporter(self._journal, self._delivery, sys.executable)
        alarm.stops_by_exit = False
        hooks.install()
        journal.begin(self._folder.name, self._ignore, os.getpid())
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        from ..probes.watch import hooks

        with self._folder:
            try:
                if error:
                    endings.note("script", error)
                endings.finish(is_clean=error is None)
            finally:
                journal.end()
                hooks.remove()
            self._journal.read()
            self.report = self._delivery.safe(self._reporter.report(_exit_code(error)), keep_node=False)
        print(self._reporter.words(self.report, with_warnings=True), end="", file=sys.stderr)


def _exit_code(error: BaseException | None) -> int:
    """That of a script which ends so."""
    if isinstance(error, KeyboardInterrupt):
        return -signal.SIGINT
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return 0
    return 1
