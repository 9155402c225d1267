"""Starts the script of `envdoctor run`."""

import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..gather import job
from ..model.errors import UsageError
from ..report.delivery import Delivery, ReportOptions
from ..workers.supervisor import BOOT


def start(python: str, script: Sequence[str], is_module: bool, options: ReportOptions) -> NoReturn:
    """`script` is its name and its arguments. It takes this process's place: its signals and exit code are its own."""
    delivery = Delivery(options, job.read(os.environ), script)  # refuses a bad --output now, and not after the training
    if not script:
        raise UsageError("name the script to run")
    if not is_module and not os.path.isfile(script[0]):
        raise UsageError(f"{script[0]}: no such script. Give it without `python`")
    if options.outputs:
        from .run_report import unfinished

        delivery.save_draft(unfinished())
    code = f"import sys; sys.path[:] = {sys.path!r}; from envdoctor.inputs.run_report import main; main()"
    reporter = [sys.executable, "-I", "-c", code, json.dumps(options)]
    settings = json.dumps({"reporter": reporter, "always": bool(options.outputs)})
    arguments = ["-m", *script] if is_module else script
    os.execv(python, [python, BOOT, "watch.script", settings, *arguments])
