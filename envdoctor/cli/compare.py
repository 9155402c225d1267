"""envdoctor compare"""

from argparse import ArgumentParser, Namespace

from ..model import codec
from ..report import store
from ..report.compare import Comparison, compare
from ..report.delivery import Delivery, write
from ..report.redaction import Identity, Redactor
from ..report.render import comparison, markdown
from . import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", metavar="REPORT", help="reports, pasted issues, or folders of them")
    parser.add_argument(
        "--bad-nodes", action="store_true", help="print only the nodes that did not pass, for sbatch --exclude"
    )
    shared.add_report_options(parser)


def _render(result: Comparison, form: str | None) -> str:
    if form == "json":
        return codec.dumps(result) + "\n"
    lines = comparison.lines(result)
    return (markdown.fenced(lines) if form == "markdown" else "\n".join(lines)) + "\n"


def main(args: Namespace) -> int:
    delivery, result = Delivery(shared.report_options(args), inputs=args.reports), compare(args.reports)
    if delivery.redact:  # naming nodes is what this command is for, so those stay
        redact = Redactor(Identity.current()._replace(hosts=frozenset()))
        result = codec.map_text(
            result, lambda field, text: text if field in ("verdict", "what", "bad_nodes") else redact(text)
        )
    for path, form in delivery.files.items():
        store.save(path, _render(result, form))
    if args.bad_nodes:
        write("".join(f"{line}\n" for line in comparison.unreadable(result)), 2)
    write(",".join(result.bad_nodes) + "\n" if args.bad_nodes else _render(result, args.format))
    return 0
