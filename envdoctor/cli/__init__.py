"""The command line. Each command is a file with `add_arguments` and `main`, imported only when it is chosen."""

import argparse
import importlib
import sys

from .. import __version__

COMMANDS = {
    "check": "Test the GPUs, the driver, torch and its extensions against known answers.",
    "explain": "Find the first real error in a log, and say why it happened.",
    "data": "Check saved graphs, point clouds and boxes. Runs no code from the files.",
    "run": "Run a script unchanged, and stop it at the first invalid input.",
    "show": "Render a saved report.",
    "compare": "Show what differs between two reports, or the odd ones among many.",
}


def _choose(argv: list[str]) -> str:
    parser = argparse.ArgumentParser(
        "envdoctor",
        description="Is it the machine, the install or my data?",
        epilog="commands:\n" + "\n".join(f"  {name:9}{about}" for name, about in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"envdoctor {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below; each has --help")
    if not argv:
        parser.exit(2, parser.format_help())
    return str(parser.parse_args(argv[:1]).command)


def main() -> None:
    name = _choose(sys.argv[1:])
    from ..model.errors import UsageError

    try:
        command = importlib.import_module(f"{__name__}.{name}")
        parser = argparse.ArgumentParser(f"envdoctor {name}", description=COMMANDS[name], allow_abbrev=False)
        command.add_arguments(parser)
        # Whatever follows the script of `run` is the script's. Elsewhere, options may stand anywhere.
        parse = parser.parse_args if name == "run" else parser.parse_intermixed_args
        sys.exit(command.main(parse(sys.argv[2:])))
    except UsageError as error:
        from ..report.render.common import inert

        print(f"envdoctor: {inert(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(3)
    except Exception:
        import traceback

        traceback.print_exc()
        print("envdoctor: could not finish. This is a bug in envdoctor, not a verdict.", file=sys.stderr)
        sys.exit(3)
