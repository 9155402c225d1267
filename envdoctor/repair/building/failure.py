"""A build that failed, as `explain` reads its log."""

import os
import re
import tempfile

from ...explain import diagnosis, logs, rows, weighing
from ...model.report import Cause
from ...model.secrets import shorten
from ..shell import lines
from ..tools import ToolFailed
from .downloads import cache_folder

_MOST_CAUSES = 3


class BuildFailed(Exception):
    """Its text has all of this, in lines for the user."""

    def __init__(self, package: str, error: str, causes: tuple[Cause, ...] = (), log: str | None = None) -> None:
        reasons = [lines(f"Possible cause: {cause.summary}", cause.fix) for cause in causes]
        where = f"The whole log is {log}" if log else None
        super().__init__(lines(f"{package} could not be built: {error}", *reasons, where))
        self.package, self.error, self.causes, self.log = package, error, causes, log


def explained(package: str, failure: ToolFailed) -> BuildFailed:
    folder = cache_folder("logs")
    os.makedirs(folder, exist_ok=True)
    handle, path = tempfile.mkstemp(".log", re.sub(r"[^\w.-]", "_", package) + "-", folder)
    with open(handle, "w", encoding="utf-8") as file:
        file.write(failure.log)
    report = weighing.weigh(diagnosis.diagnose(logs.scan(path)), None)
    if report.error:
        error = lines(report.error.text, None if report.causes else report.error.fix)
        return BuildFailed(package, error, report.causes[:_MOST_CAUSES], path)
    last = failure.log.strip().rpartition("\n")[2]
    return BuildFailed(package, shorten(last, rows.LONGEST_QUOTE) or f"{failure}.", log=path)
