"""Chooses which of a project's files speak for it, and puts together what they say."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ...model.packages import canonical
from ...model.project import Demand, EmptySubmodule, LocalPackage, Necessity, Project
from ...probes.worker.results import Survey
from ...tables import projects
from ..disk import is_within, names_in
from .files import Files
from .installed import Installed
from .lists import Listing
from .local import Source
from .tree import Tree, is_empty_submodule

_USUAL = ("requirements.txt", "environment.yml", "environment.yaml")
_LIST = re.compile(r"requirements?[\w.-]*\.txt|(conda[-_]?)?env(ironment)?([-_.][\w.-]*)?\.ya?ml|conda\.ya?ml")
_MAIN_PART = ("base.txt", "common.txt", "main.txt", "runtime.txt", "requirements.txt")
_NECESSITIES: tuple[Necessity, ...] = ("certain", "likely", "optional")


def read(survey: Survey, path: str) -> Project:
    path = os.path.realpath(path) if os.path.isdir(path) else os.path.abspath(path)
    root = path if os.path.isdir(path) else os.path.dirname(path)
    files = Files(root)
    tree = Tree(files)
    installed = Installed(survey, tree)
    is_whole = path == root or os.path.basename(path) == "pyproject.toml"

    own = Listing(files, survey.version)
    if is_whole and os.path.exists(os.path.join(root, "pyproject.toml")):
        own.read(os.path.join(root, "pyproject.toml"))
    if path == root:
        chosen, demands = _choose_list(files, installed)
    else:
        chosen = Listing(files, survey.version)
        demands = [] if is_whole else installed.compare(chosen.read(path).demands)

    listed = [*chosen.folders, *own.folders]
    sources = list(_sources(installed, listed, is_whole))
    for source in sources:
        if source.is_root and source.setup.requirements:
            own.paths.append(os.path.join(root, "setup.py"))
            for line in source.setup.requirements:
                own.add_line(line, own.paths[-1])
    packages = [source.describe() for source in sources]
    submodules = tree.submodules()
    empty = list(filter(is_empty_submodule, submodules))
    for folder in listed:
        is_installed = canonical(os.path.basename(folder)) in installed.by_name
        if not (is_installed or _is_installable(folder) or any(is_within(folder, each) for each in empty)):
            files.refuse(folder, "a requirement names this folder, and it has no setup.py or pyproject.toml")
    if not (chosen.paths or own.paths or packages or tree.setups or submodules or tree.code_files or files.unread):
        files.refuse(root, "it has no Python code, requirements file, environment.yml, pyproject.toml or setup.py")

    local_names = {package.name for package in packages if package.compiled or package.folder == "."}
    demands = [each for each in _once_each([*demands, *installed.compare(own.demands)]) if each.name not in local_names]
    if is_whole and not any(each.name != "python" for each in demands):
        demands += installed.absent_imports({module for source in sources for module in source.top_modules})
    found = [_empty_submodule(folder, listed, sources, packages, installed) for folder in empty]
    names = [*(each.name for each in demands), *(each.name for each in packages), *map(os.path.basename, listed)]
    return Project(
        folder=root,
        files=tuple(dict.fromkeys(map(files.name, [*chosen.paths, *own.paths]))),
        demands=tuple(demands),
        cuda=chosen.cuda or own.cuda,
        packages=tuple(packages),
        empty_submodules=tuple(each for each in found if each and (is_whole or each.necessity != "optional")),
        uses=installed.used(names),
        unread=tuple(dict.fromkeys(files.unread)),
    )


def _candidates(root: str) -> list[str]:
    names = sorted(names_in(root))
    usual = [name for name in _USUAL if name in names]
    parts = [f"requirements/{name}" for name in _MAIN_PART if name in names_in(os.path.join(root, "requirements"))]
    others = [
        name
        for name in names
        if _LIST.fullmatch(name.lower())
        and not projects.AUXILIARY.search(name.lower())
        and not projects.OTHER_PLATFORM.search(name.lower())
    ]
    return [os.path.join(root, name) for name in usual or parts or others]


def _choose_list(files: Files, installed: Installed) -> tuple[Listing, list[Demand]]:
    """Several lists are several ways to install. The one that the environment is nearest to is the one in use."""
    python = installed.survey.version
    listings = [Listing(files, python).read(path) for path in _candidates(files.root)]
    included = {path for listing in listings for path in listing.paths[1:]}
    outermost = [listing for listing in listings if listing.paths[0] not in included] or listings
    compared = [(listing, installed.compare(listing.demands)) for listing in outermost]
    chosen, demands = min(compared, key=lambda pair: _distance(pair[1]), default=(Listing(files, python), []))
    for other, its_demands in compared:
        if left_out := _left_out(demands, its_demands, installed):
            demands = [*demands, *left_out]
            chosen.paths += other.paths
    return chosen, demands


def _left_out(demands: list[Demand], others: list[Demand], installed: Installed) -> list[Demand]:
    """What the project cannot start without, and only another of its lists names."""
    known = {projects.VARIANT.sub("", each.name) for each in demands}
    absent = [each for each in others if not each.present and projects.VARIANT.sub("", each.name) not in known]
    return list(filter(installed.is_imported_at_start, absent))


def _distance(demands: list[Demand]) -> tuple[bool, float, int]:
    needed = [each for each in demands if each.necessity != "optional" and each.name != "python"]
    missing = sum(not each.present for each in needed)
    return not needed, missing / max(len(needed), 1), sum(not each.fits for each in demands)


def _once_each(demands: list[Demand]) -> list[Demand]:
    """Of several for one package, the one that is not met, or else the one that names versions."""
    by_name: dict[str, list[Demand]] = {}
    for demand in demands:
        by_name.setdefault(demand.name, []).append(demand)
    return [
        replace(
            min(group, key=lambda each: (each.fits, not each.versions)),
            necessity=min((each.necessity for each in group), key=_NECESSITIES.index),
        )
        for group in by_name.values()
    ]


def _is_installable(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in ("setup.py", "pyproject.toml"))


def _sources(installed: Installed, listed: list[str], is_whole: bool) -> Iterator[Source]:
    """The listed folders, the project itself, and every other folder with an extension that its code may use."""
    files = installed.tree.files
    found = [files.root, *map(os.path.dirname, installed.tree.setups)] if is_whole else []
    for folder in filter(_is_installable, dict.fromkeys([*listed, *found])):
        known_before = len(files.unread)
        source = Source(folder, listed, installed)
        if folder in listed or source.is_root or (source.setup.extensions and source.necessity != "optional"):
            yield source
        elif not installed.tree.is_own(folder):
            del files.unread[known_before:]


def _empty_submodule(
    folder: str, listed: list[str], sources: list[Source], packages: list[LocalPackage], installed: Installed
) -> EmptySubmodule | None:
    tree, name = installed.tree, os.path.basename(folder)
    empty = EmptySubmodule(tree.files.name(folder))
    is_installed = canonical(name) in installed.by_name
    if any(is_within(each, folder) for each in listed):
        return replace(empty, necessity="likely" if is_installed else "certain", is_package=folder in listed)
    if not os.path.isdir(folder):  # git has dropped it, and only .gitmodules remembers
        return None
    for source, package in zip(sources, packages, strict=True):
        if package.state != "built" and source.builds_with(folder):
            return replace(empty, necessity="likely", needed_by=package.folder)
    modules = {name.replace("-", "_"), name.replace("-", "_").removeprefix("py")}
    is_installed = is_installed or any(canonical(module) in installed.by_name for module in modules)
    if not is_installed and modules.intersection(tree.unguarded):
        return replace(empty, necessity="likely")
    return empty
