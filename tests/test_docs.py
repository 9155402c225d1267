"""The manual's links lead somewhere, and the commands that it shows are ones that envdoctor takes."""

import re
import shlex

import pytest
import typer
import yaml

from envdoctor.cli.app import app

from .support.command import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_every_link_has_its_target(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@each_page
def test_every_option_that_is_shown_exists(page):
    text = page.read_text().replace("\\\n", " ")
    for name, rest in re.findall(rf"envdoctor ({'|'.join(COMMANDS)}) ([^`|#&)\n]*)", text):
        words = shlex.split(rest.replace("\\", "/"))
        if name == "run":  # what follows the script is the script's
            words = words[:1]
        known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, rest


def test_the_issue_template_is_a_field_of_a_form_with_its_command_as_code():
    block = (ROOT / "docs/reports.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    (field,) = yaml.safe_load(block)
    assert (field["type"], set(field["attributes"])) == ("textarea", {"label", "description"})
    assert "\n\n    pipx run " in field["attributes"]["description"]
