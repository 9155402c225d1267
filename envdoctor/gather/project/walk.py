"""Lists a project's code, and as little as will do of the data that lies among it."""

import os
from itertools import islice
from typing import NamedTuple

from ...platforms.layout import ENVIRONMENT_MARKS
from .files import Files

NATIVE_SOURCES = (".cu", ".cuh", ".cpp", ".cc", ".c", ".h", ".hpp", ".pyx")
_CODE = (".py", ".so", ".pyd", ".gitmodules", *NATIVE_SOURCES)
_NEVER_ENTERED = {"build", "dist", "node_modules", "site-packages", "__pycache__", "wandb"}
MOST_ENTRIES, DEEPEST = 200_000, 100
#: A folder with more entries than this holds data.
WIDEST_FOLDER = 5_000
#: So does one whose subfolders, several in a row, have this many entries between them and no code.
#: The largest is not counted, since a single folder of data often lies among folders of code.
ENOUGH_DATA = 2_000
#: How many in a row: in a folder that has no code of its own, and in one that has.
_IN_A_ROW, _IN_A_ROW_BESIDE_CODE = 3, 20
#: Of its other subfolders, this many are asked whether they are packages all the same.
_MOST_ASKED = 100


class Folder(NamedTuple):
    depth: int
    code: list[os.DirEntry[str]]  # its files of code
    names: list[str]  # of all that an import could find there


class Walk:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._entries = self._code_found = 0
        #: The outermost first.
        self.folders: list[Folder] = []
        self._visit(files.root, 0)
        self.folders.sort(key=lambda folder: folder.depth)

    def _visit(self, folder: str, depth: int) -> None:
        if self._entries > MOST_ENTRIES:
            return
        entries = _entries_of(folder)
        self._entries += len(entries)
        if self._entries > MOST_ENTRIES or depth > DEEPEST:
            self._files.refuse(folder, f"the search stops at {MOST_ENTRIES:,} entries, or {DEEPEST} folders deep")
            return
        is_environment = any(entry.name in ENVIRONMENT_MARKS for entry in entries)
        if depth and (is_environment or len(entries) == WIDEST_FOLDER):
            return
        code = [entry for entry in entries if entry.name.endswith(_CODE) and entry.is_file(follow_symlinks=False)]
        self._code_found += len(code)
        modules = [entry.name.partition(".")[0] for entry in entries if _may_be_module(entry.name)]
        self.folders.append(Folder(depth, sorted(code, key=lambda entry: entry.name), modules))
        subfolders = sorted(entry.path for entry in entries if _is_entered(entry))
        self._visit_each(subfolders, depth + 1, _IN_A_ROW_BESIDE_CODE if code else _IN_A_ROW)

    def _visit_each(self, subfolders: list[str], depth: int, in_a_row: int) -> None:
        """Those at the top of the project are all entered."""
        without_code = entries = largest = 0
        for done, subfolder in enumerate(subfolders):
            if depth > 1 and without_code >= in_a_row and entries - largest >= ENOUGH_DATA:
                for package in filter(_is_package, subfolders[done : done + _MOST_ASKED]):
                    self._visit(package, depth)
                return
            code_before, entries_before = self._code_found, self._entries
            self._visit(subfolder, depth)
            size = self._entries - entries_before
            without_code, entries, largest = without_code + 1, entries + size, max(largest, size)
            if self._code_found > code_before:
                without_code = entries = largest = 0


def _entries_of(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(islice(listing, WIDEST_FOLDER))
    except OSError:
        return []


def _may_be_module(name: str) -> bool:
    return name.endswith((".py", ".pyx", ".so", ".pyd")) or "." not in name


def _is_entered(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in _NEVER_ENTERED


def _is_package(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in ("setup.py", "__init__.py"))
