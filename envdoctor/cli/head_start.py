"""Starts the first worker of `check` before typer is imported. The two take about as long, so they run side by side."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..model.errors import ResourceError

if TYPE_CHECKING:
    from ..workers.supervisor import Supervisor


@contextlib.contextmanager
def head_start(arguments: list[str]) -> Iterator["Supervisor | None"]:
    supervisor = None
    if arguments[:1] == ["check"] and "--help" not in arguments and "-h" not in arguments:
        from ..checking.launch import launch

        with contextlib.suppress(ResourceError, OSError):  # the check tries again, once its usage is known to be right
            supervisor = launch(may_fork=True)
    try:
        yield supervisor
    finally:
        if supervisor:
            supervisor.close()
