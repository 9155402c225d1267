"""Which files may define a class or a function that a traceback's own code uses."""

import ast
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...probes.worker.results import Survey
from .. import syntax
from .clone import Clone, code_under

_TESTS = re.compile(r"[/\\](?:tests?|testing|examples?)[/\\]")


class Scope(NamedTuple):
    own: list[str]  # files of the project
    packages: list[str]  # folders of installed packages
    is_certain: bool = True  # the line that failed names it, so a namesake elsewhere cannot be meant

    def files(self) -> Iterator[str]:
        yield from (path for path in self.own if path.endswith(".py"))
        for package in self.packages:
            code = (path for path in code_under(package) if path.endswith(".py"))
            yield from (path for path in code if not _TESTS.search(path.removeprefix(package)))


class Import(NamedTuple):
    bound: str  # the name that the file knows it by
    name: str  # its own; empty for a module
    module: str  # without the dots of a relative import
    is_relative: bool = False


def of_a_call(name: str, statement: str, clone: Clone, survey: Survey) -> Scope | None:
    """Where the failing line calls that name itself, as `Net(` or `nn.Linear(`. An object may be of any class."""
    script = clone.scripts[-1]
    statements = syntax.statements(clone.files.text(script))
    imports = list(_imports(statements))
    for first, rest in re.findall(r"(?<![\w.)\]])(\w{1,80})((?:\.\w{1,80}){0,9})\(", statement):
        if first == name and any(_defines(each, name) for each in statements):
            return Scope([script], [])
        for each in imports:
            if each.bound == first and (each.name == name or name in rest.split(".")):
                return _of_an_import(each, name, clone, survey)
    return None


def of_anything(clone: Clone, survey: Survey) -> Scope:
    """The project, and the packages that the traceback's own files import."""
    imports = [each for script in clone.scripts for each in _imports(syntax.statements(clone.files.text(script)))]
    tops = {each.module.partition(".")[0] for each in imports if not each.is_relative}
    folders = filter(None, (_installed(top, clone, survey) for top in sorted({*tops, "torch"})))
    return Scope(clone.code, [folder for folder in folders if os.path.isdir(folder)], is_certain=False)


def _defines(statement: ast.stmt, name: str) -> bool:
    return isinstance(statement, ast.ClassDef | ast.FunctionDef) and statement.name == name


def _imports(statements: list[ast.stmt]) -> Iterator[Import]:
    for node in ast.walk(ast.Module(statements, [])):
        if isinstance(node, ast.Import):
            yield from (Import(each.asname or each.name.partition(".")[0], "", each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            for each in node.names:
                yield Import(each.asname or each.name, each.name, node.module or "", bool(node.level))


def _installed(top: str, clone: Clone, survey: Survey) -> str | None:
    """An environment may lie inside the clone."""
    located = clone.located(top, survey)
    return located if located and os.path.dirname(located).endswith("-packages") else None


def _of_an_import(found: Import, name: str, clone: Clone, survey: Survey) -> Scope:
    top = found.module.partition(".")[0]
    if not found.is_relative and (installed := _installed(top, clone, survey)):
        return Scope([], [installed] if os.path.isdir(installed) else [])
    files = clone.files_of(found.module)
    if defining := [
        path for path in files if any(_defines(each, name) for each in syntax.statements(clone.files.text(path)))
    ]:
        return Scope(defining, [])
    inside = [path for path in clone.code if top in os.path.relpath(path, clone.root).split(os.sep)]
    return Scope(inside or files, [])
