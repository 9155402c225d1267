"""envdoctor explain"""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from . import shared

if TYPE_CHECKING:
    from ..explain.diagnosis import Diagnosis
    from ..model.report import Report
    from ..model.whereabouts import Sighting


def explain(
    log: Annotated[
        str,
        typer.Argument(
            metavar="LOG", show_default=False, help="A traceback, a build log or a job log; standard input by default."
        ),
    ] = "-",
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Use the text alone, as for somebody else's log.")
    ] = False,
    python: shared.Python = None,
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> int:
    """Find the first real error in a log, and say why it happened.

    \b
    Examples:
      envdoctor explain job.log
      python train.py 2>&1 | envdoctor explain
    """
    from ..explain import diagnosis, logs, weighing
    from ..platforms import terminal
    from ..report.delivery import Delivery, write
    from ..report.stamp import stamped

    started = time.monotonic()
    delivery = Delivery(shared.report_options(form, outputs, no_redact), inputs=[log])
    if log == "-" and terminal.is_terminal(0):
        write(f"Paste the log, then press {terminal.END_OF_INPUT}.\n", 2)
    found = diagnosis.diagnose(logs.scan(log))
    check, sighting = (None, None) if no_check or found.is_empty else _check(python, found)
    delivery.deliver(stamped(weighing.weigh(found, check, sighting), started))
    return 0


def _check(python: str | None, found: "Diagnosis") -> "tuple[Report, Sighting | None]":
    from ..checking.checkup import Checkup
    from ..model.options import Options
    from .progress import on_terminal
    from .signals import stop_on_signals

    options = Options(python_given=python is not None, require=found.to_check)
    with Checkup(options, python) as checkup, on_terminal() as progress:
        stop_on_signals(checkup.cancel)
        return checkup.run(progress), checkup.look_for(found.lost)
