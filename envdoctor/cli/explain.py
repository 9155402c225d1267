"""envdoctor explain"""

import os
import time
from typing import Annotated

import typer

from .shared import FormatOption, NoRedactOption, OutputOption, PythonOption


def explain(
    log: Annotated[
        str,
        typer.Argument(metavar="[LOG | -]", help="A traceback, a build log or a job log. By default, standard input."),
    ] = "-",
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Use the text alone, as for somebody else's log.")
    ] = False,
    python: PythonOption = None,
    form: FormatOption = None,
    output: OutputOption = None,
    no_redact: NoRedactOption = False,
) -> None:
    """Find the first real error in a log, and say why it happened."""
    from .. import reports
    from ..explain import diagnosis, logs, weighing
    from .delivery import Delivery, write

    started, delivery, checked = time.monotonic(), Delivery(form, output, no_redact), None
    if log == "-" and os.isatty(0):
        write("Paste the log, then press Ctrl-D.\n", 2)
    found = diagnosis.diagnose(logs.scan(log))
    if not no_check:
        from ..checkup import Checkup
        from ..model import Options
        from .progress import on_terminal
        from .signals import stop_on_signals

        with (
            Checkup(Options(python_given=python is not None), python) as checkup,
            on_terminal() as checkup.bench.progress,
        ):
            stop_on_signals(checkup.supervisor.cancel)
            checked = checkup.run()
    delivery.deliver(reports.stamped(weighing.weigh(found, checked), started))
