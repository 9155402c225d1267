"""A throwaway copy of an environment, from which no path leads back to the original."""

import functools
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path, PurePath

from ...gather.install.fix_record import STATE
from ...platforms import files
from ...platforms.layout import ROOT, SCRIPTS
from . import layout, tree
from .tree import Tree

_LISTS_OF_PATHS = (".pth", ".egg-link", "RECORD", "installed-files.txt")
_VARIABLES = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_HOME", "CUDA_PATH")
_PREFIX_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME")
#: pip's commands on Windows are a launcher, then this line, then the script as a zip file.
_LAUNCHERS_LINE = re.compile(rb"#![^\0\r\n]+(?=[\r\n]+PK\x03\x04)")


class Copy:
    def __init__(self, prefix: str, folder: str) -> None:
        self.prefix, self.folder = prefix, folder
        self._folders = layout.folders(prefix)
        self._folded = set(map(os.path.normcase, self._folders))
        self._real_path = functools.cache(os.path.realpath)
        self._absolute_path = re.compile(rf"(?:{re.escape(prefix)}|(?<![\w./]){ROOT})[^\r\n\"',:=]*")
        #: Links to folders elsewhere. The copy has their files instead, as they were when it was made.
        self._borrowed: dict[str, Tree] = {}

    def make(self, may_link: bool) -> None:
        os.mkdir(self.folder)
        found = tree.scan(self.prefix, self._folders, tree.with_parents(self._strays()))
        self._fill(self.prefix, found, self.folder, may_link)
        for path, entry in found.items():
            if entry.target is not None:
                self._relink(path, entry.target)
            elif entry.is_file and self._names_paths(path):
                self._rewrite(path)

    def additions(self) -> set[str]:
        """What the installers have put outside site-packages, as a wheel may install anywhere in the prefix."""
        strays = tree.scan(self.folder, set(os.listdir(self.folder)) - self._folders)
        return {*strays, *layout.listed(self.folder)}

    def written_links(self) -> list[str]:
        """The links out of the environment that an installer would write through."""
        return [link for link, before in self._borrowed.items() if _files(os.path.join(self.folder, link)) != before]

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """Those that would differ, had the user activated the copy."""
        moved = {
            name: os.pathsep.join(map(self.moved, given[name].split(os.pathsep)))
            for name in _VARIABLES
            if name in given
        }
        for name in (*_PREFIX_VARIABLES, "CUDA_HOME", "CUDA_PATH"):
            if self._is_prefix(given.get(name, "")):
                moved[name] = self.folder
        if "PATH" in moved:  # on Windows, conda's python.exe lies in the prefix itself
            path = moved["PATH"].split(os.pathsep)
            moved["PATH"] = os.pathsep.join(self.folder if self._is_prefix(each) else each for each in path)
        # The copy of a base environment has a conda too, but without the user's settings and package cache.
        launchers = os.path.join(self.prefix, "condabin")
        if "PATH" in moved and os.path.isdir(launchers):
            moved["PATH"] = launchers + os.pathsep + moved["PATH"]
        return moved

    def moved(self, path: str) -> str:
        """Where the copy has this path, however it spells the prefix. Any other path stays."""
        if os.path.isabs(path):
            for parent in reversed(PurePath(path).parents):
                rest = os.path.relpath(path, parent)
                if os.path.normcase(layout.top(rest)) in self._folded and self._real_path(parent) == self.prefix:
                    return os.path.join(self.folder, rest)
        return path

    def _is_prefix(self, path: str) -> bool:
        return bool(path) and os.path.realpath(path) == self.prefix

    def _strays(self) -> set[str]:
        strays = (path for path in layout.listed(self.prefix) if layout.top(path) not in self._folders)
        return {path for path in strays if self._real_path(Path(self.prefix, path)) == os.path.join(self.prefix, path)}

    def _fill(self, source: str, found: Tree, folder: str, may_link: bool) -> None:
        for path in sorted(found):
            if found[path].is_folder:
                os.mkdir(os.path.join(folder, path))
        places = {path: os.path.join(folder, path) for path, entry in found.items() if entry.is_file}
        tree.duplicate(source, found, places, folder, may_link)

    def _relink(self, path: str, target: str) -> None:
        link, original = os.path.join(self.folder, path), os.path.join(self.prefix, path)
        whole = os.path.normpath(os.path.join(os.path.dirname(original), target))
        if self.moved(whole) != whole:
            files.make_link(os.path.relpath(self.moved(whole), os.path.dirname(link)), link)
        elif os.path.realpath(original) == self.prefix:
            files.make_link(self.folder, link)
        elif os.path.isdir(original) and (layout.is_for_packages(path) or path in self._folders):
            self._borrow(path)
        else:
            files.make_link(whole, link)

    def _borrow(self, path: str) -> None:
        source, folder = os.path.realpath(os.path.join(self.prefix, path)), os.path.join(self.folder, path)
        found = tree.scan(source, set(os.listdir(source)) - {STATE})
        os.mkdir(folder)
        self._fill(source, found, folder, may_link=False)
        for name, entry in found.items():
            if entry.target is not None:
                files.make_link(os.path.realpath(os.path.join(source, name)), os.path.join(folder, name))
        self._borrowed[path] = _files(folder)

    def _names_paths(self, path: str) -> bool:
        if layout.is_for_packages(path):
            return path.endswith(_LISTS_OF_PATHS)
        if os.path.dirname(path) != SCRIPTS:
            return False
        with open(os.path.join(self.folder, path), "rb") as file:
            return file.read(2) in (b"#!", b"MZ")

    def _rewrite(self, path: str) -> None:
        file = Path(self.folder, path)
        content = file.read_bytes()
        if b"\0" in content:
            rewritten = _LAUNCHERS_LINE.sub(lambda line: self._with_moved_paths(line[0], path), content)
        else:
            rewritten = self._with_moved_paths(content, path)
        if rewritten != content:
            mode = file.stat().st_mode
            files.delete(str(file), os.path.join(self.prefix, STATE, layout.TRASH))
            file.write_bytes(rewritten)
            file.chmod(mode)

    def _with_moved_paths(self, content: bytes, path: str) -> bytes:
        text = content.decode(sys.getfilesystemencoding(), "surrogateescape")
        text = self._absolute_path.sub(lambda match: self.moved(match[0]), text)
        if path.endswith((".pth", ".egg-link")):
            site = os.path.dirname(os.path.join(self.prefix, path))
            text = re.sub(
                r"(?m)^(?:\.[/\\])?\.\.[/\\][^\r\n]*",
                lambda match: self.moved(os.path.normpath(os.path.join(site, match[0]))),
                text,
            )
        return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def _files(folder: str) -> Tree:
    found = tree.scan(folder, os.listdir(folder)) if os.path.isdir(folder) else {}
    return {path: entry for path, entry in found.items() if entry.is_file and not path.endswith(".pyc")}
