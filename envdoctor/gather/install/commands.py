"""Finds the environment's commands that start another Python, as they do once it has been moved or copied."""

import os
import re
from collections.abc import Iterator

from ...model.install import StrayCommand
from ...platforms.layout import ENVIRONMENT_MARKS, SCRIPTS
from ..disk import is_within, names_in, read_text

#: Those that install into the environment, or start a job in it.
_COMMANDS = ("pip", "torchrun")
#: Where Python's path is long or has a space, pip and uv write #!/bin/sh, and name it in the second line.
_PYTHON = re.compile(r"""#!(?:/bin/sh\n'''exec' ['"]?)?(/[^\n'"]*?/bin/python[\d.]*)(?=['"\s])""")


def stray(prefix: str) -> Iterator[StrayCommand]:
    if names_in(prefix).isdisjoint(ENVIRONMENT_MARKS):  # a system's bin is shared by its Pythons
        return
    for name in _COMMANDS:
        path = os.path.join(prefix, SCRIPTS, name)
        named = _PYTHON.match(read_text(path))
        if named and not is_within(os.path.dirname(named[1]), os.path.dirname(path)):
            yield StrayCommand(name, named[1], os.path.exists(named[1]))
