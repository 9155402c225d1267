"""What the methods of Report do. A report is shown as it is: the function that made it has redacted it, if asked to."""

import os

from ..model.report import Report
from .delivery import WIDTH, Delivery, ReportOptions
from .render import markdown, text


def as_text(report: Report) -> str:
    return text.render(report, WIDTH).rstrip("\n")


def as_markdown(report: Report) -> str:
    return markdown.render(report)


def save(report: Report, path: str | os.PathLike[str], redact: bool) -> None:
    job = report.facts.job if report.facts else None
    Delivery(ReportOptions(outputs=[os.fspath(path)], redact=redact), job).save(report)
