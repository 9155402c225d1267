"""Optional back ends that a library has stopped using, as its manifest lists them."""

from collections.abc import Iterator

from ... import wording
from ...gather import manifests
from ...model.manifest import Backend, reached
from ...model.needs import Install, MatchingBuild
from ...model.packages import Package, canonical
from ..evidence import Evidence
from ..registry import Detection, Kind, rule
from . import imports, loading

DISABLED = Kind(
    "pyg-backend-disabled",
    "warning",
    "extension",
    "PyG has switched off an installed back end, and carries on without it.",
)
RETIRED = Kind(
    "pyg-ignores-torch-cluster",
    "warning",
    "extension",
    "PyG 2.8 and later need pyg-lib 0.6 for fps and knn; torch_cluster does not help.",
)


@rule
def backends(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if not (manifest := manifests.of(package)):
            continue
        title = manifest.title or package.name
        for backend in manifest.backends:
            if not (installed := e.facts.package(backend.module)):
                continue
            if reached(package.version, backend.until):
                yield from _retired(e, package, title, backend, installed)
            elif backend.module in package.disabled:
                yield _disabled(e, package, title, installed)


def _retired(e: Evidence, package: Package, title: str, backend: Backend, installed: Package) -> Iterator[Detection]:
    successor, name = e.facts.package(backend.successor), canonical(backend.successor)
    if successor and reached(successor.version, backend.successor_since):
        return
    state = f"{successor.title} is too old" if successor else f"{name} is not"
    yield RETIRED(
        f"{package.title} ignores {backend.module}, so its {backend.provides} will fail.",
        [f"{installed.title} is installed; {state}"],
        f"Install {name} {backend.successor_since} or later for this torch, or go back to a {title} that uses "
        f"{backend.module}:",
        Install(package.name, f"<{backend.until}"),
        package=package.name,
    )


def _disabled(e: Evidence, package: Package, title: str, backend: Package) -> Detection:
    seen = [f"{title} has disabled {backend.name}"]
    if e.loaded(backend):  # otherwise its own import says more
        seen += [wording.quote(warning) for warning in package.warnings if backend.name in warning][:1]
    return DISABLED(
        f"{title} does not use the installed {backend.name}.",
        seen,
        MatchingBuild(backend.name),
        package=backend.name,
        follows=(imports.IMPORT, *imports.broken_dependencies(e, backend), *loading.cannot_load(e, backend, seen)),
    )
