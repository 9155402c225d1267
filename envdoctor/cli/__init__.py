"""The command line: parsing and printing only.

Each command is one function in its own file. It imports the engine inside its body, so that `--help`, `--version` and
shell completion load none of it.
"""

import atexit
import gc
import sys

from . import failures, streams
from .head_start import head_start


def main() -> None:
    _collect_garbage_seldom()
    try:
        streams.replace_closed()
        with head_start(sys.argv[1:]) as launched:
            from . import app  # inside the `try`: Ctrl-C, or a limit on open files, may stop this import too

            code = app.execute(sys.argv[1:], launched)
    except KeyboardInterrupt:
        code = failures.UNFINISHED
    except Exception as error:
        code = failures.report(error)
    sys.exit(code)


def _collect_garbage_seldom() -> None:
    """Importing typer makes many objects and no garbage. Searching them, then and at exit, only slows a pre-flight."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
