"""Lists every file in what the user named."""

import fnmatch
import os
import stat
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..gather import manifests
from ..model.errors import UsageError
from ..platforms.layout import ENVIRONMENT_MARKS
from ..probes.loading import suffixes

MOST_FILES = 1_000_000
#: Code, settings and notes, which a folder of data may hold without being any less checked.
_NOT_DATA_SUFFIXES = (".py", ".pyc", ".ipynb", ".sh", ".md", ".rst", ".yaml", ".yml", ".toml", ".cfg", ".log")
_NOT_DATA_NAMES = ("readme", "license", "licence", "citation", "release_")
#: Data that is not worth opening to see whether it is in a format that is read.
_UNSUPPORTED_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".txt", ".json", ".xml", ".wav", ".mp4")


class File(NamedTuple):
    path: str
    size: int
    kind: Literal["to read", "not data", "unsupported", "unlisted folder"]


def _under(top: str) -> Iterator[File]:
    """Links are followed, and each folder is entered once. What is hidden, and a virtual environment, are left out."""
    not_data = {name for manifest in manifests.everything().values() for name in manifest.not_data}
    entered, pending = set(), [top]
    while pending:
        folder = pending.pop()
        if (real := os.path.realpath(folder)) in entered:
            continue
        entered.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)
        except OSError:
            yield File(folder, 0, "unlisted folder")
            continue
        if folder != top and any(entry.name in ENVIRONMENT_MARKS for entry in entries):
            continue
        folders = []
        for entry in entries:
            try:
                status = entry.stat()
            except OSError:  # a broken link, for which reading gives the reason
                yield File(entry.path, 0, _kind(entry.name, not_data))
                continue
            if stat.S_ISDIR(status.st_mode):
                folders.append(entry.path)
            elif stat.S_ISREG(status.st_mode):
                yield File(entry.path, status.st_size, _kind(entry.name, not_data))
            else:  # opening a pipe would wait for ever
                yield File(entry.path, 0, "unsupported")
        pending.extend(reversed(folders))


def _kind(name: str, not_data: set[str]) -> Literal["to read", "not data", "unsupported"]:
    lower = name.lower()
    if name in not_data or lower.endswith(_NOT_DATA_SUFFIXES):
        return "not data"
    if lower.startswith(_NOT_DATA_NAMES) and not lower.endswith(suffixes.ALL):  # citations.pt is data
        return "not data"
    return "unsupported" if lower.endswith(_UNSUPPORTED_SUFFIXES) else "to read"


def _indexes(path: str) -> Iterator[File]:
    """Some folders are checked against a file beside them."""
    parent, name = os.path.split(os.path.normpath(path))
    for manifest in manifests.everything().values():
        for mark, pattern in manifest.folder_indexes.items():
            if mark in name:
                for index in fnmatch.filter(sorted(os.listdir(parent or ".")), pattern):
                    if os.path.isfile(found := os.path.join(parent or ".", index)):
                        yield _named(found)


def _named(path: str) -> File:
    return File(path, os.path.getsize(path), "to read")


def find(paths: list[str]) -> list[File]:
    files: dict[str, File] = {}
    for path in paths:
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise UsageError(f"{path}: no such file or folder")
        files.update((index.path, index) for index in _indexes(path))
        for file in _under(path) if os.path.isdir(path) else [_named(path)]:
            files[file.path] = file
            if len(files) > MOST_FILES:
                raise UsageError(f"{path} has over {MOST_FILES:,} files; give a part of it")
    return list(files.values())
