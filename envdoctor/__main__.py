import contextlib
import os
import sys

# `python -m` puts the current folder first on the path, and that may be a download with a typer.py in it.
with contextlib.suppress(FileNotFoundError):  # the folder may have been deleted
    if sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):  # a checkout needs its own folder
        del sys.path[0]

from .cli import main

main()
