"""The command line: parsing and printing only.

Each command is one function in its own file. It imports the engine inside its body, so that `--help`, `--version` and
shell completion load none of it.
"""

import sys

from . import failures, streams


def main() -> None:
    try:
        streams.replace_closed()
        from . import app  # inside the `try`: Ctrl-C, or a limit on open files, may stop this import too

        code = app.execute(sys.argv[1:])
    except KeyboardInterrupt:
        code = failures.UNFINISHED
    except Exception as error:
        code = failures.report(error)
    sys.exit(code)
