"""Reports to render, redact and save."""

from dataclasses import replace
from pathlib import Path

from envdoctor.model.facts import Facts, Python
from envdoctor.model.packages import Package
from envdoctor.model.report import Finding, Report
from envdoctor.model.steps import Step

SAVED = Path(__file__).parents[1] / "reports/format-1.json"


def with_text(words, **changes):
    """A report that has these words in every kind of field."""
    finding = Finding("torch-import-failed", "error", "torch", words, (words,), words)
    facts = Facts(Python(words), packages=(Package(words, words, source=words),), environment={"CC": words})
    return replace(
        Report(
            verdict="fail",
            headline=words,
            findings=(finding,),
            facts=facts,
            steps=(Step("import torch", "error", 0, words, words),),
        ),
        **changes,
    )
