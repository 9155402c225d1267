"""Finds the data files in what the user named."""

import fnmatch
import os
from collections.abc import Iterator

from ..gather import manifests
from ..model.errors import UsageError

SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".npy", ".npz")
MOST_FILES = 1_000_000


def _under(folder: str) -> Iterator[str]:
    not_data = {name for manifest in manifests.everything().values() for name in manifest.not_data}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and name not in not_data and not name.startswith("."):
                yield os.path.join(parent, name)


def _indexes(path: str) -> Iterator[str]:
    """Some folders are checked against a file beside them."""
    parent, name = os.path.split(os.path.normpath(path))
    for manifest in manifests.everything().values():
        for mark, pattern in manifest.folder_indexes.items():
            if mark in name:
                for index in fnmatch.filter(sorted(os.listdir(parent or ".")), pattern):
                    yield os.path.join(parent or ".", index)


def find(paths: list[str]) -> list[str]:
    files: dict[str, None] = {}
    for path in paths:
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise UsageError(f"{path}: no such file or folder")
        files.update(dict.fromkeys(_indexes(path)))
        for file in _under(path) if os.path.isdir(path) else [path]:
            files[file] = None
            if len(files) > MOST_FILES:
                raise UsageError(f"{path} has over {MOST_FILES:,} data files; give a part of it")
    return list(files)
