"""envdoctor show"""

from argparse import ArgumentParser, Namespace

from ..report import store
from ..report.delivery import Delivery
from . import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("report", metavar="REPORT", help="a JSON report, a pasted issue, or - for standard input")
    shared.add_report_options(parser)


def main(args: Namespace) -> int:
    Delivery(shared.report_options(args), inputs=[args.report]).deliver(store.load(args.report))
    return 0
