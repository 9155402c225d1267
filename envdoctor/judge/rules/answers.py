"""What probing the libraries showed. The audit's findings say why, where they can."""

from collections.abc import Iterator

from ...model.report import Probe
from ...model.routes import CORE_OPS
from .. import torch_parts
from ..evidence import Evidence
from ..quoting import describe
from ..registry import DEVICES, Causes, Detection, Kind, rule
from ..torch_parts import TORCH
from . import companions, kernels, pairs
from .torch_answers import LIBRARY_WRONG, TORCH_WRONG
from .wrong_answers import failures_by_device, probe_causes, wrong_build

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


@rule
def libraries(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if package.module == "torch":
            continue
        for device, probes in failures_by_device(e, package).items():
            if all(probe.phase == "side-stream" for probe in probes):
                yield SIDE_STREAM(
                    f"{package.title} is right on the default stream of {DEVICES}, but not on a side stream.",
                    describe(probes),
                    "Call it outside torch.cuda.stream(), or synchronize before and after. Reinstalling will not help.",
                    device=device,
                    package=package.name,
                    cites=probes,
                )
                continue
            causes = probe_causes(e, package, probes) + _torch_behind(e, probes)
            if not any(probe.mismatch for probe in probes):
                causes += companions.numpy_behind(" ".join(probe.detail for probe in probes))
                causes += (pairs.NEW_PYTHON.of(package.name),)
            yield wrong_build(WRONG, package, probes, causes)


def _torch_behind(e: Evidence, probes: list[Probe]) -> Causes:
    """Every library needs torch's plain kernels. One of NVIDIA's libraries explains only an error that names it."""
    torch = e.facts.package("torch")
    failed = e.failures(torch, probes[0].device) if torch else []
    if any(probe.op in CORE_OPS for probe in failed):
        return (TORCH_WRONG.of("torch"),)
    said = " ".join(probe.detail for probe in probes).lower()
    if any(part != TORCH and part.lower() in said for part in torch_parts.by_part(failed)):
        return (LIBRARY_WRONG.of("torch"),)
    return ()
