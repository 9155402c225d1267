"""Imports that did not fail, and did not prove the package sound either."""

import re
from collections.abc import Iterator

from ... import wording
from ...model.needs import MatchingBuild
from ...model.packages import Package
from ...model.steps import CUT_SHORT
from .. import load_failures
from ..evidence import Evidence
from ..registry import Detection, Kind, rule
from . import answers, companions, loading

FELL_BACK = Kind(
    "extension-not-loaded",
    "warning",
    "extension",
    "A package imports, but carries on without a compiled part of its own, so it is slower or lacks operations.",
)
NOT_IMPORTED = Kind(
    "import-skipped",
    "info",
    "extension",
    "A package was only audited: its import needs a GPU, or would compile, write files or use the network. "
    "A warning if that kept its probes off a GPU.",
)
PLUGIN = Kind(
    "plugin-unusable", "warning", "extension", "The manifest or the probes that a package ships cannot be used."
)

_GAVE_UP = re.compile(r"\b(skip|fail|disabl|fall(ing)? ?back|unable|could not|cannot|not (be )?load)", re.IGNORECASE)
_COMPILED_PART = re.compile(r"\b(extensions?|binary|kernels?|native|compiled)\b", re.IGNORECASE)
#: A kernel that a package would fetch as it runs is no part of its install.
_FROM_ELSEWHERE = re.compile(r"\b(download|repository|hub\b|kernels-community)", re.IGNORECASE)


def _costs_only_a_feature(e: Evidence, package: Package) -> bool:
    """As when torchaudio finds no FFmpeg. The audit's note says so."""
    failure = load_failures.of(e, package)
    return bool(failure and failure.severity == "info")


def _signs_of_falling_back(e: Evidence, package: Package) -> list[str]:
    failed = package.failed_loads
    if _costs_only_a_feature(e, package):
        sound = {binary.unique_name for binary in package.binaries if not binary.refusals}
        failed = tuple(load for load in failed if load.file in sound)
    if package.failed_loads:
        return [f"its import carries on without {load.file}: {wording.quote(load.error)}" for load in failed[:2]]
    if package.loaded_files or not package.binaries:
        return []
    # It never tried. That is how a lazy import looks too, so only its own word counts.
    said = [text for text in package.warnings if _GAVE_UP.search(text) and _COMPILED_PART.search(text)]
    name = (package.imported_as or package.name).lower()
    own = [text for text in said if name in text.lower() and not _FROM_ELSEWHERE.search(text)]
    return [wording.quote(text) for text in own[:1]]


@rule
def fell_back(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if e.import_of(package).passed and (seen := _signs_of_falling_back(e, package)):
            yield FELL_BACK(
                f"{package.title} imports, but without a compiled part of its own.",
                seen,
                MatchingBuild(package.name),
                package=package.name,
                follows=(
                    *loading.cannot_load(e, package, seen),
                    *companions.numpy_behind(" ".join(seen)),
                    answers.WRONG.on_any_device,
                ),
            )


@rule
def skipped_imports(e: Evidence) -> Iterator[Detection]:
    torch = e.facts.package("torch")
    if not torch or not e.import_of(torch).passed:
        return
    for package in e.facts.packages:
        step = e.import_of(package)
        if step.status == "skipped" and step.detail not in ("", CUT_SHORT) and not e.asked_for(package):
            summary = f"{package.title} was not imported."
            if package.module and e.facts.assigned:
                fix = "Install a build of it that is ready to import, or test it with --probe."
                yield NOT_IMPORTED(summary, [step.detail], fix, package=package.name, severity="warning")
            else:
                yield NOT_IMPORTED(summary, [step.detail], package=package.name)


@rule
def plugins(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if package.plugin and package.plugin.error:
            yield PLUGIN(
                f"The probes that {package.plugin.provider} ships for {package.imported_as} cannot be used.",
                [wording.quote(package.plugin.error)],
                f"Upgrade envdoctor and {package.plugin.provider}. If that does not help, tell its authors.",
                package=package.name,
            )
