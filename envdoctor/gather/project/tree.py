"""What is in a project: its setup.py files, submodules, native sources, binaries and imports."""

import configparser
import os
from collections import defaultdict

from ...tables import projects
from ..disk import names_in, read_text
from .code import Import, ImportGraph, imports_in
from .files import LARGEST_FILE, Files
from .walk import NATIVE_SOURCES, Walk

MOST_CODE = 64 << 20
#: With this many Python files, what a project does not import says something about what it needs.
ENOUGH_CODE = 10


class Tree:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.setups: list[str] = []
        self.gitmodules: list[str] = []
        self.native_sources: list[str] = []
        self.binaries: list[str] = []
        self.code_files = 0
        #: The folders whose code compiles an extension when it is first imported.
        self.self_building: set[str] = set()
        #: The top-level modules that the project's own code imports, in lower case.
        self.imported: set[str] = set()
        #: Each name in an import that no `try`, `if` or function guards, and the files that have it.
        self.unguarded: dict[str, list[str]] = defaultdict(list)
        #: The name of every folder and module, any of which a script may put within reach of an import.
        self.local_names: set[str] = set()
        self._code: dict[str, list[Import]] = {}
        self._code_read = 0
        self.local_names.add(os.path.basename(files.root))
        self._walk()
        self.graph = ImportGraph(self._code)

    def _walk(self) -> None:
        for folder in Walk(self.files).folders:
            self.local_names.update(folder.names)
            for entry in folder.code:
                if self._code_read > MOST_CODE:
                    self.files.refuse(entry.path, f"the search stops at {MOST_CODE >> 20} MiB of Python")
                    return
                self._note(entry)

    def _note(self, entry: os.DirEntry[str]) -> None:
        if entry.name == "setup.py":
            self.setups.append(entry.path)
        elif entry.name == ".gitmodules":
            self.gitmodules.append(entry.path)
        elif entry.name.endswith(NATIVE_SOURCES):
            self.native_sources.append(entry.path)
        elif entry.name.endswith((".so", ".pyd")):
            self.binaries.append(entry.path)
        elif entry.name.endswith(".py") and entry.stat().st_size <= LARGEST_FILE:
            self._read_imports(entry.path)

    def _read_imports(self, path: str) -> None:
        if not self.is_own(os.path.dirname(path)):
            return
        text = read_text(path).lstrip("\ufeff")
        self.code_files += 1
        self._code_read += len(text)
        found = list(imports_in(text))
        self._code[self.files.name(path)] = [each for each in found if not each.guarded]
        for each in found:
            self.imported.update(module.partition(".")[0].lower() for module in each.modules)
            if "torch.utils.cpp_extension.load" in each.modules:
                self.self_building.add(os.path.dirname(path))
            if not each.guarded:
                for name in ".".join([each.source, *each.names]).split("."):
                    self.unguarded[name].append(path)

    def is_own(self, folder: str) -> bool:
        """Neither somebody else's code, nor tests, examples or docs."""
        parts = folder.removeprefix(self.files.root).lower().split(os.sep)
        return not any(projects.VENDORED.fullmatch(part) or projects.AUXILIARY.fullmatch(part) for part in parts)

    def is_needed_outside(self, name: str, folder: str) -> bool:
        return any(not path.startswith(folder + os.sep) for path in self.unguarded.get(name, ()))

    def submodules(self) -> list[str]:
        return [folder for path in self.gitmodules for folder in submodules_in(self.files, path)]


def submodules_in(files: Files, path: str) -> list[str]:
    """The folders that a .gitmodules lists."""
    parser = configparser.ConfigParser(strict=False, interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_file(line.strip() for line in files.text(path).splitlines())
    except configparser.Error:
        files.refuse(path, "it is not in git's configuration format")
        return []
    listed = [section["path"].strip('"') for section in parser.values() if "path" in section]
    return [os.path.normpath(os.path.join(os.path.dirname(path), each)) for each in listed]


def is_empty_submodule(folder: str) -> bool:
    """An interrupted fetch leaves only .git in it."""
    return names_in(folder) <= {".git"}
