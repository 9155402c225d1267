"""envdoctor explain"""

import os
import time
from argparse import ArgumentParser, Namespace

from ..explain import diagnosis, logs, weighing
from ..model.options import Options
from ..model.report import Report
from ..report import stamp as reports
from ..report.delivery import Delivery, write
from . import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log",
        nargs="?",
        default="-",
        metavar="LOG",
        help="a traceback, a build log or a job log (default: standard input)",
    )
    parser.add_argument("--no-check", action="store_true", help="use the text alone, as for somebody else's log")
    shared.add_python(parser)
    shared.add_report_options(parser)


def _check(python: str | None) -> Report:
    from ..checking.checkup import Checkup
    from .progress import on_terminal
    from .signals import stop_on_signals

    with Checkup(Options(python_given=python is not None), python) as checkup, on_terminal() as progress:
        stop_on_signals(checkup.cancel)
        return checkup.run(progress)


def main(args: Namespace) -> int:
    started, delivery = time.monotonic(), Delivery(shared.report_options(args), inputs=[args.log])
    if args.log == "-" and os.isatty(0):
        write("Paste the log, then press Ctrl-D.\n", 2)
    found = diagnosis.diagnose(logs.scan(args.log))
    delivery.deliver(reports.stamped(weighing.weigh(found, None if args.no_check else _check(args.python)), started))
    return 0
