"""envdoctor compare"""

from typing import TYPE_CHECKING, Annotated

import typer

from . import shared

if TYPE_CHECKING:
    from ..report.compare import Comparison


def compare(
    reports: Annotated[
        list[str],
        typer.Argument(metavar="REPORT", show_default=False, help="Reports, pasted issues, or folders of them."),
    ],
    bad_nodes: Annotated[
        bool, typer.Option("--bad-nodes", help="Print only the nodes that did not pass, for sbatch --exclude.")
    ] = False,
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> int:
    """Show what differs between two reports, or the odd ones among many.

    \b
    Examples:
      envdoctor compare works.json fails.json
      envdoctor compare reports/ --bad-nodes
    """
    from ..model import codec
    from ..report import store
    from ..report.compare import compare as compare_reports
    from ..report.delivery import Delivery, write
    from ..report.names import Identity, Redactor
    from ..report.render import comparison

    options = shared.report_options(form, outputs, no_redact)
    delivery = Delivery(options, inputs=reports)
    result = compare_reports(reports)
    if delivery.redact:  # naming nodes is what this command is for, so those stay
        redact = Redactor(Identity.current()._replace(hosts=frozenset()))
        result = codec.map_text(
            result, lambda field, text: text if field in ("verdict", "what", "bad_nodes") else redact(text)
        )
    for path, file_form in delivery.files.items():
        store.save(path, _render(result, file_form))
    if bad_nodes:
        write("".join(f"{line}\n" for line in comparison.unreadable(result)), 2)
    write(",".join(result.bad_nodes) + "\n" if bad_nodes else _render(result, options.form))
    return 0


def _render(result: "Comparison", form: str | None) -> str:
    from ..model import codec
    from ..report.render import comparison, markdown

    if form == "json":
        return codec.dumps(result) + "\n"
    lines = comparison.lines(result)
    return (markdown.fenced(lines) if form == "markdown" else "\n".join(lines)) + "\n"
