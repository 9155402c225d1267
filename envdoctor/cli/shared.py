"""Options that several commands take."""

from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import completion

if TYPE_CHECKING:
    from ..model.options import ReportOptions

_REPORT = "The report"


class Form(str, Enum):
    text = "text"
    markdown = "markdown"
    json = "json"


def refuse_option_names(context: typer.Context, values: list[str] | None) -> list[str]:
    """With $NAME unset, `--require $NAME --strict` lacks a value. The parser would take `--strict` for it."""
    names = {name for parameter in context.command.get_params(context) for name in parameter.opts}
    for value in values or ():
        if value.startswith("-") and value.partition("=")[0] in names:
            raise typer.BadParameter(f"it needs a value, and {value} is an option")
    return values or []


def _output_files(context: typer.Context, values: list[str] | None) -> list[str]:
    """Of `-o=FILE`, the parser leaves the equals sign in the value."""
    return [value.removeprefix("=") for value in refuse_option_names(context, values)]


Python = Annotated[
    str | None,
    typer.Option(
        "--python", metavar="PATH", show_default=False, help="The interpreter, or environment folder, to use."
    ),
]
Format = Annotated[
    Form | None,
    typer.Option(
        "--format",
        metavar="FORMAT",
        show_default=False,
        rich_help_panel=_REPORT,
        help="What to print: text (the default), markdown or json.",
    ),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=_output_files,
        show_default=False,
        rich_help_panel=_REPORT,
        help="Also save it, as .json, .md or .txt. May hold {job}, {host} and {rank}. Repeatable.",
    ),
]
NoRedact = Annotated[
    bool,
    typer.Option(
        "--no-redact", rich_help_panel=_REPORT, help="Keep names, home folders and credentials; for private use."
    ),
]


# `check` and `fix` take these alike, and each says in its own words what it does with them.


def need(name: str, help: str, **settings: Any) -> Any:
    return typer.Option(name, help=help, show_default=False, rich_help_panel="What the job needs", **settings)


def project(verb: str) -> Any:
    help = f"Also {verb} what this folder, or requirements, environment or pyproject file, needs."
    return typer.Argument(help=help, metavar="PROJECT", show_default=False)


def require(help: str) -> Any:
    return need("--require", f"{help} Repeatable.", metavar="PACKAGE", callback=refuse_option_names)


def target(verb: str) -> Any:
    help = f"Also {verb} for this GPU: h100, 'RTX 4090' or 9.0. Repeatable."
    return need("--target", help, metavar="GPU", autocompletion=completion.targets)


TargetDriver = Annotated[
    str | None, need("--target-driver", "The driver there, such as 535.104.05.", metavar="VERSION")
]


def report_options(form: Form | None, outputs: list[str] | None, no_redact: bool) -> "ReportOptions":
    from ..model.options import ReportOptions

    return ReportOptions(form.value if form else None, outputs or [], not no_redact)
