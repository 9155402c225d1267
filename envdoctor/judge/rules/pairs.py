"""Libraries that work only with some releases of another, as their manifests say."""

from collections.abc import Iterator

from ...gather import manifests
from ...model.facts import Package
from ...model.manifest import Manifest, Releases
from ...model.needs import Install
from ...model.units import dotted, numbers
from ..evidence import Evidence
from ..registry import Detection, Kind, rule
from . import install

MISMATCH = Kind(
    "companion-mismatch",
    "error",
    "extension",
    "A library cannot be imported beside this version of another, or without it. A warning if only a table says so.",
)
PARTLY_WORKS = Kind(
    "companion-feature-lost",
    "warning",
    "extension",
    "A feature of a library does not work with the installed version of another.",
)
NOT_COMPILED = Kind(
    "companion-not-compiled",
    "error",
    "extension",
    "A library needs another's compiled operations, and the variant without them is installed.",
    (install.RIVALS, MISMATCH),
)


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
                )
