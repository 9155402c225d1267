"""Prints a report, and saves it to the files asked for."""

import contextlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..model import codec
from ..model.errors import UsageError
from ..model.facts import Job
from ..model.report import Report
from . import store

WIDTH = 100  # where there is no terminal to ask
_SUFFIXES = {
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "text",
    ".log": "text",
}


def write(text: str, descriptor: int = 1) -> None:
    """In one write, so that the tasks of a job do not interleave. A reader that has left is no error."""
    data = text.encode(sys.stdout.encoding if sys.stdout else "utf-8", errors="replace")
    with contextlib.suppress(BrokenPipeError):
        while data:
            data = data[os.write(descriptor, data) :]


def in_colour(descriptor: int = 1) -> bool:
    return os.isatty(descriptor) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class ReportOptions(NamedTuple):
    """--format, --output and --no-redact."""

    form: str | None = None
    outputs: Sequence[str] = ()
    redact: bool = True


class Delivery:
    """Made before the work starts, so that a bad --output is refused at once."""

    def __init__(self, options: ReportOptions, job: Job | None = None, inputs: Sequence[str] = ()) -> None:
        self.form, self.redact = options.form, options.redact
        self.files: dict[Path, str] = {}
        for template in options.outputs:
            path = store.expand(template, job)
            chosen = _SUFFIXES.get(path.suffix.lower(), self.form)
            if chosen is None or path.is_dir():
                raise UsageError(f"--output {template}: name a file that ends in .json, .md or .txt, or give --format")
            self.files[path] = chosen

    def safe(self, report: Report, keep_node: bool, to_paste: bool = False) -> Report:
        from .redaction import redacted

        return redacted(report, keep_node, to_paste=to_paste) if self.redact else report

    def render(self, report: Report, form: str, descriptor: int | None = None) -> str:
        """For a file, or for printing to a descriptor."""
        on_terminal = descriptor is not None and os.isatty(descriptor)
        report = self.safe(report, keep_node=form == "json", to_paste=on_terminal and form == "text")
        if form == "json":
            return codec.dumps(report) + "\n"
        if form == "markdown":
            from .render import markdown

            return markdown.render(report)
        from .render import text

        if descriptor is None:
            return text.render(report, WIDTH)
        return text.render(report, shutil.get_terminal_size((WIDTH, 24)).columns, in_colour(descriptor))

    def save_draft(self, report: Report) -> None:
        """Save a report that a later one will replace, in case this process is killed first."""
        self.save(report)

    def save(self, report: Report) -> None:
        for path, form in self.files.items():
            store.save(path, self.render(report, form))

    def deliver(self, report: Report, printed: str | None = None, descriptor: int = 1) -> None:
        """Files come first, since a launcher may end this task at any time. The report is printed even if they fail."""
        try:
            self.save(report)
        finally:
            write(self.render(report, self.form or "text", descriptor) if printed is None else printed, descriptor)
