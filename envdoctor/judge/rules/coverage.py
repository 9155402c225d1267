"""A skip is never a pass: says what went untested."""

from collections.abc import Iterator

from ... import wording
from ...checking.plan import MEETING
from ...model.report import Finding
from ...model.steps import CUT_SHORT
from ...model.units import listing
from ..evidence import Evidence
from ..registry import DEVICES, Kind, rule
from . import driver, install, kernels, memory

INTERRUPTED = Kind("check-interrupted", "warning", "system", "Ctrl-C or SIGTERM stopped the check.", incomplete=True)
TIMED_OUT = Kind(
    "step-timed-out", "warning", "system", "An import, a build or a file scan ran out of time.", incomplete=True
)
STEP_FAILED = Kind(
    "step-failed",
    "warning",
    "system",
    "envdoctor could not read some facts, so rules that need them said nothing.",
    incomplete=True,
)
UNTESTED = Kind(
    "gpu-untested",
    "warning",
    "gpu",
    "No answer was checked on a visible GPU.",
    (*kernels.GPU_FAULTS, memory.BELOW_MINIMUM, memory.EXHAUSTED, memory.CROWDED, INTERRUPTED),
    incomplete=True,
)
NOTHING_RAN = Kind("nothing-probed", "warning", "system", "No probe could run at all.", (INTERRUPTED,), incomplete=True)
NOT_SQUEEZED = Kind(
    "deep-not-squeezed", "info", "memory", "--deep left out the squeeze and the memory test, so as to do no harm."
)

_FACT_STEPS = (
    "scan packages",
    "find NVRTC",
    "find toolkits",
    "read the system",
    "audit extension",
    "read NVML",
    "start CUDA",
)


@rule
def steps(e: Evidence) -> Iterator[Finding]:
    stopped = [step.name for step in e.steps if step.detail == CUT_SHORT]
    stopped += [f"{probe.route} on {probe.device}" for probe in e.probes if probe.detail == CUT_SHORT]
    if e.interrupted:
        yield INTERRUPTED(
            "The check was interrupted.",
            [f"cut short: {listing(list(dict.fromkeys(stopped)))}" if stopped else None],
            "Run it again.",
        )
    for step in e.steps:
        if step.status == "timeout" and step.name not in driver.STEPS and step.name != MEETING:
            package = e.facts.package(step.name.removeprefix("import ")) if step.name.startswith("import ") else None
            layer = install.layer_of(package) if package else "toolkit" if step.name.startswith("build") else None
            fix = "On a slow network disk, allow more with --timeout. Otherwise it hangs, and so will your job."
            yield TIMED_OUT(
                f"`{step.name}` did not finish in time.",
                wording.step_failure(step),
                fix,
                package=package.name if package else None,
                layer=layer,
            )
        elif step.name in _FACT_STEPS and (
            step.status == "error" or (step.status == "crashed" and step.name not in driver.STEPS)
        ):
            yield STEP_FAILED(
                f"The step `{step.name}` failed.",
                wording.step_failure(step),
                "Please report this, with --format markdown.",
            )


@rule
def gpus(e: Evidence) -> Iterator[Finding]:
    for gpu in e.facts.assigned:
        probes = [probe for probe in e.probes if probe.device == gpu.device]
        if gpu.device not in e.tested:
            reasons = dict.fromkeys(probe.detail for probe in probes if probe.status == "skipped")
            fix = "Install a CUDA build of torch, which brings NVRTC, or put nvcc on PATH."
            yield UNTESTED(
                f"{DEVICES} was not tested.",
                [f"{gpu.device} was not tested: {listing(list(reasons))}" if reasons else None],
                fix,
                device=gpu.device,
            )
        for probe in probes:
            if probe.op == "squeeze":
                yield NOT_SQUEEZED(
                    f"Memory was not squeezed or tested in full on {DEVICES}.",
                    [f"{gpu.device}: {probe.detail}"],
                    device=gpu.device,
                )
    static = e.options.depth == "quick" and e.about_elsewhere
    if not static and not e.facts.assigned and all(probe.status == "skipped" for probe in e.probes):
        fix = "Install a C++ compiler, or run without --quick." if e.options.depth == "quick" else ""
        yield NOTHING_RAN("No probe could run.", dict.fromkeys(probe.detail for probe in e.probes), fix)
