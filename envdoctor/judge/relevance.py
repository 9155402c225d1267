"""With --require or a project, only torch, the required packages and what they use can stop a job."""

from collections.abc import Iterable

from ..gather import manifests
from ..model.graphs import reachable
from ..model.manifest import reached
from ..model.packages import Package, canonical
from .evidence import Evidence

_FATAL_FAULTS = ("truncated", "library", "symbol", "abi", "version", "shadowed-symbol")


def needed(e: Evidence) -> set[str] | None:
    """Their names, in canonical spelling. None when nothing says what is needed, and so every package counts."""
    project = e.facts.project
    if not e.options.require and (not project or project.unread):
        return None
    starts = ["torch", *e.options.require, *(package.name for package in e.facts.packages if package.is_probe_file)]
    starts += project.names if project else []

    def leads_to(name: str) -> Iterable[str]:
        package = e.facts.package(name)
        return map(canonical, [*package.names, *_used_by(e, package)]) if package else ()

    return set(reachable(map(canonical, starts), leads_to))


def _used_by(e: Evidence, package: Package) -> list[str]:
    used = list(package.depends_on)
    if package.blame:
        used.append(package.blame.culprit.name)
    if manifest := manifests.of(package):
        used += manifest.needs
        for backend in manifest.backends:
            installed = e.facts.package(backend.module)
            dropped = reached(package.version, backend.until) or backend.module in package.disabled
            if installed and not dropped and _loads(e, installed):
                used.append(backend.module)
    return used


def _loads(e: Evidence, package: Package) -> bool:
    """A library does without a back end that cannot be imported."""
    step = e.import_of(package)
    if step.status != "skipped":
        return step.passed
    faults = [fault for binary in package.binaries for fault in binary.faults if fault.kind in _FATAL_FAULTS]
    return bool(package.binaries) and not faults
