"""`data` and `explain` for a script or a notebook, where the data and the error are in this process."""

import contextlib
import os
import sys
import time
import traceback

from .model.errors import UsageError
from .model.report import Report
from .report.stamp import stamped


def check_data(
    data: object,
    *,
    num_classes: int | None = None,
    training: bool = False,
    max_items: int = 100_000,
    python: str | os.PathLike[str] | None = None,
    redact: bool = True,
) -> Report:
    """Check a graph, a batch, a data set or a DataLoader that is in memory, or run `envdoctor data` on a path.

    Of a data set that makes its items on demand, the first `max_items` are checked. `python` is only for a path.
    """
    started = time.monotonic()
    if isinstance(data, str | os.PathLike):
        report = _check_path(os.fspath(data), python, training, num_classes)
    else:
        report = _check_value(data, training, num_classes, max_items)
    return _finished(report, started, redact)


def _check_path(path: str, python: str | os.PathLike[str] | None, training: bool, classes: int | None) -> Report:
    from .gather import active_python
    from .inputs.data import examine
    from .workers.supervisor import Supervisor

    with contextlib.closing(Supervisor()) as supervisor:
        return examine(supervisor, active_python.choose(python), [os.path.expanduser(path)], training, classes)


def _check_value(value: object, training: bool, classes: int | None, most_items: int) -> Report:
    """The checks need torch, which whoever holds tensors has imported already."""
    from .inputs.files import File
    from .inputs.tally import Tally
    from .probes.loading import live

    name = f"{type(value).__name__} in memory"
    tally = Tally([name], several=False)
    tally.add_contents(File(name, 0, "to read"), live.examine(value, training, classes, most_items))
    return tally.judged(interrupted=False)


def explain(
    error: BaseException | str | os.PathLike[str] | None = None,
    *,
    check: bool = True,
    python: str | os.PathLike[str] | None = None,
    redact: bool = True,
) -> Report:
    """Say why an exception, or the first real error in a text or a log file, happened.

    With no argument it is the exception being handled, or else the last one that nothing caught. `check=False` uses
    the text alone, and does not check this environment.
    """
    from .checking.checkup import Checkup
    from .explain import diagnosis, logs, weighing
    from .model.options import Options

    started = time.monotonic()
    error = _last_exception() if error is None else error
    if isinstance(error, BaseException):
        error = "".join(traceback.format_exception(error))
    is_text = isinstance(error, str) and not os.path.isfile(error)
    found = diagnosis.diagnose(logs.scan_text(str(error)) if is_text else logs.scan(os.fspath(error)))
    checked = sighting = None
    if check:
        with Checkup(Options(python_given=python is not None, require=found.to_check), python) as checkup:
            checked, sighting = checkup.run(), checkup.look_for(found.lost)
    return _finished(weighing.weigh(found, checked, sighting), started, redact)


def _last_exception() -> BaseException:
    """Python's prompt and IPython both keep it in sys.last_value."""
    error = sys.exc_info()[1] or getattr(sys, "last_value", None)
    if not isinstance(error, BaseException):
        raise UsageError("there is no exception to explain. Pass one, or the text of an error")
    return error


def _finished(report: Report, started: float, redact: bool) -> Report:
    from .report.redaction import redacted

    report = stamped(report, started)
    return redacted(report, keep_node=True) if redact else report
