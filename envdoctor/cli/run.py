"""envdoctor run"""

import os
from typing import Annotated, NoReturn

import typer

from . import shared


def run(
    script: Annotated[
        list[str] | None,
        typer.Argument(metavar="SCRIPT ARG", show_default=False, help="The script, and then its own arguments."),
    ] = None,
    is_module: Annotated[bool, typer.Option("-m", help="SCRIPT is a module's name, as with python -m.")] = False,
    python: shared.Python = None,
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> NoReturn:
    """Run a script unchanged, and stop it at the first invalid input.

    Everything after the script is passed to it, so put envdoctor's options first.

    \b
    Examples:
      envdoctor run train.py --epochs 3
      envdoctor run --python ~/envs/gnn -m package.train
    """
    from ..gather import active_python
    from ..inputs.run import start

    if "PATH" in os.environ:
        os.environ["PATH"] = active_python.search_path()  # the script may start `python` itself
    start(active_python.choose(python), script or [], is_module, shared.report_options(form, outputs, no_redact))
