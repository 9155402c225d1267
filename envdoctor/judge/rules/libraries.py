"""What importing and probing torch and the libraries showed. The audit's findings say why, where they can."""

import re
from collections.abc import Iterator

from ... import wording
from ...gather import manifests
from ...model import steps
from ...model.facts import Package
from ...model.needs import Install, MatchingBuild, Need
from ...model.report import Probe
from ...model.routes import CPU
from ...model.steps import Step
from ..evidence import Evidence
from ..quoting import by_device, describe
from ..registry import DEVICES, Causes, Detection, Kind, rule
from . import architectures, companions, driver, install, kernels, loading, memory

TORCH_IMPORT = Kind("torch-import-failed", "error", "torch", "`import torch` raised or crashed.")
TORCH_WRONG = Kind(
    "torch-probe-failed", "error", "torch", "torch's own operations were wrong, raised, crashed or hung."
)
IMPORT = Kind("extension-import-failed", "error", "extension", "Importing a library raised or crashed.")
WRONG = Kind(
    "extension-probe-failed",
    "error",
    "extension",
    "A library's public call was wrong, raised, crashed or hung, and the audit found no reason.",
)
SIDE_STREAM = Kind(
    "extension-side-stream",
    "warning",
    "extension",
    "A library fails only on a stream other than the default one (--deep).",
    kernels.MISCOMPUTES,
)


def _absent_module(step: Step, package: Package | None) -> str | None:
    """Another package, which the import needed and did not find."""
    found = re.match(r"ModuleNotFoundError: No module named '(\w+)'", step.detail)
    if not found or not package:
        return None
    own = found[1] == package.imported_as or found[1].startswith(("_", f"{package.imported_as}_"))
    return None if own else found[1]


def _import_failure(e: Evidence, package: Package | None, step: Step) -> tuple[Need, Causes]:
    name = package.name if package else "torch"
    if absent := _absent_module(step, package):
        return Install(absent), loading.WRONG_COPY
    if not package:
        return MatchingBuild(name), (install.NO_TORCH,)
    said = [step.detail, step.trace]
    return MatchingBuild(name), (*loading.cannot_load(e, package, said), *companions.numpy_behind(step.detail))


def broken_dependencies(e: Evidence, package: Package) -> Causes:
    """The other libraries whose failed import would take this one's with it."""
    manifest, own = manifests.of(package), e.import_of(package)
    if not manifest:
        return ()
    causes = []
    for module in (*manifest.needs, *(backend.module for backend in manifest.backends)):
        other, step = e.facts.package(module), e.step(steps.importing(module))
        if not other or not step.failed:
            continue
        # A library survives an exception in one that it merely uses, but never a crash.
        same_failure = step.detail == own.detail or step.status == own.status == "crashed"
        if same_failure or (module in manifest.needs and not own.failed):
            causes.append(IMPORT.of(other.name))
    return tuple(causes)


@rule
def torch_imports(e: Evidence) -> Iterator[Detection]:
    for step in map(e.step, (steps.IMPORT_TORCH, steps.DESCRIBE_TORCH)):
        if step.status in ("error", "crashed"):
            need, follows = _import_failure(e, e.facts.package("torch"), step)
            summary = "`import torch` crashes." if step.status == "crashed" else "`import torch` fails."
            yield TORCH_IMPORT(
                summary, wording.step_failure(step), need, package="torch", follows=follows, cites=[step]
            )


@rule
def libraries_import(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        step = e.import_of(package)
        if package.module != "torch" and step.status in ("error", "crashed"):
            need, follows = _import_failure(e, package, step)
            yield IMPORT(
                f"Importing {package.title} {'crashes' if step.status == 'crashed' else 'fails'}.",
                wording.step_failure(step),
                need,
                package=package.name,
                follows=(*broken_dependencies(e, package), *follows),
                cites=[step],
            )


def _what_happened(probes: list[Probe]) -> str:
    if any(probe.mismatch for probe in probes):
        what = "gives wrong answers"
    else:
        what = {"timeout": "hangs", "crashed": "crashes"}.get(probes[0].status, "fails")
    return what if any(probe.phase == "once" for probe in probes) else f"sometimes {what}"


def _probe_causes(e: Evidence, package: Package, probes: list[Probe]) -> Causes:
    causes: Causes = ()
    if probes[0].device != CPU:
        causes += (*kernels.gpu_causes(e, probes), driver.TOO_OLD, *architectures.NO_CODE)
    causes += (TORCH_WRONG.of("torch"),)
    if any(probe.mismatch for probe in probes):
        return (*causes, *loading.WRONG_BUILD)
    said = [probe.detail for probe in probes]
    causes += loading.cannot_load(e, package, said)
    if package.module != "torch":  # its own probes use no NumPy
        causes += companions.numpy_behind(" ".join(said))
    return causes


@rule
def answers(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        under_pressure = memory.only_under_pressure(e, package)
        failed = [probe for probe in e.failures(package) if probe not in under_pressure]
        for device, probes in by_device(failed).items():
            if package.module != "torch" and all(probe.phase == "side-stream" for probe in probes):
                yield SIDE_STREAM(
                    f"{package.title} is right on the default stream of {DEVICES}, but not on a side stream.",
                    describe(probes),
                    "Call it outside torch.cuda.stream(), or synchronize before and after. Reinstalling will not help.",
                    device=device,
                    package=package.name,
                    cites=probes,
                )
                continue
            kind = TORCH_WRONG if package.module == "torch" else WRONG
            yield kind(
                f"{package.title} {_what_happened(probes)} on {DEVICES}.",
                describe(probes),
                MatchingBuild(package.name, gpu_code=device != CPU),
                device=device,
                package=package.name,
                follows=_probe_causes(e, package, probes),
                cites=probes,
            )
