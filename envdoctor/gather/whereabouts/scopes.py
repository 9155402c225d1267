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
    is_certain: bool = True  # the code defines or imports the name, so a namesake elsewhere cannot be meant

    def files(self) -> Iterator[str]:
        yield from (path for path in self.own if path.endswith(".py"))
        for package in self.packages:
            code = (path for path in code_under(package) if path.endswith(".py"))
            yield from (path for path in code if not _TESTS.search(path.removeprefix(package)))


def of(name: str, statement: str, clone: Clone, survey: Survey) -> Scope:
    """`statement` is the source line that failed, which may reach the name through a module: `nn.Linear(`."""
    through = re.search(rf"(?<![\w.])(\w+)\.(?:\w+\.)*{name}\(", statement)
    for script in dict.fromkeys(reversed(clone.scripts)):
        statements = syntax.statements(clone.files.text(script))
        if any(isinstance(each, ast.ClassDef | ast.FunctionDef) and each.name == name for each in statements):
            return Scope([script], [])
        imported = dict(_imports(statements))
        module = imported.get(name, imported.get(through[1]) if through else None)
        if module is not None:
            return _of_a_module(module, clone, survey)
    modules = {module for _, module in _imports(syntax.statements(clone.files.text(clone.scripts[-1])))}
    packages = [folder for module in sorted(modules) for folder in _of_a_module(module, clone, survey).packages]
    return Scope(clone.code, packages, is_certain=False)


def _imports(statements: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    """Each name, with the top level of its module. That of a relative import is empty."""
    for node in ast.walk(ast.Module(statements, [])):
        if isinstance(node, ast.Import):
            for each in node.names:
                top = each.name.partition(".")[0]
                yield each.asname or top, top
        elif isinstance(node, ast.ImportFrom):
            top = "" if node.level else (node.module or "").partition(".")[0]
            yield from ((name, top) for each in node.names for name in (each.name, each.asname) if name)


def _of_a_module(top: str, clone: Clone, survey: Survey) -> Scope:
    """An environment may lie inside the clone."""
    located = clone.located(top, survey) if top else None
    if located and os.path.dirname(located).endswith("-packages"):
        return Scope([], [located] if os.path.isdir(located) else [])
    inside = [path for path in clone.code if top in os.path.relpath(path, clone.root).removesuffix(".py").split(os.sep)]
    return Scope(inside if top else clone.code, [])
