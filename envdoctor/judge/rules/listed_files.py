"""Files that a distribution lists, and that are missing, cut short or overwritten by another distribution."""

import os
from collections.abc import Iterator

from ...model.install import DamagedFile, Provider
from ...model.needs import Need, Remove
from ...model.packages import Package
from ...model.units import listing
from .. import suspects
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import install

OVERWRITTEN = Kind(
    "files-overwritten",
    "warning",
    "torch",
    "One distribution has overwritten the libraries of another, which `pip check` does not see. An error when that "
    "breaks torch or an import.",
)
DAMAGED = Kind(
    "files-damaged",
    "warning",
    "torch",
    "Files that a distribution lists are missing or cut short. An error when torch or an import needs them.",
)
_SHOWN = 3


def behind(e: Evidence, package: Package, text: str) -> Causes:
    causes = []
    for file in e.facts.install.damaged:
        module = file.path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        name = module if file.path.endswith(".py") else "".join(os.path.basename(file.path).partition(".so")[:2])
        of_another = file.owner.name not in package.names
        own_binary = not of_another and package.module != "torch" and not file.path.endswith(".py")
        if (
            name.lower() in text
            or (own_binary and file.state == "missing")
            or (of_another and suspects.points_at(text, file.owner.name))
        ):
            causes.append(
                OVERWRITTEN.of(file.overwritten_by.name) if file.overwritten_by else DAMAGED.of(file.owner.name)
            )
    return tuple(dict.fromkeys(causes))


@rule
def overwritten(e: Evidence) -> Iterator[Detection]:
    by_writer: dict[Provider, list[DamagedFile]] = {}
    for file in e.facts.install.damaged:
        if file.overwritten_by:
            by_writer.setdefault(file.overwritten_by, []).append(file)
    for writer, files in by_writer.items():
        owners = list(dict.fromkeys(file.owner for file in files))
        # Two builds of one release of a dependency, such as OpenCV with and without windows, are as good as one.
        harmless = all(
            file.owner.version == writer.version and file.needed_for not in ("torch", file.owner.name) for file in files
        )
        needs: list[Need | str] = []
        if not files[0].both_needed:
            needs += ["They cannot both be installed.", Remove(writer.name)]
        for owner in owners:
            needs += [f"Put {owner.name}'s files back:", suspects.put_back(e, owner)]
        yield OVERWRITTEN(
            f"{writer.title} has overwritten files of {listing([owner.title for owner in owners])}.",
            [f"{files[0].path} is {writer.name}'s copy, and {files[0].needed_for} needs the other"],
            *needs,
            package=writer.name,
            layer=suspects.layer_of(files),
            severity="info" if harmless else None,
            follows=[install.RIVALS.of(each.name) for each in (writer, *owners)],
        )


@rule
def damaged(e: Evidence) -> Iterator[Detection]:
    by_owner: dict[Provider, list[DamagedFile]] = {}
    for file in e.facts.install.damaged:
        if not file.overwritten_by:
            by_owner.setdefault(file.owner, []).append(file)
    for owner, files in by_owner.items():
        package = e.facts.package(owner.name)
        if package and (_audit_has_told(package, files) or (package.files_missing and e.asked_for(package))):
            continue
        states = " or ".join(dict.fromkeys(file.state for file in files))
        yield DAMAGED(
            f"Files of {owner.title} are {states}.",
            [f"{file.path} is {file.state}" for file in files[:_SHOWN]],
            "Check that the disk is not full, and install it again:",
            suspects.put_back(e, owner),
            package=owner.name,
            layer=suspects.layer_of(files),
            follows=[install.RIVALS, install.NOT_BUILT],
        )


def _audit_has_told(package: Package, files: list[DamagedFile]) -> bool:
    """The audit reports a package's own binary that is cut short, under that package's name."""
    faults = [fault for binary in package.binaries for fault in binary.faults]
    cut_short = {os.path.basename(fault.subject) for fault in faults if fault.kind == "truncated"}
    return any(os.path.basename(file.path) in cut_short for file in files)
