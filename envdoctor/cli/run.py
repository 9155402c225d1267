"""envdoctor run"""

import json
import os
import sys
from typing import Annotated

import typer

from .shared import FormatOption, NoRedactOption, OutputOption, PythonOption


def run(
    arguments: Annotated[list[str], typer.Argument(metavar="SCRIPT [ARG]...", help="The script and its arguments.")],
    module: Annotated[bool, typer.Option("-m", help="SCRIPT is a module's name, as with python -m.")] = False,
    python: PythonOption = None,
    form: FormatOption = None,
    output: OutputOption = None,
    no_redact: NoRedactOption = False,
) -> None:
    """Run a script unchanged, and stop at the first invalid input, before it reaches a kernel."""
    from ..gather import interpreter
    from ..model import UsageError
    from ..supervisor import BOOT

    if output:
        from .delivery import Delivery

        Delivery(form, output, no_redact)  # refuses a bad --output now, and not after the training
    if not module and not os.path.isfile(arguments[0]):
        raise UsageError(f"{arguments[0]}: no such script. Give it without `python`, and envdoctor's options before it")
    start = f"import sys; sys.path[:] = {sys.path!r}; from envdoctor.cli.run_report import main; main()"
    reporter = [sys.executable, "-I", "-c", start, json.dumps([form, output, no_redact])]
    settings = json.dumps({"reporter": reporter, "always": bool(output)})
    chosen = interpreter.choose(python)
    # The script takes this process's place, so its signals, streams and exit code are its own.
    os.execv(chosen, [chosen, BOOT, "watch.script", settings, *["-m"] * module, *arguments])
