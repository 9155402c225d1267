"""Where an import would lead, and which binaries lie there. Nothing is imported."""

import os
import re
from collections.abc import Iterator

from ..probes.worker.results import Survey
from .disk import names_in
from .distributions import is_binary

_TAGGED = re.compile(r"\.cpython-|\.pypy|\.cp\d+t?-win")
_NEVER_ENTERED = {"data", "build", "__pycache__", "include", "third_party"}
#: Entries looked at under one package. Past this, what lies there is a data set or a run's output.
MOST_ENTRIES = 20_000


def locate(module: str, survey: Survey) -> str | None:
    """The package folder or module file. A folder with no __init__.py counts only if it hides an editable one."""
    bare = None
    for site in survey.path:
        names = names_in(site)
        if module in names:
            if any(name.startswith("__init__.") for name in names_in(os.path.join(site, module))):
                return os.path.join(site, module)
            bare = bare or (os.path.join(site, module) if os.path.isdir(os.path.join(site, module)) else None)
        for suffix in (*survey.suffixes, ".py"):
            if module + suffix in names:
                return os.path.join(site, module + suffix)
    if module in survey.editable:
        mapped = survey.editable[module]
        return bare or next(filter(os.path.exists, (mapped + suffix for suffix in ("", *survey.suffixes, ".py"))), None)
    return None


def binaries_under(location: str) -> Iterator[str]:
    if is_binary(location):
        yield location
    folders, budget = [location], MOST_ENTRIES
    for folder in folders:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    budget -= 1
                    if budget < 0:
                        return
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name.isidentifier() and entry.name not in _NEVER_ENTERED:
                            folders.append(entry.path)
                    elif is_binary(entry.name):
                        yield entry.path
        except OSError:
            continue


def is_foreign(path: str, survey: Survey) -> bool:
    """Built for another Python, and so never loaded by this one."""
    name = os.path.basename(path)
    return bool(_TAGGED.search(name)) and not name.endswith(survey.suffixes[0])
