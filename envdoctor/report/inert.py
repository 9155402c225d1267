"""Keeps other people's text from acting on a terminal, or on the shell that a fix is pasted into."""

import re

from ..model import codec
from ..model.report import FIELDS_WITH_COMMANDS, Report
from . import fixes

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MULTILINE = ("detail", "trace")


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)


def inert(text: str, multiline: bool = False) -> str:
    """Without terminal escapes, control characters or changes of writing direction."""
    if text.isprintable():
        return text
    text = _CONTROLS.sub(" ", without_escapes(text))
    return text if multiline else text.replace("\n", " ")


def inert_fix(fix: str) -> str:
    """A command that cannot be shown as it is would act on something else."""
    lines = fix.split("\n")
    shown = [inert(line) for line in lines]
    if all(inert(line) == line and fixes.is_whole(line) for line in lines if fixes.is_command(line)):
        return "\n".join(shown)
    return fixes.commented_out(shown)


def tamed(report: Report) -> Report:
    """With every text made inert."""

    def tame(field: str, text: str) -> str:
        return inert_fix(text) if field in FIELDS_WITH_COMMANDS else inert(text, field in _MULTILINE)

    return codec.map_text(report, tame)
