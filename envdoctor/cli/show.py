"""envdoctor show"""

from typing import Annotated

import typer

from .shared import FormatOption, NoRedactOption, OutputOption


def show(
    report: Annotated[
        str, typer.Argument(metavar="REPORT", help="A JSON report, a pasted issue, or - for standard input.")
    ],
    form: FormatOption = None,
    output: OutputOption = None,
    no_redact: NoRedactOption = False,
) -> None:
    """Render a saved report."""
    from .. import store
    from .delivery import Delivery

    Delivery(form, output, no_redact).deliver(store.load(report))
