"""Reads the versions of other libraries that a package's __init__.py asserts, without running it.

OpenMMLab's toolboxes do not declare these ranges to pip, and users often edit them. So only the file can say.
"""

import ast
import os
from collections.abc import Iterator
from dataclasses import replace

from ..model.packages import AssertedVersions, Package
from ..probes.worker.results import Survey
from . import imports, manifests, syntax
from .disk import read_bytes

_SIGNS: dict[type[ast.cmpop], str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_MIRRORED = str.maketrans("<>", "><")
#: Names lead to other names, and may do so in a circle.
_MOST_STEPS = 8


def added_to(package: Package, survey: Survey) -> Package:
    manifest = manifests.of(package)
    location = imports.locate(manifest.module, survey) if manifest and manifest.asserts_versions else None
    if not location:
        return package
    asserted = []
    for module, bounds in _Source(os.path.join(location, "__init__.py")).asserted_bounds().items():
        other = imports.locate(module, survey)
        version = _Source(os.path.join(other, "version.py")).text_of("__version__") if other else None
        asserted.append(AssertedVersions(module, tuple(bounds), other is not None, version))
    return replace(package, asserted=tuple(asserted))


class _Source:
    """A Python file. One that cannot be read or parsed counts as empty."""

    def __init__(self, path: str) -> None:
        self.body = syntax.statements(read_bytes(path))
        nodes = [node for statement in self.body for node in ast.walk(statement) if isinstance(node, ast.Assign)]
        nodes.sort(key=lambda node: node.lineno)  # the last assignment stands
        self.values = {name.id: node.value for node in nodes for name in node.targets if isinstance(name, ast.Name)}

    def text_of(self, name: str) -> str | None:
        return _text(self._traced(ast.Name(name)))

    def asserted_bounds(self) -> dict[str, list[tuple[str, str]]]:
        """For each module, pairs such as ("<", "2.2.0")."""
        bounds: dict[str, list[tuple[str, str]]] = {}
        for statement in self.body:
            for left, sign, right in _comparisons(statement.test) if isinstance(statement, ast.Assert) else ():
                left, right = self._traced(left), self._traced(right)
                if _text(left):
                    left, sign, right = right, sign.translate(_MIRRORED), left
                if (module := _module_with_version(left)) and (limit := _text(right)):
                    bounds.setdefault(module, []).append((sign, limit))
        return bounds

    def _traced(self, node: ast.expr) -> ast.expr:
        """Back through names, and through calls such as digit_version(x), to what it was made from."""
        for _ in range(_MOST_STEPS):
            if isinstance(node, ast.Name):
                node = self.values.get(node.id, node)
            elif isinstance(node, ast.Call) and len(node.args) == 1:
                node = node.args[0]
        return node


def _comparisons(test: ast.expr) -> Iterator[tuple[ast.expr, str, ast.expr]]:
    """Those that must all hold."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        for part in test.values:
            yield from _comparisons(part)
    elif isinstance(test, ast.Compare):
        for left, operator, right in zip([test.left, *test.comparators], test.ops, test.comparators, strict=False):
            if sign := _SIGNS.get(type(operator)):
                yield left, sign, right


def _text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _module_with_version(node: ast.expr) -> str | None:
    match node:
        case ast.Attribute(value=ast.Name(id=module), attr="__version__"):
            return module
    return None
