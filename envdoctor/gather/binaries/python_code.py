"""What a package's Python code does with its binaries. It is read only where a binary looks unfit."""

import ast
import os
import re
from collections.abc import Iterator, Sequence

from .. import syntax
from ..disk import names_in, read_bytes

_LOADS_LIBRARY = re.compile(rb"CDLL|LoadLibrary|load_library|dlopen|load_nvidia_dynamic_lib|load_module")
WIDENS_DLL_SEARCH = re.compile(rb"add_dll_directory|AddDllDirectory|SetDllDirectory|winmode|load_nvidia_dynamic_lib")
_CATCHES_IMPORT_ERROR = re.compile(r"\b(ImportError|Exception|BaseException)\b")
#: Files searched in one package. A larger one is taken to have whatever is looked for.
MOST_SEARCHED = 200
#: Modules followed from a package's __init__.py.
MOST_FOLLOWED = 25


def top_package(binary: str, sites: Sequence[str]) -> str | None:
    """The outermost package folder that holds the file."""
    top, folder = None, os.path.dirname(binary)
    while folder not in sites and folder != os.path.dirname(folder):
        if "__init__.py" in names_in(folder):
            top = folder
        elif top:
            break
        folder = os.path.dirname(folder)
    return top


def loads_libraries(package: str) -> bool:
    """Whether it opens shared libraries by their paths, which satisfies whatever needs them afterwards."""
    return mentions(package, _LOADS_LIBRARY)


def mentions(package: str, words: re.Pattern[bytes]) -> bool:
    sources = enumerate(_sources(package))
    return any(number >= MOST_SEARCHED or words.search(read_bytes(source)) for number, source in sources)


def _sources(package: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = sorted(name for name in subfolders if name.isidentifier())
        yield from (os.path.join(folder, name) for name in names if name.endswith(".py"))


def only_tries(package: str, binary: str) -> bool:
    """Whether it imports this module, and each time in a `try` that carries on without it."""
    module, tries = _module_of(binary), False
    name = re.compile(rb"%b\b" % re.escape(os.fsencode(os.path.basename(module))))
    for number, source in enumerate(_sources(package)):
        if number >= MOST_SEARCHED:
            return False
        text = read_bytes(source)
        for statement in syntax.statements(text) if name.search(text) else ():
            for node, is_guarded in _imports_in(statement):
                if module in _imported(node, os.path.dirname(source), package):
                    if not is_guarded:
                        return False
                    tries = True
    return tries


def _imports_in(statement: ast.stmt) -> Iterator[tuple[ast.stmt, bool]]:
    """Each with whether a `try` survives its failure."""
    nodes = list(ast.walk(statement))
    attempts = [node for node in nodes if isinstance(node, ast.Try) and _survives_import_error(node)]
    guarded = {node for attempt in attempts for inner in attempt.body for node in ast.walk(inner)}
    return ((node, node in guarded) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))


def _survives_import_error(attempt: ast.Try) -> bool:
    """ModuleNotFoundError is too narrow: a file that is there, and does not load, raises a plain ImportError."""
    caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in attempt.handlers]
    return any(map(_CATCHES_IMPORT_ERROR.search, caught)) and not syntax.insists(attempt)


def _module_of(binary: str) -> str:
    """Its path, with no suffix."""
    return os.path.join(os.path.dirname(binary), os.path.basename(binary).split(".")[0])


def insists_on(binary: str) -> bool | None:
    """Whether the function that loads this file would sooner raise than return without it. None if that is unclear."""
    folder = os.path.dirname(binary)
    if "__init__.py" not in names_in(folder):
        return None
    sources = [os.path.join(folder, name) for name in sorted(names_in(folder)) if name.endswith(".py")]
    for source in sources[:MOST_SEARCHED]:
        if not _LOADS_LIBRARY.search(read_bytes(source)):
            continue
        for function in syntax.statements(read_bytes(source)):
            if isinstance(function, ast.FunctionDef) and (calls := _loading_calls(function)):
                exits = [node for node in ast.walk(function) if isinstance(node, ast.Raise | ast.Return)]
                early = [node for node in exits if node.lineno < calls[0].lineno]
                if early:
                    return not any(isinstance(node, ast.Return) for node in early)
    return None


def _loading_calls(code: ast.AST) -> list[ast.Call]:
    calls = [node for node in ast.walk(code) if isinstance(node, ast.Call)]
    return [call for call in calls if _LOADS_LIBRARY.search(ast.unparse(call.func).encode())]


def always_loaded(package: str, binaries: Sequence[str]) -> set[str]:
    """The binaries that importing the package loads, outside any `if`, `try` or function."""
    by_module = {_module_of(path): path for path in binaries}
    found, modules = set(), [package]
    for number, module in enumerate(modules):
        if module in by_module:
            found.add(by_module[module])
        elif number < MOST_FOLLOWED:
            source = os.path.join(module, "__init__.py") if names_in(module) else f"{module}.py"
            for statement in syntax.statements(read_bytes(source)):
                imported = _imported(statement, os.path.dirname(source), package)
                modules += [each for each in imported if each not in modules and (each in by_module or _exists(each))]
                found.update(_opened(statement, binaries))
    return found


def _exists(module: str) -> bool:
    return f"{os.path.basename(module)}.py" in names_in(os.path.dirname(module)) or "__init__.py" in names_in(module)


def _imported(statement: ast.stmt, folder: str, package: str) -> Iterator[str]:
    """The package's own modules that a statement may import, as paths with no suffix."""
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return
    base, names = os.path.dirname(package), [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        if statement.module:
            names = [f"{statement.module}.{name}" for name in names]
        if statement.level:
            base = os.path.normpath(os.path.join(folder, *[os.pardir] * (statement.level - 1)))
    for name in names:
        path = base
        for part in name.split("."):
            path = os.path.join(path, part)
            if path.startswith(package + os.sep):
                yield path


def _opened(statement: ast.stmt, binaries: Sequence[str]) -> list[str]:
    """Those that a plain call names, as in `for name in ["_basis", "_weighting"]: load_library(...)`."""
    if not isinstance(statement, ast.For | ast.Expr | ast.Assign):
        return []
    nodes = list(ast.walk(statement))
    if not _loading_calls(statement) or any(isinstance(node, ast.Try | ast.IfExp) for node in nodes):
        return []
    naming = ast.walk(statement.iter) if isinstance(statement, ast.For) else nodes
    texts = [node.value for node in naming if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    names = {os.path.basename(text).split(".")[0] for text in texts}
    return [path for path in binaries if os.path.basename(path).split(".")[0].removesuffix("_cuda") in names]
