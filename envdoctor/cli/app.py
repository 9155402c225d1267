"""The typer application, and how one command line is run through it."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from .. import __version__
from ..model.errors import UsageError
from . import check, compare, conversion, data, explain, failures, fix, run, show

if TYPE_CHECKING:
    from ..workers.supervisor import Supervisor

NAME = "envdoctor"
#: The base of every error that the parser raises. It is click's class or typer's own, and typer exports neither.
ParseError: Any = typer.BadParameter.__base__


@contextlib.contextmanager
def _parsing(command_path: str) -> Iterator[None]:
    """Wrong usage becomes our own error. A reader that leaves early, as in `--help | head`, is no error."""
    try:
        yield
    except ParseError as error:
        raise UsageError(f"{error.format_message()} (see `{command_path} --help`)") from None
    except BrokenPipeError:
        raise typer.Exit from None
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # rich, which prints the help, exits 1 on it
            raise typer.Exit from None
        raise


def _without_types_of_flags(parameters: list[Any]) -> list[Any]:
    """Recent typers show `--quick <bool>`, which reads as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        conversion.shorten(self.get_params(ctx), self.callback)
        with _parsing(ctx.command_path):
            return super().parse_args(ctx, args)


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        conversion.shorten(self.get_params(ctx), self.callback)
        with _parsing(NAME):
            return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        with _parsing(NAME):
            return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=Group,
    context_settings={"help_option_names": ["--help", "-h"]},
    rich_markup_mode="rich",
    pretty_exceptions_enable=False,  # they can show local variables, and so credentials
)
app.command(cls=Command)(check.check)
app.command(cls=Command)(fix.fix)
app.command(cls=Command)(explain.explain)
app.command(cls=Command)(data.data)
# Whatever follows the script is the script's. In the other commands, options may stand anywhere.
app.command(cls=Command, context_settings={"allow_interspersed_args": False})(run.run)
app.command(cls=Command)(show.show)
app.command(cls=Command)(compare.compare)


def _print_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        typer.echo(f"{NAME} {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True, subcommand_metavar="COMMAND [ARGS]...")
def _top_level(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Is it the machine, the install or my data?

    \b
    Examples:
      envdoctor check              test this machine and environment
      envdoctor fix                plan the installs that would mend it
      envdoctor explain job.log    learn why a job died
      envdoctor run train.py       find a device-side assert or a NaN
      envdoctor check --help       each command has its own help
    """
    if context.invoked_subcommand is None:
        with contextlib.redirect_stdout(sys.stderr):
            typer.echo(context.get_help())
        raise typer.Exit(failures.WRONG_USAGE)


def execute(arguments: list[str], launched: "Supervisor | None" = None) -> int:
    """Run one command line, and return its exit code. Errors are left to the caller. `launched` is for `check`."""
    command = typer.main.get_command(app)
    if os.environ.get("_ENVDOCTOR_COMPLETE"):
        command.main(prog_name=NAME)  # answers the shell, and exits
    # Not through `main`, which turns some errors into exit code 1. Here that means "the check failed".
    try:
        with command.make_context(NAME, arguments, obj=launched) as context:
            return int(command.invoke(context))
    except typer.Exit as stop:
        return stop.exit_code
