"""Whether a missing module is one that a setup.py of the project compiles."""

import os

from ...model.whereabouts import Sighting
from ...probes.worker.results import Survey
from .. import imports
from ..disk import is_within
from ..project import setup_py
from .clone import Clone


def never_built(module: str, clone: Clone, survey: Survey, is_published: bool = False) -> Sighting | None:
    """None where it is built for this Python, and merely out of reach."""
    files = clone.files_of(module)
    if _is_built(files, survey):
        return None
    stale = _binaries(files)
    cython_folders = [clone.builder_of(path) for path in files if path.endswith(".pyx")]
    for script in clone.named("setup.py"):
        folder, setup = os.path.dirname(script), setup_py.read(clone.files, script)
        extensions = [each.module for each in setup.extensions if each.module]
        # Installing gives the module, or a package that holds it. Or the project imports it by way of its folder.
        installed = [each for each in extensions if f"{each}.".startswith(f"{module}.")]
        is_imported_by_folder = any(module.endswith(f".{each}") for each in extensions)
        if any(_is_built(clone.files_of(each), survey) for each in installed):
            return None
        if installed or is_imported_by_folder or folder in cython_folders:
            package_runs_from_there = "." in module and any(is_within(path, folder) for path in clone.scripts)
            return _to_build(folder, stale, clone, not installed or package_runs_from_there, setup.builds_for_torch)
    return _to_build(None, stale, clone, in_place=True, for_torch=False) if stale and not is_published else None


def _binaries(files: list[str]) -> list[str]:
    return [path for path in files if path.endswith((".so", ".pyd"))]


def _is_built(files: list[str], survey: Survey) -> bool:
    return any(not imports.is_foreign(path, survey) for path in _binaries(files))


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
