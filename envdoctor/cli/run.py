"""envdoctor run"""

import json
import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace

from ..gather import active_python
from ..model.errors import UsageError
from ..report.delivery import Delivery
from ..workers.supervisor import BOOT
from . import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", action="store_true", help="SCRIPT is a module's name, as with python -m")
    shared.add_python(parser)
    shared.add_report_options(parser)
    parser.add_argument("script", nargs=REMAINDER, metavar="SCRIPT [ARG]...", help="the script and its own arguments")


def main(args: Namespace) -> int:
    Delivery(args)  # refuses a bad --output now, and not after the training
    if not args.script:
        raise UsageError("name the script to run")
    if not args.module and not os.path.isfile(args.script[0]):
        raise UsageError(f"{args.script[0]}: no such script. Give it without `python`")
    start = f"import sys; sys.path[:] = {sys.path!r}; from envdoctor.inputs.run_report import main; main()"
    wishes = json.dumps({name: getattr(args, name) for name in ("format", "output", "no_redact")})
    settings = json.dumps({"reporter": [sys.executable, "-I", "-c", start, wishes], "always": bool(args.output)})
    python = active_python.choose(args.python)
    # The script takes this process's place, so its signals, streams and exit code are its own.
    os.execv(python, [python, BOOT, "watch.script", settings, *["-m"] * args.module, *args.script])
