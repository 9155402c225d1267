"""The command line. Each command is a file, and imports what it needs only when it runs."""

import sys
from typing import Annotated

import typer

from .. import __version__
from . import check, compare, data, explain, run, show

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for _command in (check.check, explain.explain, data.data, run.run, show.show, compare.compare):
    # Whatever follows the script of `run` is the script's.
    app.command(context_settings={"allow_interspersed_args": _command is not run.run})(_command)


def _version(asked: bool) -> None:
    if asked:
        print(f"envdoctor {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Is it the machine, the install or my data?"""


def main() -> None:
    try:
        app(prog_name="envdoctor")
    except Exception as error:
        from ..model import UsageError

        if isinstance(error, UsageError):
            from ..render.common import inert

            print(f"envdoctor: {inert(str(error))}", file=sys.stderr)
            sys.exit(2)
        import traceback

        traceback.print_exc()
        print("envdoctor: could not finish. This is a bug in envdoctor, not a verdict.", file=sys.stderr)
        sys.exit(3)
