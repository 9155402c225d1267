"""Options that several commands take."""

from argparse import ArgumentParser, Namespace

from ..report.delivery import ReportOptions


def add_python(parser: ArgumentParser) -> None:
    parser.add_argument("--python", metavar="PATH", help="the interpreter, or environment folder, to use")


def add_report_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the report").add_argument
    add("--format", choices=("text", "markdown", "json"), help="what to print (default: text)")
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="also save it, as .json, .md or .txt; may hold {job}, {host} and {rank}; repeatable",
    )
    add("--no-redact", action="store_true", help="keep names, home folders and credentials; for private use")


def report_options(args: Namespace) -> ReportOptions:
    return ReportOptions(args.format, args.output, not args.no_redact)
