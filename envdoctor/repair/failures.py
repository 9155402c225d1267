"""Says why an installer failed."""

import re

from ..model.secrets import shorten
from .tools import ToolFailed

_ERROR = re.compile(r"\s*(ERROR|error|critical|\w*Error|cause)\b")
_LONGEST = 600


def explained(what: str, failure: ToolFailed) -> str:
    lines = failure.log.strip().splitlines()
    telling = [line.strip() for line in lines if _ERROR.match(line)] or lines
    return f"{what} failed: {shorten(without_paths_of_urls(' '.join(telling[-3:])), _LONGEST)}"


def without_paths_of_urls(text: str) -> str:
    """Any part of an index's URL but its host may be a token."""
    return re.sub(r"\b(https?://)(?:\S*@)?([\w.:-]+)\S*", r"\1\2", text)
