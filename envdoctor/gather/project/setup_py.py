"""What a setup.py declares, read from its syntax tree. None of it is run."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import syntax
from .files import Files

_EXTENSION = re.compile(r"(cuda|cpp|cmake|pybind11)?_?extension", re.IGNORECASE)
#: A test that every install passes: the file is run as a script, or it is not the docs that are being built.
_USUALLY_TRUE = re.compile(r"__main__|^not (\w*_)?(docs?|readthedocs|rtd)(_\w*)?$", re.IGNORECASE)
_LONGEST_NAME = 200
_MOST_STEPS = 20_000
Scope = Mapping[str, ast.expr]


class Extension(NamedTuple):
    module: str | None  # None where only running the file would tell
    conditional: bool


@dataclass
class Setup:
    name: str | None = None
    builds_for_torch: bool = False
    requirements: list[str] = field(default_factory=list)
    extensions: list[Extension] = field(default_factory=list)
    package_dirs: dict[str, str] = field(default_factory=dict)
    strings: set[str] = field(default_factory=set)


def read(files: Files, path: str) -> Setup:
    try:
        return _Reader(syntax.parse(files.text(path))).setup()
    except syntax.UNPARSABLE as error:
        files.refuse(path, "it is not valid Python 3", getattr(error, "lineno", None))
        return Setup()


def _callee(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _keywords(call: ast.Call) -> dict[str, ast.expr]:
    return {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


class _Reader:
    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        assigned: dict[str, list[ast.expr]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                assigned.setdefault(node.targets[0].id, []).append(node.value)
        self.constants = {name: values[0] for name, values in assigned.items() if len(values) == 1}
        self.steps = 0

    def setup(self) -> Setup:
        setup = Setup()
        constants = [node.value for node in self.nodes if isinstance(node, ast.Constant)]
        setup.strings = {value for value in constants if isinstance(value, str)}
        names = {node.id for node in self.nodes if isinstance(node, ast.Name)} | set(map(_callee, self.calls))
        setup.builds_for_torch = bool(names & {"CUDAExtension", "CppExtension"})
        for call in self.calls:
            if _callee(call) == "setup":
                self._read_arguments(_keywords(call), setup)
            elif _EXTENSION.fullmatch(_callee(call)):
                setup.extensions += self._extensions(call)
        if not setup.extensions and any(_callee(call) == "cythonize" for call in self.calls):
            setup.extensions.append(Extension(None, conditional=True))
        return setup

    def _read_arguments(self, given: Scope, setup: Setup) -> None:
        setup.name = self._text(given.get("name"), {})
        listed = given.get("install_requires")
        if isinstance(listed, ast.Name):
            listed = self.constants.get(listed.id)
        if isinstance(listed, ast.List | ast.Tuple):
            setup.requirements = list(filter(None, (self._text(each, {}) for each in listed.elts)))
        folders = given.get("package_dir")
        if isinstance(folders, ast.Dict):
            for key, value in zip(folders.keys, folders.values, strict=True):
                setup.package_dirs[self._text(key, {}) or ""] = self._text(value, {}) or ""

    def _extensions(self, call: ast.Call) -> Iterator[Extension]:
        """One for the call, or one for each use of the helper function that it is in."""
        name = call.args[0] if call.args else _keywords(call).get("name")
        conditional = self._is_conditional(call) or "optional" in _keywords(call)
        helper = next((node for node in self._ancestors(call) if isinstance(node, ast.FunctionDef)), None)
        if not helper:
            yield Extension(self._module(name, {}), conditional)
            return
        parameters = [parameter.arg for parameter in helper.args.args]
        for use in self.calls:
            if _callee(use) == helper.name:
                scope = {**dict(zip(parameters, use.args, strict=False)), **_keywords(use)}
                yield Extension(self._module(name, scope), conditional or self._is_conditional(use))

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def _is_conditional(self, call: ast.Call) -> bool:
        for node in self._ancestors(call):
            if isinstance(node, ast.Try):
                return True
            if isinstance(node, ast.If | ast.IfExp) and not _USUALLY_TRUE.search(ast.unparse(node.test)):
                return True
        return False

    def _module(self, node: ast.expr | None, scope: Scope) -> str | None:
        name = (self._text(node, scope) or "").replace("/", ".")
        return name if all(part.isidentifier() for part in name.split(".")) else None

    def _text(self, node: ast.expr | None, scope: Scope) -> str | None:
        """The value of a string that is made of constants, with +, %, format or an f-string."""
        self.steps += 1
        if self.steps > _MOST_STEPS:
            return None
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name) if name in scope:
                return self._text(scope[name], {})
            case ast.Name(id=name) if name in self.constants:
                value = self.constants.pop(name)  # so that `x = x + "a"` ends
                found = self._text(value, scope)
                self.constants[name] = value
                return found
            case ast.FormattedValue(value=value):
                return self._text(value, scope)
            case ast.JoinedStr(values=parts):
                return self._filled("{}" * len(parts), "{}", parts, scope)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._filled("{}{}", "{}", [left, right], scope)
            case ast.BinOp(left=ast.Constant(value=str(template)), op=ast.Mod(), right=right):
                return self._filled(template, "%s", right.elts if isinstance(right, ast.Tuple) else [right], scope)
            case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(template)), attr="format"), args=parts):
                return self._filled(template, "{}", parts, scope)
        return None

    def _filled(self, template: str, gap: str, parts: list[ast.expr], scope: Scope) -> str | None:
        for part in parts:
            text = self._text(part, scope)
            if text is None or len(template) > _LONGEST_NAME:
                return None
            template = template.replace(gap, text, 1)
        return template
