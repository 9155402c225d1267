"""Each package that --require names is there and, unless the check is --quick, imports. Each --probe file ran."""

from collections.abc import Iterator

from ...model import steps
from ...model.needs import Install, Remove
from ...model.packages import Package, canonical
from .. import safeguards
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import imports, install, project_sources

MISSING = Kind(
    "package-missing",
    "error",
    "extension",
    "A package named with --require is not installed, or only its metadata is left.",
    (install.NO_TORCH,),
)
_NOTHING_IMPORTS: Causes = (
    *(kind.of("torch") for kind in (install.NO_TORCH, imports.TORCH_IMPORT, safeguards.TIMED_OUT)),
    install.OLD_PYTHON,
    safeguards.INTERRUPTED,
)


@rule
def required(e: Evidence) -> Iterator[Detection]:
    examined = f"examined: {e.facts.python.executable}"
    for name in e.options.require:
        package = e.facts.package(name)
        if not e.step(steps.SCAN_PACKAGES).passed:
            yield install.UNVERIFIED(
                f"{name} is required, and the installed packages could not be read.",
                (),
                safeguards.REPORT_IT,
                follows=[install.UNUSABLE, safeguards.INTERRUPTED, safeguards.TIMED_OUT, safeguards.STEP_FAILED],
            )
        elif not package:
            name = "torch" if name.lower() == "torch" else name
            causes = (*MISSING.follows, project_sources.UNBUILT.of(canonical(name)))
            summary = f"{name} is required, and not installed."
            yield MISSING(summary, [examined], Install(name), package=name, follows=causes)
        elif package.files_missing:
            seen = [f"{package.location} has its metadata, and none of its modules", examined]
            summary = f"{name} is required, and its files are gone."
            yield MISSING(summary, seen, Remove(package.name), Install(package.name), package=package.name)
        elif e.options.depth != "quick" and package.imported_as:
            yield from _imported(e, package)


def _imported(e: Evidence, package: Package) -> Iterator[Detection]:
    step = e.import_of(package)
    if step.status == "skipped":
        yield install.UNVERIFIED(
            f"{package.name} is required, and was not imported.",
            [f"{step.name}: {step.detail}"] if step.detail else [],
            "Run the check where it can be imported, or use --quick, which only looks for its files.",
            package=package.name,
            follows=_NOTHING_IMPORTS,
        )


@rule
def probe_files(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        step = e.import_of(package)
        if not package.is_probe_file or step.failed:
            continue
        probes = [probe for probe in e.probes if probe.route == package.module]
        ran = {probe.op for probe in probes if probe.status != "skipped"}
        seen = [f"{probe.label}: {probe.detail}" for probe in probes if probe.op not in ran]
        if seen or not ran:
            yield install.UNVERIFIED(
                f"Not every probe of {package.name} was run.",
                seen or [step.detail],
                "Run the check on a machine that has what they need.",
                package=package.name,
                follows=_NOTHING_IMPORTS,
            )
