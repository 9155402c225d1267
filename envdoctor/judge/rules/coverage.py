"""A skip is never a pass: says what went untested."""

from collections.abc import Iterator
from dataclasses import replace

from ...model import steps
from ...model.routes import TOOLCHAINS
from ...model.units import listing
from .. import safeguards
from ..evidence import Evidence
from ..registry import DEVICES, Detection, Kind, rule
from . import imports, install, jit, kernels, memory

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
    "deep-not-squeezed", "info", "memory", "--deep left out the squeeze and the memory test, so as to do no harm."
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


@rule
def gpus(e: Evidence) -> Iterator[Detection]:
    for gpu in e.facts.assigned:
        if gpu.device not in e.tested:
            skips = [probe.detail for probe in e.probes if probe.device == gpu.device and probe.status == "skipped"]
            seen = [f"{gpu.device} was not tested: {listing(list(dict.fromkeys(skips)))}"] if skips else []
            compiled = any(e.step(steps.building(toolchain)).passed for toolchain in ("nvrtc", "nvcc"))
            fix = "Install a CUDA build of torch, which brings NVRTC, or put nvcc on PATH."
            if compiled:
                fix = "Run it again when the GPU is free and answers."
            yield UNTESTED(f"{DEVICES} was not tested.", seen, fix, device=gpu.device)
    for probe in e.hardware_tests("squeeze"):
        summary = f"Memory was not squeezed or tested in full on {DEVICES}."
        yield NOT_SQUEEZED(summary, [f"{probe.device}: {probe.detail}"], device=probe.device)


@rule
def anything(e: Evidence) -> Iterator[Detection]:
    """A static answer plans no probe, and says so in its headline."""
    if not e.facts.assigned and e.probes and all(probe.status == "skipped" for probe in e.probes):
        needs = ["Install a C++ compiler, or run without --quick."] if e.options.depth == "quick" else []
        yield NOTHING_RAN("No probe could run.", [probe.detail for probe in e.probes], *needs)
