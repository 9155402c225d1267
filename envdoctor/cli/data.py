"""envdoctor data"""

import contextlib
import time
from argparse import ArgumentParser, Namespace

from ..gather import active_python
from ..inputs import data as datafiles
from ..report import stamp as reports
from ..report.delivery import Delivery
from ..workers.supervisor import Supervisor
from . import shared
from .signals import stop_on_signals


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help=".pt, .pkl, .npy or .npz files, or folders of them")
    parser.add_argument(
        "--training", action="store_true", help="the data is for training, so a frame with no boxes is an error"
    )
    parser.add_argument(
        "--num-classes", type=int, metavar="N", help="check labels against this, where a file does not say"
    )
    shared.add_python(parser)
    shared.add_report_options(parser)


def main(args: Namespace) -> int:
    started, delivery, python = (
        time.monotonic(),
        Delivery(shared.report_options(args), inputs=args.paths),
        active_python.choose(args.python),
    )
    with contextlib.closing(Supervisor()) as supervisor:
        stop_on_signals(supervisor.cancel)
        report = datafiles.examine(supervisor, python, args.paths, args.training, args.num_classes)
    delivery.deliver(reports.stamped(report, started))
    return report.exit_code
