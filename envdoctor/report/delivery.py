"""Prints a report, and saves it to the files asked for."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..model import codec
from ..model.errors import ResourceError, UsageError
from ..model.job import Job
from ..model.options import ReportOptions
from ..model.report import Report
from ..platforms import terminal
from . import outputs, store, streams
from .streams import write

__all__ = ["WIDTH", "Delivery", "ReportOptions", "in_colour", "write"]

WIDTH = 100  # where there is no terminal to ask


def in_colour(descriptor: int = 1) -> bool:
    return terminal.shows_colour(descriptor) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class Delivery:
    """Made before the work starts, so that a bad --output is refused at once."""

    def __init__(self, options: ReportOptions, job: Job | None = None, inputs: Sequence[str] = ()) -> None:
        """`inputs` are what the command reads, which no output may replace. Words that name no file do no harm."""
        self.form, self.redact = options.form, options.redact
        #: The format of each --output. Some may be streams, which store.save appends to.
        self.files = dict(outputs.choose(template, self.form, job, inputs) for template in options.outputs)

    def safe(self, report: Report, keep_node: bool, to_paste: bool = False) -> Report:
        from .redaction import redacted

        return redacted(report, keep_node, to_paste=to_paste) if self.redact else report

    def render(self, report: Report, form: str, descriptor: int | None = None) -> str:
        """For a file, or for printing to a descriptor."""
        on_terminal = descriptor is not None and terminal.is_terminal(descriptor)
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

    def _save_to(self, paths: Iterable[Path], report: Report) -> None:
        """One output that fails does not cost the others."""
        failures = []
        for path in paths:
            try:
                store.save(path, self.render(report, self.files[path]))
            except (UsageError, ResourceError) as failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    def save_draft(self, report: Report) -> None:
        """Save a report that a later one will replace, in case this process is killed first.

        Streams get none, since nothing can be taken back from them. A failure is left for the last save to report.
        """
        with contextlib.suppress(UsageError, ResourceError):
            self._save_to([path for path in self.files if not streams.is_stream(path)], report)

    def save(self, report: Report) -> None:
        self._save_to(self.files, report)

    def deliver(self, report: Report, printed: str | None = None, descriptor: int = 1) -> None:
        """Files come first, since a launcher may end this task at any time. The report is printed even if they fail."""
        paths = list(self.files)
        form = self.form or "text"
        if printed is None:
            # The stream that we print to needs no second copy.
            paths = [path for path in paths if self.files[path] != form or not streams.is_open_as(path, descriptor)]
        try:
            self._save_to(paths, report)
        finally:
            write(self.render(report, form, descriptor) if printed is None else printed, descriptor)
