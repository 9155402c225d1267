"""Libraries that work only with some releases of another, as their manifests say."""

import operator
from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from ...gather import manifests
from ...model.manifest import Manifest, Releases
from ...model.needs import Install
from ...model.packages import AssertedVersions, Package
from ...model.units import dotted, numbers
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import install

MISMATCH = Kind(
    "companion-mismatch",
    "error",
    "extension",
    "A library cannot be imported beside this version of another, or without it. A warning if that was not tried here.",
)
PARTLY_WORKS = Kind(
    "companion-feature-lost",
    "warning",
    "extension",
    "A feature of a library does not work with the installed version of another.",
)
NEW_PYTHON = Kind(
    "python-too-new",
    "warning",
    "extension",
    "This release of a library is known not to work on this Python. An error once its probe has failed.",
)
NOT_COMPILED = Kind(
    "companion-not-compiled",
    "error",
    "extension",
    "A library needs another's compiled operations, and the variant without them is installed.",
    (install.RIVALS,),
)
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _known(e: Evidence) -> Iterator[tuple[Package, Manifest]]:
    for package in e.facts.packages:
        if manifest := manifests.of(package):
            yield package, manifest


def _installed(e: Evidence, module: str) -> tuple[Package, Manifest] | None:
    """Under the name of any of its distributions."""
    return next(((package, manifest) for package, manifest in _known(e) if manifest.module == module), None)


@rule
def pairings(e: Evidence) -> Iterator[Detection]:
    for package, manifest in _known(e):
        for pairing in manifest.pairings:
            other = e.facts.package(pairing.module)
            if not other or not other.version or not package.version or not pairing.releases.include(package):
                continue
            if Releases(since=pairing.since, until=pairing.until).include(other):
                continue
            seen = [f"it is written for {other.name}{pairing.versions}"]
            need = Install(other.name, pairing.versions)
            if pairing.otherwise:
                summary = f"{package.title} does not fit {other.title}, so {pairing.otherwise}."
                yield PARTLY_WORKS(summary, seen, need, package=package.name)
            elif not e.import_of(package).passed:  # people patch such imports, so the table alone is no proof
                summary = f"{package.title} does not import with {other.title}."
                yield MISMATCH(summary, seen, need, package=package.name, severity="warning")


@rule
def pythons(e: Evidence) -> Iterator[Detection]:
    version = e.facts.python.version
    for package, manifest in _known(e):
        probes = [probe for probe in e.probes if probe.route == package.module]
        if not package.version or not version or (probes and all(probe.status == "passed" for probe in probes)):
            continue
        for limit in manifest.python_limits:
            if limit.releases.include(package) and numbers(version) >= numbers(limit.until):
                yield NEW_PYTHON(
                    f"{package.title} does not work with Python {version}: {limit.otherwise}.",
                    [f"it is written for a Python before {limit.until}"],
                    f"Upgrade {package.name} if there is a later release. Otherwise make the environment again with a "
                    f"Python before {limit.until}.",
                    package=package.name,
                )


def _broken_bounds(asserted: AssertedVersions) -> list[str]:
    """Their signs. Unlike in a specifier, 2.1.0rc1 is below 2.1.0 here, as it is in the assertion."""
    try:
        found = Version(Version(asserted.version or "").public)
        return [sign for sign, limit in asserted.bounds if not _COMPARE[sign](found, Version(limit))]
    except InvalidVersion:
        return []


@rule
def assertions(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if e.import_of(package).passed:
            continue
        for asserted in package.asserted:
            broken = _broken_bounds(asserted)
            if asserted.present and not broken:
                continue
            versions = ",".join(sign + limit for sign, limit in asserted.bounds)
            too_new = "<" in broken or "<=" in broken
            need = Install(_distribution(asserted), versions, unless_newer=package.name if too_new else None)
            summary = f"{package.title} refuses {asserted.module} {asserted.version}."
            if not asserted.present:
                summary = f"{package.title} needs {asserted.module}, which is not installed."
            seen = [f"its __init__.py asserts {asserted.module}{versions}"]
            yield MISMATCH(summary, seen, need, package=package.name)


def _same_cure(package: Package, module: str) -> Causes:
    """If the package also refuses that version, the fix for that brings the compiled operations."""
    refuses = any(asserted.module == module and _broken_bounds(asserted) for asserted in package.asserted)
    return (MISMATCH.of(package.name),) if refuses else ()


def _distribution(asserted: AssertedVersions) -> str:
    manifest = manifests.everything().get(asserted.module)
    oldest = next((limit for sign, limit in asserted.bounds if sign.startswith(">")), None)
    return manifest.compiled_distribution(oldest) if manifest else asserted.module


@rule
def compiled_companions(e: Evidence) -> Iterator[Detection]:
    for package, manifest in _known(e):
        for other, about_other in filter(None, (_installed(e, module) for module in manifest.needs_compiled)):
            # A build from a checkout has what its builder asked for, whatever it is called.
            published = other.version and not other.source and not other.checkout
            if published and any(releases.include(other) for releases in about_other.pure_python):
                wanted = about_other.compiled_distribution(other.version)
                yield NOT_COMPILED(
                    f"{other.title} has no compiled operations. They are in {wanted}.",
                    [f"{package.title} needs them"],
                    Install(wanted, f"=={dotted(numbers(other.version))}"),
                    package=other.name,
                    follows=(*NOT_COMPILED.follows, *_same_cure(package, about_other.module)),
                )
