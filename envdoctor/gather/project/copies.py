"""Is the installed copy of a package the project's own, or another with the same name?"""

import ast
import os
from collections.abc import Iterator
from itertools import islice

from ...model.project import OtherCopy
from .. import syntax
from ..disk import read_bytes, read_text

_MOST_FILES = 2_000
_MOST_SHOWN = 5


def compare(ours: str, theirs: str, source: str | None, native: list[tuple[str, str]]) -> OtherCopy | None:
    """`ours` and `theirs` are the two package folders. `native` pairs the C++ and CUDA sources that both have."""
    differing: list[str] = []
    lacking: list[str] = []
    for name in islice(_modules(ours), _MOST_FILES):
        own, other = os.path.join(ours, name), os.path.join(theirs, name)
        if os.path.basename(name) in ("version.py", "_version.py") or _same(own, other):
            continue
        if os.path.exists(other):
            differing.append(name)
            if len(lacking) < _MOST_SHOWN:
                lacking += sorted(_defined(own) - _defined(other))
        elif os.path.exists(os.path.join(os.path.dirname(own), "__init__.py")):
            differing.append(name)
    differing += [os.path.basename(own) for own, other in native if not _same(own, other)]
    return OtherCopy(source, tuple(differing[:_MOST_SHOWN]), tuple(lacking[:_MOST_SHOWN])) if differing else None


def _modules(package: str) -> Iterator[str]:
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(name for name in folders if name.isidentifier() and name not in ("tests", "test", "build"))
        modules = [name for name in sorted(names) if name.endswith(".py") and name != "setup.py"]
        yield from (os.path.relpath(os.path.join(folder, name), package) for name in modules)


def _same(one: str, other: str) -> bool:
    return read_text(one).split() == read_text(other).split()


def _defined(path: str) -> set[str]:
    """Its public functions and classes, with their parameters, methods and fields."""
    return set(_names(syntax.statements(read_bytes(path)), ""))


def _names(body: list[ast.stmt], prefix: str) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield prefix + node.name
            yield from _names(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield prefix + node.name
            yield from (f"{prefix}{node.name}({parameter.arg})" for parameter in node.args.args)
        elif prefix and isinstance(node, ast.AnnAssign):
            yield prefix + ast.unparse(node.target)
