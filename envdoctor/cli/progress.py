"""Live progress on standard error, for a terminal."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any


class Display:
    def __init__(self) -> None:
        self.steps: list[str] = []
        self.timed: tuple[float, float] | None = None  # when the timed part began, and how long it may take

    def running(self, steps: list[str]) -> None:
        self.steps = list(steps)

    def stressing(self, seconds: float) -> None:
        self.timed = time.monotonic(), seconds

    def frame(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        label = Text(", ".join(dict.fromkeys(self.steps)) or "checking", no_wrap=True, overflow="ellipsis")
        spinner = Spinner("line")
        spinner.start_time = 0.0
        row = Table.grid(padding=(0, 1))
        row.add_row(
            ProgressBar(self.timed[1], time.monotonic() - self.timed[0], width=30) if self.timed else spinner, label
        )
        return row


@contextlib.contextmanager
def on_terminal(wanted: bool = True) -> Iterator[Display | None]:
    if not wanted or not os.isatty(2) or os.environ.get("TERM") == "dumb":
        yield None
        return
    from rich.console import Console
    from rich.live import Live

    display = Display()
    with Live(
        console=Console(stderr=True),
        get_renderable=display.frame,
        transient=True,
        refresh_per_second=8,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield display
