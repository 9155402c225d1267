"""Is the project's own source all there, built, and the copy that is installed?"""

from collections.abc import Iterator

from ...model.needs import Advice, BuildFolder
from ...model.project import LocalPackage, Necessity, Project
from ...model.report import Severity
from ...model.units import listing
from ..evidence import Evidence
from ..registry import Detection, Kind, rule
from . import imports, install

SEVERITY: dict[Necessity, Severity] = {"certain": "error", "likely": "warning", "optional": "info"}

UNREAD = Kind(
    "project-file-unreadable",
    "warning",
    "project",
    "A file of the project, or a line of it, could not be understood, and so was not checked.",
    incomplete=True,
)
EMPTY_SUBMODULE = Kind(
    "project-submodule-empty",
    "error",
    "project",
    "A git submodule was never checked out. An error only where a package that is needed cannot be built without it.",
)
UNBUILT = Kind(
    "project-extension-unbuilt",
    "error",
    "project",
    "A package in the project is not built or installed for this Python. A warning where it may be optional.",
)
STALE = Kind("project-extension-stale", "warning", "project", "An extension's source is newer than its build.")
OTHER_COPY = Kind(
    "project-other-copy",
    "error",
    "project",
    "What is installed under the name of one of the project's packages is a fork, or another version. "
    "An error where it lacks something that the project's copy defines.",
)


@rule
def unread(e: Evidence) -> Iterator[Detection]:
    project = e.facts.project
    if project and project.unread:
        names = dict.fromkeys(each.place.partition(":")[0] for each in project.unread)
        shown = ["The project's folder" if name == "." else name for name in names]
        yield UNREAD(
            f"{listing(shown, 4)} could not be fully read.",
            [f"{each.place}: {each.reason}" for each in project.unread],
            "Correct that, or give the file or folder to check as PROJECT.",
        )


def _build(project: Project, folder: str) -> BuildFolder:
    """Code that is imported from where it lies needs its binaries there too."""
    package = next((each for each in project.packages if each.folder == folder), None)
    if not package:  # an empty submodule
        return BuildFolder(project.path(folder))
    return BuildFolder(project.path(folder), package.runs_in_place, package.compiled, package=package.name)


@rule
def empty_submodules(e: Evidence) -> Iterator[Detection]:
    project = e.facts.project
    if not project or not project.empty_submodules:
        return
    empty = [each for each in project.empty_submodules if each.necessity != "optional"] or project.empty_submodules
    waiting = [each for each in project.packages if any(each.folder == other.needed_by for other in empty)]
    necessities = {each.necessity for each in empty}
    necessities |= {each.necessity for each in waiting if each.state != "outdated"}
    # One that is only `likely` is installed already.
    folders = [each.folder for each in empty if each.is_package and each.necessity == "certain"]
    folders += [each.folder for each in waiting]
    command = ("git", "-C", project.folder, "submodule", "update", "--init", "--recursive")
    names = listing([each.folder for each in empty], 4)
    seen = [f"{each.name} cannot be built until then" for each in waiting] or ["listed in .gitmodules, with no files"]
    if others := [each.folder for each in project.empty_submodules if each not in empty]:
        seen.append(f"also empty, and perhaps not needed: {listing(others, 4)}")
    yield EMPTY_SUBMODULE(
        f"The submodule {names} is empty." if len(empty) == 1 else f"The submodules {names} are empty.",
        seen,
        Advice("In a git clone (a downloaded archive has no submodules):", (command,)),
        *(_build(project, folder) for folder in folders),
        severity=next(severity for necessity, severity in SEVERITY.items() if necessity in necessities),
    )


@rule
def local_packages(e: Evidence) -> Iterator[Detection]:
    project = e.facts.project
    if not project:
        return
    waiting = {each.needed_by for each in project.empty_submodules}
    for package in project.packages:
        if package.folder not in waiting and (fault := _fault(project, package)):
            yield fault
    for demand in project.demands:
        if demand.other_repository:
            yield OTHER_COPY(
                f"The installed {demand.name} is from another repository than the project asks for.",
                [f"{demand.place} asks for {demand.repository}", f"installed from {demand.other_repository}"],
                f"Uninstall {demand.name}, and install it as {demand.place} says.",
                package=demand.name,
                severity="warning",
            )


def _fault(project: Project, package: LocalPackage) -> Detection | None:
    build = _build(project, package.folder)
    where = "the project's folder" if package.folder == "." else package.folder
    severity = SEVERITY[package.necessity]
    if other := package.other_copy:
        # A project may be checked out only for its scripts, beside a release of itself.
        is_release = package.folder == "." and not other.source
        return OTHER_COPY(
            f"The installed {package.name} is not the one in {where}.",
            [
                f"installed from {other.source or 'an index, or a folder that was not recorded'}",
                f"these differ: {listing(list(other.differing))}",
                f"the installed one lacks {listing(list(other.lacking))}" if other.lacking else None,
            ],
            "Forks share a name, so give each project an environment of its own. To install this project's copy:",
            build,
            package=package.name,
            severity=severity if other.lacking and not is_release else "warning",
        )
    if package.state == "outdated":
        summary = f"{package.name} was built before its source last changed."
        return STALE(summary, [f"{package.changed} is newer than the build"], build, package=package.name)
    if package.state == "built":
        return None
    what = "is not built" if package.compiled else "is not installed"
    if package.state == "other-python":
        what = "was built for another Python"
    return UNBUILT(
        f"{package.name}, in {where}, {what}.",
        [f"no binary for {listing(list(package.unbuilt), 4)}" if package.unbuilt else f"its source is in {where}"],
        build,
        package=package.name,
        severity=severity,
        follows=(install.NOT_BUILT, imports.IMPORT),
    )
