"""Finds the user's files that have the name of one of Python's own modules, and so are imported in its place."""

import itertools
import sys

from ...probes.worker.results import Survey
from .. import imports
from ..disk import names_in


def hiders(survey: Survey) -> tuple[str, ...]:
    """In the current folder and on PYTHONPATH. Most do no harm, since nothing imports the module that they hide."""
    folders = list(itertools.takewhile(lambda folder: not _is_the_standard_library(folder), survey.path))
    there = [names_in(folder) for folder in folders]
    names = [name for name in sys.stdlib_module_names if any(name in each or f"{name}.py" in each for each in there)]
    early = survey._replace(path=folders, editable={})
    return tuple(sorted(filter(None, (imports.locate(name, early) for name in names))))


def _is_the_standard_library(folder: str) -> bool:
    return "os.py" in names_in(folder) and "encodings" in names_in(folder)
