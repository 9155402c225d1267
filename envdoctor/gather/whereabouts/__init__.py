"""Looks on this machine for the module, the name, the definition or the file that an error is about. Nothing is run."""

import os

from ...model.whereabouts import Lost, Sighting
from ...probes.worker.results import Survey
from . import builds, definitions, modules, names, paths
from .clone import Clone, has_line


def find(survey: Survey, lost: Lost, folder: str) -> Sighting | None:
    """`folder` is the current one. Nothing is found unless the traceback's own files are here."""
    if not any(has_line(path, code, folder) for path, code in lost.frames):
        return None
    clone = Clone.of(lost, folder)
    if lost.misfit:
        return definitions.find(lost.misfit, clone, survey) if clone else None
    if not lost.module:
        return paths.find(lost.file, clone, folder)
    if not clone:
        return None
    if lost.is_module_missing:
        in_the_clone = modules.find(lost, clone, survey)
    else:  # the name may be that of a compiled module
        in_the_clone = builds.never_built(f"{lost.module}.{lost.name}", clone, survey)
    # An import in somebody else's package is not the user's to change.
    is_own_import = os.path.abspath(os.path.join(folder, lost.frames[-1][0])) in clone.scripts
    return in_the_clone or (names.find(lost, clone, survey) if lost.name and is_own_import else None)
