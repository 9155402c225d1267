"""envdoctor run"""

from argparse import REMAINDER, ArgumentParser, Namespace

from ..gather import active_python
from ..inputs import run
from . import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", action="store_true", help="SCRIPT is a module's name, as with python -m")
    shared.add_python(parser)
    shared.add_report_options(parser)
    parser.add_argument("script", nargs=REMAINDER, metavar="SCRIPT [ARG]...", help="the script and its own arguments")


def main(args: Namespace) -> int:
    run.start(active_python.choose(args.python), args.script, args.module, shared.report_options(args))
