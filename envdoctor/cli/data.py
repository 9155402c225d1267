"""envdoctor data"""

import contextlib
import time
from typing import Annotated

import typer

from .shared import FormatOption, NoRedactOption, OutputOption, PythonOption


def data(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help=".pt, .pkl, .npy or .npz files, or folders of them.")
    ],
    training: Annotated[
        bool, typer.Option("--training", help="The data is for training, so a frame with no boxes is an error.")
    ] = False,
    num_classes: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Check labels against this, where a file does not say.")
    ] = None,
    python: PythonOption = None,
    form: FormatOption = None,
    output: OutputOption = None,
    no_redact: NoRedactOption = False,
) -> None:
    """Check saved tensors, graphs, point clouds and boxes. Runs no code from the files."""
    from .. import datafiles, reports
    from ..gather import interpreter
    from ..supervisor import Supervisor
    from .delivery import Delivery
    from .signals import stop_on_signals

    started, delivery, chosen = time.monotonic(), Delivery(form, output, no_redact), interpreter.choose(python)
    with contextlib.closing(Supervisor()) as supervisor:
        stop_on_signals(supervisor.cancel)
        report = datafiles.examine(supervisor, chosen, paths, training, num_classes)
    delivery.deliver(reports.stamped(report, started))
    raise typer.Exit(report.exit_code)
