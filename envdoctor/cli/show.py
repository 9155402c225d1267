"""envdoctor show"""

from argparse import ArgumentParser, Namespace

from .. import store
from . import shared
from .delivery import Delivery


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("report", metavar="REPORT", help="a JSON report, a pasted issue, or - for standard input")
    shared.add_report_options(parser)


def main(args: Namespace) -> int:
    Delivery(args).deliver(store.load(args.report))
    return 0
