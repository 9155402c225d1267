"""Why a module was not found, as far as the project's own files show it."""

import os

from ...model.whereabouts import Lost, Sighting
from ...probes.worker.results import Survey
from ...tables import projects
from .. import distributions, imports
from ..disk import names_in
from ..project.tree import is_empty_submodule, submodules_in
from . import builds
from .clone import Clone
from .spelling import alike, plain

#: A name of this length is not in another by chance.
_TELLING_LENGTH = 8


def find(lost: Lost, clone: Clone, survey: Survey) -> Sighting | None:
    if "." not in lost.module and (installed := clone.located(lost.module, survey)):
        if os.path.dirname(installed) != clone.script_folder:
            return Sighting("installed-here", {"found": clone.shown(installed)})
        if not lost.ran_as_a_module:  # then the script's folder was on the path
            return None
    return (
        _files_are_gone(lost, survey)
        or _hides_the_installed(lost, clone, survey)
        or _in_an_empty_submodule(lost, clone)
        or builds.never_built(lost.module, clone, survey, lost.is_published)
        or _out_of_reach(lost, clone, survey)
        or _misspelt(lost, clone)
    )


def _files_are_gone(lost: Lost, survey: Survey) -> Sighting | None:
    """An installed distribution lists it, as after an upgrade that was cut short, or the removal of its twin."""
    stem = lost.module.replace(".", "/")
    for each in distributions.installed(survey.path):
        listed = [path for path in (f"{stem}/__init__.py", f"{stem}.py") if f"\n{path}," in each.record]
        if listed and each.version and not any(os.path.exists(os.path.join(each.site, path)) for path in listed):
            origin = {} if each.installer == "conda" or each.source else {"from_an_index": ""}
            return Sighting("files-are-gone", {"lister": each.name, "its_release": each.version} | origin)
    return None


def _hides_the_installed(lost: Lost, clone: Clone, survey: Survey) -> Sighting | None:
    """A file or a folder beside the script has the name of an installed package, and lacks what that one has."""
    top, *inner = lost.module.split(".")
    own = clone.located(top, survey)
    if not own or os.path.dirname(own) != clone.script_folder or not inner:
        return None
    installed = imports.locate(top, survey._replace(path=[each for each in survey.path if "-packages" in each]))
    stem = os.path.join(installed or "", *inner)
    if not installed or not (os.path.isdir(stem) or os.path.exists(f"{stem}.py")):
        return None
    return Sighting("hides-the-installed", {"found": clone.shown(own), "other": installed})


def _in_an_empty_submodule(lost: Lost, clone: Clone) -> Sighting | None:
    """A fork's folder often has a word more than its module: depth-diff-gaussian-rasterization."""
    parts = list(map(plain, lost.module.split(".")))
    may_be_a_fork = len(parts[0]) >= _TELLING_LENGTH and not lost.is_published
    for path in clone.named(".gitmodules"):
        for folder in submodules_in(clone.files, path):
            name = plain(os.path.basename(folder))
            if (name in parts or (may_be_a_fork and parts[0] in name)) and is_empty_submodule(folder):
                return Sighting("empty-submodule", {"folder": clone.shown(folder), "root": clone.shown(clone.root)})
    return None


def _out_of_reach(lost: Lost, clone: Clone, survey: Survey) -> Sighting | None:
    """The module is in the project, and its folder is not on the path or comes too late on it."""
    top = lost.module.partition(".")[0]
    for path, parent in _copies(lost, clone):
        values = {"found": clone.shown(path), "folder": clone.shown(parent)}
        if top == lost.module:
            return Sighting("not-on-the-path", values)
        package, other = os.path.join(parent, top), clone.located(top, survey)
        if not other or not os.path.isdir(package) or os.path.samefile(other, package):
            return None
        values["other"] = clone.shown(other)
        if os.path.dirname(other) == clone.script_folder:
            return Sighting("hidden-beside-the-script", values)
        marker = {} if "__init__.py" in names_in(package) else {"marker": f"{clone.shown(package)}/__init__.py"}
        return Sighting("hidden-by-another", values | marker)
    return None


def _copies(lost: Lost, clone: Clone) -> list[tuple[str, str]]:
    """Each file or folder that could be the module, with the folder to import it from. The outermost come first."""
    ending = os.sep + lost.module.replace(".", os.sep)
    files = [path for path in clone.files_of(lost.module) if not path.endswith(".pyx")]
    folders = dict.fromkeys(os.path.dirname(path) for path in clone.code if path.endswith(".py"))
    named = [each for each in folders if each.endswith(ending) and each != clone.root]
    # A repository is often named after the package in it.
    packages = [each for each in named if each + ending not in named]
    found = sorted([*files, *packages], key=lambda path: path.count(os.sep))
    pairs = [(path, path[: path.rindex(ending)]) for path in found]
    return [(path, parent) for path, parent in pairs if not _is_a_namesake(path, parent, lost, clone)]


def _is_a_namesake(path: str, parent: str, lost: Lost, clone: Clone) -> bool:
    """A mock of the package, or a wrapper that is named after it, such as backends/open3d.py."""
    top = lost.module.partition(".")[0]
    folders = os.path.relpath(parent, clone.root).lower().split(os.sep)
    if parent != clone.script_folder and any(map(projects.AUXILIARY.fullmatch, folders)):
        return True
    if lost.is_published:
        is_a_project = parent == clone.root or not names_in(parent).isdisjoint(("setup.py", "pyproject.toml"))
        return not is_a_project or "__init__.py" not in names_in(os.path.join(parent, top))
    return path.endswith(".py") and f"import {lost.module}\n" in clone.files.text(path)


def _misspelt(lost: Lost, clone: Clone) -> Sighting | None:
    *packages, last = lost.module.split(".")
    if lost.is_published:
        return None
    for start in dict.fromkeys([clone.script_folder, clone.root]):
        folder = os.path.join(start, *packages)
        there = [
            name.removesuffix(".py")
            for name in names_in(folder)
            if name.endswith(".py") or "__init__.py" in names_in(os.path.join(folder, name))
            if os.path.join(folder, name) not in clone.scripts
        ]
        for meant in alike(last, there):
            return Sighting("module-misspelt", {"meant": ".".join([*packages, meant])})
    return None
