"""envdoctor show"""

from typing import Annotated

import typer

from ..model.errors import UsageError
from . import shared


def show(
    report: Annotated[
        str,
        typer.Argument(
            metavar="REPORT", show_default=False, help="A JSON report, a pasted issue, or - for standard input."
        ),
    ],
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> int:
    """Render a saved report.

    \b
    Examples:
      envdoctor show report.json
      envdoctor show report.json --format markdown
    """
    from ..report import store
    from ..report.delivery import Delivery

    if not report:  # typer before 0.18 lets a missing argument through, when click is 8.3 or later
        raise UsageError("name the REPORT to show")
    Delivery(shared.report_options(form, outputs, no_redact), inputs=[report]).deliver(store.load(report))
    return 0
