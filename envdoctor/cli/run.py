"""envdoctor run"""

import os
from typing import Annotated, NoReturn

import typer

from . import completion, shared


def run(
    script: Annotated[
        list[str] | None,
        typer.Argument(metavar="SCRIPT ARG", show_default=False, help="The script, and then its own arguments."),
    ] = None,
    is_module: Annotated[bool, typer.Option("-m", help="SCRIPT is a module's name, as with python -m.")] = False,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore",
            metavar="ID",
            show_default=False,
            callback=shared.refuse_option_names,
            autocompletion=completion.finding_ids,
            help="Go past a finding, and leave it out of the verdict. Repeatable.",
        ),
    ] = None,
    python: shared.Python = None,
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> NoReturn:
    """Run a script unchanged, and name whatever goes wrong in it.

    Everything after the script is passed to it, so put envdoctor's options first.

    \b
    Examples:
      envdoctor run train.py --epochs 3
      envdoctor run --python ~/envs/gnn -m package.train
      envdoctor run torchrun --nproc-per-node 2 train.py
    """
    from ..gather import active_python
    from ..inputs.run import start

    if "PATH" in os.environ:
        os.environ["PATH"] = active_python.search_path()  # the script may start `python` itself
    options = shared.report_options(form, outputs, no_redact)
    start(active_python.choose(python), script or [], is_module, ignore or [], options)
