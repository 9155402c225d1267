"""What probing torch and the libraries showed. The audit's findings say why, where they can."""

from collections.abc import Iterator

from ...model.facts import Package
from ...model.needs import MatchingBuild
from ...model.report import Probe
from ...model.routes import CPU
from ..evidence import Evidence
from ..quoting import by_device, describe
from ..registry import DEVICES, Causes, Detection, Kind, rule
from . import architectures, companions, driver, kernels, loading, memory

TORCH_WRONG = Kind(
    "torch-probe-failed", "error", "torch", "torch's own operations were wrong, raised, crashed or hung."
)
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
