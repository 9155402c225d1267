"""Finds the function that a call does not fit, or the class that lacks an attribute, and tells whose it is.

The message is the same whether the project has a mistake in it or a package is of another version.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...model.whereabouts import Misfit, Sighting
from ...probes.worker.results import Survey
from .. import distributions, syntax
from ..disk import is_within
from . import scopes
from .clone import Clone
from .scopes import Scope
from .spelling import alike

Function = ast.FunctionDef | ast.AsyncFunctionDef

_SELF = ("self", "cls")
_SETS_BY_NAME = re.compile(r"setattr|getattr__|add_module|register_module|__dict__|vars\(")
#: Base classes that give a class no attributes but the well-known ones.
_PLAIN_BASES = ("object", "Module", "Dataset", "IterableDataset", "ABC")
#: A name that more files define, such as forward, says nothing.
_MOST_FILES = 30
#: torch and transformers together have about half of this much code.
_MOST_READ = 200 << 20


class Definition(NamedTuple):
    path: str
    node: ast.ClassDef | Function
    owner: str = ""  # the class of a method


def find(misfit: Misfit, clone: Clone, survey: Survey) -> Sighting | None:
    """Only where one definition alone agrees with the message."""
    owner = misfit.owner or _class_called(misfit)
    is_called_here = misfit.function and not misfit.called_by
    scope = scopes.of_a_call(owner or misfit.function, misfit.statement, clone, survey) if is_called_here else None
    scope = scope or scopes.of_anything(clone, survey)
    if misfit.function:
        found = [each for each in _functions(misfit.function, owner, scope, clone) if _agrees(each, misfit)]
    else:
        found = list(_classes(owner, scope, clone))
    if scope.is_certain and scope.packages:  # its public one is the outermost, as torch.nn's is among torch's Linears
        outermost = min((each.path.count(os.sep) for each in found), default=0)
        found = [each for each in found if each.path.count(os.sep) == outermost]
    if len(found) != 1:
        return None
    if package := next((each for each in scope.packages if is_within(found[0].path, each)), None):
        values = _of_a_function(found[0], misfit) | _release(package, survey) if is_called_here else None
        return Sighting("function-of-a-package", values) if values else None
    if not scope.is_certain and not _is_in_use(found[0].path, clone):
        return None
    if not misfit.function:
        return _of_an_attribute(found[0], misfit.attribute, clone)
    values = _of_a_function(found[0], misfit) | {"defined_at": _place(found[0], clone)}
    if misfit.called_by:
        return Sighting("function-called-by-a-package", values | {"called_by": misfit.called_by})
    return Sighting("function-of-the-project", values)


def _class_called(misfit: Misfit) -> str:
    """Before Python 3.10, the message does not name a method's class."""
    called = re.findall(r"\b([A-Z]\w*)\(", misfit.statement) if misfit.function == "__init__" else []
    return called[0] if len(called) == 1 else ""


def _classes(name: str, scope: Scope, clone: Clone) -> Iterator[Definition]:
    for path, statements in _files_with(f"class {name}", scope, clone):
        yield from (
            Definition(path, each) for each in statements if isinstance(each, ast.ClassDef) and each.name == name
        )


def _functions(name: str, owner: str, scope: Scope, clone: Clone) -> Iterator[Definition]:
    """Where a name is defined again, as after its overloads, the last counts."""
    for path, statements in _files_with(f"class {owner}" if owner else f"def {name}", scope, clone):
        bodies = {"": statements} | {each.name: each.body for each in statements if isinstance(each, ast.ClassDef)}
        for its_class, body in bodies.items():
            named = [each for each in body if isinstance(each, Function) and each.name == name]
            if named and owner in ("", its_class):
                yield Definition(path, named[-1], its_class)


def _files_with(words: str, scope: Scope, clone: Clone) -> list[tuple[str, list[ast.stmt]]]:
    """Each with its statements. None at all where there is too much to read, as one might be missed."""
    found, read = {}, 0
    as_whole_words = re.compile(rf"{words}\b")
    for path in scope.files():
        text = clone.files.text(path)
        read += len(text)
        if as_whole_words.search(text):
            found[path] = text
        if read > _MOST_READ or len(found) > _MOST_FILES:
            return []
    return [(path, syntax.statements(text)) for path, text in found.items()]


def _positional(function: Function) -> list[str]:
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args)]


def _parameters(function: Function) -> list[str]:
    return _positional(function) + [each.arg for each in function.args.kwonlyargs]


def _agrees(definition: Definition, misfit: Misfit) -> bool:
    """Whether calling it could have given this message."""
    assert isinstance(definition.node, Function)
    arguments = definition.node.args
    positional = _positional(definition.node)
    if misfit.refused:
        return misfit.refused not in _parameters(definition.node) and not arguments.kwarg
    if misfit.left_out:
        return misfit.left_out in positional[: len(positional) - len(arguments.defaults)]
    return len(positional) == misfit.most_positional and not arguments.vararg


def _of_a_function(definition: Definition, misfit: Misfit) -> dict[str, str]:
    function = definition.node
    assert isinstance(function, Function)
    positional = _positional(function)
    by_name = [each.arg for each in function.args.kwonlyargs]
    shown = [each for each in positional if each not in _SELF] + (["*", *by_name] if by_name else [])
    called = f"{definition.owner}.{misfit.function}" if definition.owner else misfit.function
    values = {"definition": f"{called.removesuffix('.__init__')}({', '.join(shown)})"}
    is_a_plain_method = definition.owner and not function.decorator_list
    if is_a_plain_method and misfit.most_positional is not None and not set(positional[:1]) & set(_SELF):
        values["lacks_self"] = ""
    if misfit.left_out:
        values |= {"lacks_an_instance": ""} if misfit.left_out in _SELF else {"left_out": misfit.left_out}
    if misfit.refused:
        values |= {"refused": misfit.refused} | _meant(misfit.refused, _parameters(function))
    return values


def _of_an_attribute(definition: Definition, name: str, clone: Clone) -> Sighting | None:
    assert isinstance(definition.node, ast.ClassDef)
    attributes = _attributes(definition.node)
    values = {"defined_at": _place(definition, clone), "wanted": name}
    if f"del self.{name}" in ast.unparse(definition.node):
        return None
    if line := attributes.get(name):
        return Sighting("attribute-set-elsewhere", values | {"set_at": f"{clone.shown(definition.path)}:{line}"})
    has_plain_bases = all(ast.unparse(base).rpartition(".")[2] in _PLAIN_BASES for base in definition.node.bases)
    if name in attributes or not has_plain_bases or _may_be_set_otherwise(definition, name, clone):
        return None
    return Sighting("attribute-never-set", values)


def _may_be_set_otherwise(definition: Definition, name: str, clone: Clone) -> bool:
    """By a name that is computed, or from outside the class."""
    texts = [ast.unparse(definition.node), *map(clone.files.text, clone.scripts)]
    from_outside = re.compile(rf"""\.{name} ?=(?!=)|['"]{name}['"]""")
    return any(_SETS_BY_NAME.search(text) or from_outside.search(text) for text in texts)


def _attributes(of: ast.ClassDef) -> dict[str, int]:
    """Each with the line that first sets it, or 0 if the class has it from the start."""
    found: dict[str, int] = {}
    for node in ast.walk(of):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                found[node.attr] = min(found.get(node.attr, node.lineno), node.lineno)
    return found | {each.name: 0 for each in of.body if isinstance(each, Function)}


def _meant(name: str, others: Iterable[str]) -> dict[str, str]:
    similar = alike(name, others)
    return {"meant": similar[0]} if similar else {}


def _is_in_use(path: str, clone: Clone) -> bool:
    """Whether something imports it. A project may carry an unused copy of a package's class."""
    module = os.path.basename(path.removesuffix(".py").removesuffix(f"{os.sep}__init__"))
    imports_it = re.compile(rf"(?m)^[ \t]*(?:import|from) [^\n]{{0,200}}\b{re.escape(module)}\b")
    others = (clone.files.text(each) for each in clone.code if each != path and each.endswith(".py"))
    return path in clone.scripts or any(module in text and imports_it.search(text) for text in others)


def _place(definition: Definition, clone: Clone) -> str:
    return f"{clone.shown(definition.path)}:{definition.node.lineno}"


def _release(package: str, survey: Survey) -> dict[str, str]:
    name = os.path.basename(package)
    listers = (each for each in distributions.installed(survey.path) if f"\n{name}/__init__.py," in f"\n{each.record}")
    return {"its_package": next((f"{each.name} {each.version}" for each in listers), name)}
