"""Reports that envdoctor 0.1.0 saved, on the stand-in driver. They must open whole in every later version."""

import json
from pathlib import Path

import pytest

import envdoctor
from envdoctor.model import codec
from envdoctor.report import store
from envdoctor.report.compare import compare
from envdoctor.report.delivery import Delivery, ReportOptions

from .support import command

FOLDER = Path(__file__).with_name("reports")
FILES = sorted(FOLDER.iterdir())


def holds(new, old):
    """Whether `new` has all that `old` has. It may have further keys."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_every_command_has_one_in_each_form():
    found = {(envdoctor.load(file).command, file.suffix) for file in FILES}
    assert found == {(name, suffix) for name in ("check", "explain", "data", "run") for suffix in (".json", ".md")}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_it_opens_whole_and_fits_the_shipped_schema(file):
    saved, opened = store.read(file), json.loads(codec.dumps(envdoctor.load(file)))
    assert holds(opened, saved)
    command.validator().validate(saved)
    command.validator().validate(opened)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_it_is_shown_with_all_its_findings_and_fixes(file):
    report = envdoctor.load(file)
    items = (*report.findings, *report.causes)
    assert items
    for form in ("text", "markdown"):
        page = Delivery(ReportOptions()).render(report, form)
        for item in items:
            assert item.id in page
            assert all(line in page for line in item.fix.splitlines() if line.startswith("  "))


def test_its_two_forms_agree():
    comparison = compare([str(FOLDER / "slurm-task.json"), str(FOLDER / "slurm-task.md")])
    assert (comparison.groups[1].differences, comparison.bad_nodes) == ((), ("gpu17", "slurm-task.md"))
