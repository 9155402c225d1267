"""Why a file was not found: which part of its path is wrong, and where the file is."""

import os
from itertools import islice
from pathlib import Path

from ...model.whereabouts import Sighting
from ..disk import is_within
from .clone import Clone, shown
from .spelling import alike, plain

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".gz", ".7z", ".rar")
#: Of a folder, this many entries are looked at.
_MOST_ENTRIES = 2000


def find(path: str, clone: Clone | None, current: str) -> Sighting | None:
    if os.path.exists(os.path.join(current, path)):
        return None
    if path.startswith("~") and os.path.exists(os.path.expanduser(path)):
        return None  # which the message itself shows
    if not os.path.isabs(path):
        if not clone or not is_within(current, clone.root):
            return None  # there is no telling where it ran
        for folder in _starts(clone):
            if os.path.exists(os.path.join(folder, path)):
                return Sighting("run-from-another-folder", {"path": path, "folder": shown(folder, current)})
    whole = Path(os.path.abspath(os.path.join(current, path)))
    first_missing = [each for each in (whole, *whole.parents) if not os.path.exists(each)][-1]
    values = {"path": path, "part": shown(str(first_missing), current)}
    if first_missing.is_symlink():
        return Sighting("broken-link", values)
    beside = _entries(first_missing.parent)
    if found := _elsewhere(whole, first_missing, beside):
        return Sighting("file-is-elsewhere", values | {"found": shown(str(found), current)})
    archive = next((first_missing.name + each for each in _ARCHIVES if first_missing.name + each in beside), None)
    if archive:
        return Sighting("not-unpacked", values | {"found": shown(str(first_missing.parent / archive), current)})
    return None


def _starts(clone: Clone) -> list[str]:
    """The folders that a README may say to run from: those from the script's up to the project's."""
    return [str(each) for each in Path(clone.scripts[0]).parents if is_within(str(each), clone.root)]


def _entries(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as listing:
            return sorted(entry.name for entry in islice(listing, _MOST_ENTRIES))
    except OSError:
        return []


def _elsewhere(whole: Path, first_missing: Path, beside: list[str]) -> Path | None:
    """The same path with one part spelt otherwise, put in or left out, as an archive's own top folder does to it."""
    folder, name, rest = first_missing.parent, first_missing.name, whole.relative_to(first_missing)
    spellings = [each for each in beside if plain(each) == plain(name)]
    if whole != first_missing:  # a file of nearly the same name is most often another checkpoint
        spellings += [each for each in alike(name, beside) if abs(len(each) - len(name)) <= 1]
    tries = [folder / each / rest for each in spellings]
    tries += [folder / rest] if whole != first_missing else []
    deeper = [each for each in (folder / entry / name / rest for entry in beside) if os.path.exists(each)]
    return next(filter(os.path.exists, tries), deeper[0] if len(deeper) == 1 else None)
