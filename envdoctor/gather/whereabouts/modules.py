"""Why a module was not found, as far as the project's own files show it."""

import difflib
import os

from ...model.whereabouts import Lost, Sighting
from ...probes.worker.results import Survey
from .. import imports
from ..disk import is_within, names_in
from ..project import setup_py
from ..project.tree import submodules_in
from .clone import Clone

#: How alike two names must be, for one to be a slip for the other.
ALIKE = 0.85
#: A name of this length is not in another by chance.
_TELLING_LENGTH = 8


def find(lost: Lost, clone: Clone, survey: Survey) -> Sighting | None:
    return (
        _in_an_empty_submodule(lost.module, clone)
        or never_built(lost.module, clone, survey)
        or _out_of_reach(lost, clone, survey)
        or _misspelt(lost, clone)
    )


def plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _in_an_empty_submodule(module: str, clone: Clone) -> Sighting | None:
    """A fork's folder often has a word more than its module: depth-diff-gaussian-rasterization."""
    parts = list(map(plain, module.split(".")))
    for path in clone.named(".gitmodules"):
        for folder in submodules_in(clone.files, path):
            name = plain(os.path.basename(folder))
            is_named_so = name in parts or (len(parts[0]) >= _TELLING_LENGTH and parts[0] in name)
            if is_named_so and not names_in(folder) - {".git"}:
                return Sighting("empty-submodule", {"folder": clone.shown(folder), "root": clone.shown(clone.root)})
    return None


def never_built(module: str, clone: Clone, survey: Survey) -> Sighting | None:
    """Not where it is built for this Python, and merely out of reach."""
    sources = [path for path in _files_of(module, clone) if path.endswith(".pyx")]
    binaries = [path for path in _files_of(module, clone) if path.endswith((".so", ".pyd"))]
    if any(not imports.is_foreign(path, survey) for path in binaries):
        return None
    for script in clone.named("setup.py"):
        folder = os.path.dirname(script)
        setup = setup_py.read(clone.files, script)
        built = [each.module for each in setup.extensions if each.module]
        whole = [each for each in built if f"{each}.".startswith(f"{module}.")]
        inner = [each for each in built if module.endswith(f".{each}")]
        if whole or inner or any(clone.builder_of(path) == folder for path in sources):
            is_imported_from_there = any(is_within(path, folder) for path in clone.scripts)
            in_place = not whole or ("." in module and is_imported_from_there)
            return _to_build(folder, binaries, clone, in_place, setup.builds_for_torch)
    return (
        _to_build(clone.builder_of(binaries[0]), binaries, clone, in_place=True, for_torch=False) if binaries else None
    )


def _to_build(folder: str | None, stale: list[str], clone: Clone, in_place: bool, for_torch: bool) -> Sighting:
    """`stale` are its binaries for another Python."""
    values = {"folder": clone.shown(folder)} if folder else {}
    values |= {"binary": clone.shown(stale[0])} if stale else {}
    conditions = {
        "in_place": in_place,
        "for_torch": for_torch,
        "is_the_project": folder == clone.root,
        "is_elsewhere": values.get("folder") != ".",
    }
    return Sighting("never-built", values | {name: "" for name, holds in conditions.items() if holds})


def _files_of(module: str, clone: Clone) -> list[str]:
    """Sources and binaries whose paths end as its name does."""
    ending = os.sep + module.replace(".", os.sep)
    return [
        path
        for path in clone.code
        if os.path.join(os.path.dirname(path), os.path.basename(path).partition(".")[0]).endswith(ending)
        and path.endswith((".py", ".pyx", ".so", ".pyd"))
    ]


def _out_of_reach(lost: Lost, clone: Clone, survey: Survey) -> Sighting | None:
    """The module is in the project, and its folder is not on the path or comes too late on it."""
    ending = os.sep + lost.module.replace(".", os.sep)
    files = [path for path in _files_of(lost.module, clone) if not path.endswith(".pyx")]
    folders = [os.path.dirname(path) for path in clone.code if path.endswith(".py")]
    folders = [each for each in dict.fromkeys(folders) if each.endswith(ending) and each != clone.root]
    # A repository is often named after the package in it.
    found = [*files, *(each for each in folders if each + ending not in folders)]
    top = lost.module.partition(".")[0]
    for path in sorted(found, key=lambda path: path.count(os.sep)):
        parent = path[: path.rindex(ending)]
        package = os.path.join(parent, top)
        is_a_project = parent == clone.root or not names_in(parent).isdisjoint(("setup.py", "pyproject.toml"))
        # A project has many a backends/open3d.py, and none of them is the package that it is named after.
        if lost.is_published and not (is_a_project and os.path.isdir(package)):
            continue
        values = {"found": clone.shown(path), "folder": clone.shown(parent)}
        if top == lost.module:
            is_in_reach_now = parent == os.path.dirname(clone.scripts[0]) and not lost.ran_as_a_module
            return None if is_in_reach_now else Sighting("not-on-the-path", values)
        if not (other := _found_first(top, package, clone, survey)):
            return None
        marker = {} if "__init__.py" in names_in(package) else {"marker": f"{clone.shown(package)}/__init__.py"}
        return Sighting("hidden-by-another", values | marker | {"other": other})
    return None


def _found_first(top: str, package: str, clone: Clone, survey: Survey) -> str | None:
    other = clone.located(top, survey)
    if other and os.path.samefile(other, package):
        return None
    return clone.shown(other) if other else None


def _misspelt(lost: Lost, clone: Clone) -> Sighting | None:
    *packages, last = lost.module.split(".")
    if lost.is_published:
        return None
    for start in dict.fromkeys([os.path.dirname(clone.scripts[0]), clone.root]):
        folder = os.path.join(start, *packages)
        there = {
            name.removesuffix(".py").lower(): name.removesuffix(".py")
            for name in names_in(folder)
            if name.endswith(".py") or "__init__.py" in names_in(os.path.join(folder, name))
            if os.path.join(folder, name) not in clone.scripts
        }
        for alike in difflib.get_close_matches(last.lower(), there, 1, ALIKE):
            if there[alike] != last:
                return Sighting("module-misspelt", {"meant": ".".join([*packages, there[alike]])})
    return None
