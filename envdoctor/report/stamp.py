"""What every report carries, whichever command made it."""

import time
from dataclasses import replace

from .. import __version__
from ..model.report import Report


def stamped(report: Report, started: float) -> Report:
    """`started` is from time.monotonic."""
    created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return replace(report, envdoctor=__version__, created=created, seconds=round(time.monotonic() - started, 2))
