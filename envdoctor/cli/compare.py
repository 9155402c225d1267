"""envdoctor compare"""

from typing import Annotated

import typer

from .shared import Format, FormatOption, NoRedactOption, OutputOption


def compare(
    reports: Annotated[
        list[str], typer.Argument(metavar="REPORT...", help="Reports, pasted issues, or folders of them.")
    ],
    bad_nodes: Annotated[
        bool, typer.Option("--bad-nodes", help="Print only the nodes that did not pass, for sbatch --exclude.")
    ] = False,
    form: FormatOption = None,
    output: OutputOption = None,
    no_redact: NoRedactOption = False,
) -> None:
    """Show what differs between two reports, or the odd ones out among many."""
    from .. import codec, store
    from ..compare import compare as compare_reports
    from ..redaction import Identity, Redactor
    from ..render import comparison, markdown
    from .delivery import Delivery, write

    delivery = Delivery(form, output, no_redact)
    result = compare_reports(reports)
    if not no_redact:  # naming nodes is what this command is for, so those stay
        redact = Redactor(Identity.current()._replace(hosts=frozenset()))
        result = codec.map_text(
            result, lambda field, text: redact(text) if field in ("usual", "here", "unreadable") else text
        )

    def render(chosen: Format | None) -> str:
        if chosen is Format.json:
            return codec.dumps(result) + "\n"
        lines = comparison.lines(result)
        return (markdown.fenced(lines) if chosen is Format.markdown else "\n".join(lines)) + "\n"

    for path, chosen in delivery.files.items():
        store.save(path, render(chosen))
    if bad_nodes:
        write("".join(f"{line}\n" for line in comparison.lines(result) if line.startswith("Not read")), 2)
    write(",".join(result.bad_nodes) + "\n" if bad_nodes else render(form))
