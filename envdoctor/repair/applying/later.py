"""Tells an apply's changes from those that the user has made since."""

import os

from ...model.errors import UsageError
from . import layout
from .snapshot import Snapshot
from .tree import Entry, Tree

#: conda adds to this log on every command, so a later command is no reason to refuse.
_HISTORY = os.path.join("conda-meta", "history")


def to_undo(snapshot: Snapshot, present: Tree) -> set[str]:
    """The paths that the apply changed, and the bytecode that Python has since written for the same modules."""
    paths = set(snapshot.after)
    for path in present.keys() - snapshot.before.keys() - paths:
        if os.path.basename(path) == "__pycache__":
            paths.add(path)  # it stays unless it is left empty
        elif _is_bytecode(path):
            source = _source(path)
            if source in snapshot.before or source in snapshot.after or source not in present:
                paths.add(path)
    if _is_edited(snapshot, _HISTORY, present):
        paths.discard(_HISTORY)
    return paths


def refuse_if_edited(snapshot: Snapshot, present: Tree) -> None:
    edited = sorted(path for path in snapshot.after if path != _HISTORY and _is_edited(snapshot, path, present))
    if edited:
        more = f" and {len(edited) - 1} more" if len(edited) > 1 else ""
        raise UsageError(
            f"{os.path.join(snapshot.prefix, edited[0])}{more} changed after the apply of {snapshot.when}, and "
            "undoing it would lose that change. Nothing was undone. Uninstall the package that you have replaced "
            "since, or move away the files that you have edited, and run this again."
        )


def _is_edited(snapshot: Snapshot, path: str, present: Tree) -> bool:
    now = present.get(path)
    if not now or _is_bytecode(path):
        return False
    known = (snapshot.after.get(path), snapshot.before.get(path))
    return _outline(now) not in [_outline(entry) for entry in known if entry]


def _outline(entry: Entry) -> object:
    """As much as survives an archive or a container's layer."""
    return (entry.size, entry.modified // 10**9) if entry.is_file else entry.target


def _is_bytecode(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)) == "__pycache__"


def _source(bytecode: str) -> str:
    return os.path.join(os.path.dirname(os.path.dirname(bytecode)), os.path.basename(bytecode).split(".")[0] + ".py")


def after_kill(snapshot: Snapshot, present: Tree, paths: set[str], killed: int) -> tuple[set[str], set[str]]:
    """Of the paths written after that time: the user's own, and the files of packages."""
    late = {path for path in paths & present.keys() if present[path].changed > killed and not _is_bytecode(path)}
    late = {path for path in late if not present[path].is_folder and _is_edited(snapshot, path, present)}
    listed = layout.listed(snapshot.prefix)
    of_packages = {path for path in late if path in listed or layout.is_for_packages(path)}
    return late - of_packages, of_packages
