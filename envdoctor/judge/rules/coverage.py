"""A skip is never a pass: says what went untested."""

from collections.abc import Iterator
from dataclasses import replace

from ...model import steps
from ...model.routes import CUDA_COMPILERS, TOOLCHAINS
from ...model.units import listing
from .. import safeguards
from ..evidence import Evidence
from ..registry import DEVICES, Causes, Detection, Kind, rule
from . import architectures, driver, imports, install, jit, kernels, memory

UNTESTED = Kind(
    "gpu-untested",
    "warning",
    "gpu",
    "No answer was checked on a visible GPU.",
    (*kernels.GPU_FAULTS, memory.BELOW_MINIMUM, memory.EXHAUSTED, memory.CROWDED, safeguards.INTERRUPTED),
    incomplete=True,
)
NOTHING_RAN = Kind(
    "nothing-probed", "warning", "system", "No probe could run at all.", (safeguards.INTERRUPTED,), incomplete=True
)
NOT_SQUEEZED = Kind(
    "deep-not-squeezed", "info", "memory", "--deep left out the tests that fill a GPU's memory, so as to do no harm."
)
#: NVRTC comes with torch, so the torch that mends one of these also lets the GPU be tested.
_NO_NVRTC: Causes = (
    *(kind.of("torch") for kind in (install.NO_TORCH, architectures.TORCH_ON_CPU, architectures.TORCH_ARCH)),
    driver.TOO_OLD,
)


@rule
def slow_steps(e: Evidence) -> Iterator[Detection]:
    """The judge reports any other step that ran out of time. These have a package or a layer to name."""
    for package in e.facts.packages:
        if (step := e.import_of(package)).status == "timeout":
            slow = imports.at_fault(e, package)
            detection = replace(safeguards.timed_out(step), package=slow.name, layer=install.layer_of(slow))
            if slow is not package:  # in the words of its own import, so that the two are one finding
                summary = f"`{steps.importing(slow.imported_as or slow.name)}` did not finish in time."
                seen = (*detection.evidence, f"this stops `{step.name}`")
                detection = replace(detection, summary=summary, evidence=seen)
            if "file_baton" in step.trace:
                detection = replace(detection, follows=(jit.STALE_LOCK,))
            yield detection
    for toolchain in TOOLCHAINS:
        if (step := e.step(steps.building(toolchain))).status == "timeout":
            yield replace(safeguards.timed_out(step), layer="toolkit")


def _untested(e: Evidence, device: str) -> Detection:
    routes: dict[str, dict[str, None]] = {}
    for probe in e.probes:
        if probe.device == device and probe.status == "skipped":
            routes.setdefault(probe.detail, {})[probe.route] = None
    seen = [f"{listing(list(names), 4)} skipped on {device}: {reason}" for reason, names in routes.items()]
    fix, causes = "Run it again when the GPU is free and answers.", UNTESTED.follows
    if not any(e.step(steps.building(compiler)).passed for compiler in CUDA_COMPILERS):
        fix = "Install a torch that is built for this GPU, which brings NVRTC, or put an nvcc that knows it on PATH."
        causes += _NO_NVRTC
    return UNTESTED(f"{DEVICES} was not tested.", seen, fix, device=device, follows=causes)


@rule
def gpus(e: Evidence) -> Iterator[Detection]:
    for gpu in e.facts.assigned:
        if gpu.device and gpu.device not in e.tested:
            yield _untested(e, gpu.device)
    for probe in e.hardware_tests("squeeze"):
        summary = f"The tests that fill a GPU's memory were not run in full on {DEVICES}."
        yield NOT_SQUEEZED(summary, [f"{probe.device}: {probe.detail}"], device=probe.device)


@rule
def anything(e: Evidence) -> Iterator[Detection]:
    """A static answer plans no probe, and says so in its headline."""
    if not e.facts.assigned and e.probes and all(probe.status == "skipped" for probe in e.probes):
        fix = "Install a C++ compiler, or torch."
        if e.options.depth == "quick":
            fix = "Install a C++ compiler, or run without --quick."
        yield NOTHING_RAN("No probe could run.", [probe.detail for probe in e.probes], fix)
