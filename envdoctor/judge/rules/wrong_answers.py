"""What the failed probes of torch and of the libraries have in common: their wording, and their likely causes."""

from ...model.needs import MatchingBuild
from ...model.packages import Package
from ...model.report import Probe
from ...model.routes import CPU
from ..evidence import Evidence
from ..quoting import by_device, describe
from ..registry import DEVICES, Causes, Detection, Kind
from . import architectures, driver, kernels, loading, memory


def what_happened(probes: list[Probe]) -> str:
    if any(probe.mismatch for probe in probes):
        what = "gives wrong answers"
    else:
        what = {"timeout": "hangs", "crashed": "crashes"}.get(probes[0].status, "fails")
    return what if any(probe.phase == "once" for probe in probes) else f"sometimes {what}"


def probe_causes(e: Evidence, package: Package, probes: list[Probe], *also_said: str) -> Causes:
    causes: Causes = ()
    if probes[0].device != CPU:
        causes += (*kernels.gpu_causes(e, probes), driver.TOO_OLD, *architectures.NO_CODE)
    if any(probe.mismatch for probe in probes):
        return (*causes, *loading.WRONG_BUILD)
    return (*causes, *loading.cannot_load(e, package, [*(probe.detail for probe in probes), *also_said]))


def failures_by_device(e: Evidence, package: Package) -> dict[str, list[Probe]]:
    """What fails only with memory squeezed has a rule of its own."""
    under_pressure = memory.only_under_pressure(e, package)
    return by_device([probe for probe in e.failures(package) if probe not in under_pressure])


def wrong_build(kind: Kind, package: Package, probes: list[Probe], causes: Causes) -> Detection:
    device = probes[0].device
    return kind(
        f"{package.title} {what_happened(probes)} on {DEVICES}.",
        describe(probes),
        MatchingBuild(package.name, gpu_code=device != CPU),
        device=device,
        package=package.name,
        follows=causes,
        cites=probes,
    )
