"""Options that several commands take."""

from enum import Enum
from typing import Annotated

import typer


class Format(str, Enum):
    text = "text"
    markdown = "markdown"
    json = "json"


PythonOption = Annotated[
    str | None, typer.Option("--python", metavar="PATH", help="The interpreter, or environment folder, to use.")
]
FormatOption = Annotated[Format | None, typer.Option("--format", help="What to print. The default is text.")]
OutputOption = Annotated[
    list[str] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also save the report: .json, .md or .txt. May hold {job}, {host} and {rank}. Repeatable.",
    ),
]
NoRedactOption = Annotated[
    bool, typer.Option("--no-redact", help="Keep names, home folders and credentials. For private use.")
]
