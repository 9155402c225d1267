"""envdoctor data"""

import contextlib
import time
from typing import Annotated

import typer

from . import shared


def data(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH",
            show_default=False,
            help="Files, or folders of them: .pt, .pkl, .npy, .npz, .safetensors, .h5, .ply, .bin and more.",
        ),
    ],
    training: Annotated[
        bool, typer.Option("--training", help="The data is for training, so a frame with no boxes is an error.")
    ] = False,
    num_classes: Annotated[
        int | None,
        typer.Option(
            "--num-classes",
            metavar="N",
            show_default=False,
            help="Check labels against this, where a file does not say.",
        ),
    ] = None,
    python: shared.Python = None,
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> int:
    """Check saved graphs, point clouds and boxes. Runs no code from the files.

    \b
    Examples:
      envdoctor data train.pt
      envdoctor data processed/ --training --num-classes 10
    """
    from ..gather import active_python
    from ..inputs.data import examine
    from ..platforms import layout
    from ..report.delivery import Delivery
    from ..report.stamp import stamped
    from ..workers.supervisor import Supervisor
    from .signals import stop_on_signals

    started = time.monotonic()
    paths = layout.expanded(paths)
    delivery = Delivery(shared.report_options(form, outputs, no_redact), inputs=paths)
    interpreter = active_python.choose(python)
    with contextlib.closing(Supervisor()) as supervisor:
        stop_on_signals(supervisor.cancel)
        report = examine(supervisor, interpreter, paths, training, num_classes)
    delivery.deliver(stamped(report, started))
    return report.exit_code
