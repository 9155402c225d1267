"""What a project's Python files import, and which of those imports run when the project starts."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...tables import projects
from .. import syntax

_IMPORT = re.compile(r"^([ \t]*)(?:from +([\w.]+) +)?import +(?:\(([^)]*)\)|([\w., ]*))", re.MULTILINE)
_COMMENT_OR_DOCSTRING = re.compile(r"#.*|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''")
_TOP_LEVEL_TRY = re.compile(r"^try:.*\n(?:(?:[ \t].*|except\b.*)?\n)+", re.MULTILINE)


class Import(NamedTuple):
    source: str  # what follows `from`, or else empty
    names: list[str]
    guarded: bool  # the file can be imported without it

    @property
    def modules(self) -> list[str]:
        """Those that it may name. A relative one starts with dots."""
        if not self.source:
            return self.names
        return [self.source, *(f"{self.source.removesuffix('.')}.{name}" for name in self.names)]


def imports_in(text: str) -> Iterator[Import]:
    """Found by pattern, since parsing every file of a large project takes many seconds."""
    text = _COMMENT_OR_DOCSTRING.sub(_emptied, text.replace("\r\n", "\n")) + "\n"
    for indent, source, in_brackets, plain in _IMPORT.findall(text):
        names = [each.split()[0] for each in (in_brackets or plain).split(",") if each.strip()]
        yield Import(source, names, guarded=bool(indent))
    for block in _TOP_LEVEL_TRY.findall(text):
        if "raise" in block:
            yield from _imports_insisted_on(block)


def _emptied(found: re.Match[str]) -> str:
    return "" if found[0].startswith("#") else '""'


def _imports_insisted_on(block: str) -> Iterator[Import]:
    """Those of a `try` that only gives the failure another message."""
    for attempt in syntax.statements(block)[:1]:
        if isinstance(attempt, ast.Try) and syntax.insists(attempt):
            for node in attempt.body:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    yield from imports_in(ast.unparse(node))


class ImportGraph:
    """Follows unguarded imports from file to file. `code` has each file's, by its path from the root."""

    def __init__(self, code: dict[str, list[Import]]) -> None:
        self._code = code
        self._by_module: dict[str, list[str]] = defaultdict(list)
        for path in code:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                # Scripts add folders to sys.path, so any folder that is no package may be on it.
                if start == 0 or "/".join([*parts[:start], "__init__.py"]) not in code:
                    self._by_module[".".join(parts[start:])].append(path)
        #: Each top-level module that is imported when the project starts, and a file that names it.
        self.at_start: dict[str, str] = {}
        for module, path in self._reached_from(self._main_files() or list(code)).items():
            self.at_start.setdefault(projects.IMPORTS_FOR.get(module, module.partition(".")[0]), path)

    def _reached_from(self, paths: list[str]) -> dict[str, str]:
        """Each module that importing these files imports, and the first file that names it."""
        modules: dict[str, str] = {}
        queue, seen = list(paths), set(paths)
        for path in queue:
            for module in (module for each in self._code[path] for module in each.modules):
                if not module.startswith("."):
                    modules.setdefault(module, path)
                found = sorted(set(self._files_of(module, path)) - seen)
                seen.update(found)
                queue += found
        return modules

    def reached_from_outside(self, folder: str) -> dict[str, str]:
        return self._reached_from([path for path in self._code if not path.startswith(folder + "/")])

    def _main_files(self) -> list[str]:
        """The training scripts at the top. With none: the top's scripts and packages, and deeper training scripts."""
        code = [path for path in self._code if not projects.SIDE_SCRIPT.search(os.path.basename(path))]
        training = [path for path in code if projects.MAIN_SCRIPT.fullmatch(os.path.basename(path))]
        depth = min((path.count("/") for path in training), default=None)
        outermost = [path for path in training if path.count("/") == depth]
        if depth == 0:
            return outermost
        at_top = [path for path in code if re.fullmatch(r"[^/]+|(src/)?\w+/__init__\.py", path)]
        return [path for path in (*outermost, *at_top) if self._code[path]]

    def _files_of(self, module: str, importer: str) -> Iterator[str]:
        """The project's files that run when `importer` imports it: its own, and those of its parent packages."""
        name = module.lstrip(".")
        levels = max(len(module) - len(name), 1)
        folder = importer.split("/")[:-levels]
        parts = name.split(".")
        for end in range(1, len(parts) + 1):
            beside = "/".join([*folder, *parts[:end]])
            yield from (path for path in (f"{beside}.py", f"{beside}/__init__.py") if path in self._code)
            if name == module:
                yield from self._by_module.get(".".join(parts[:end]), ())
