"""What several steps need or expect."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path

from tests.support import lab

from .. import machine
from ..reports import Report
from ..step import Failed, Skipped, StepRun

#: A GPU with more MiB than this in use is somebody else's.
IDLE_MIB = 256
#: The step before may need a moment to let go of its memory.
SECONDS_TO_BECOME_IDLE = 3
DEEP_PHASES = ("once", "repeated", "side-stream", "squeezed")


def devices(run: StepRun) -> list[str]:
    return [f"cuda:{ordinal}" for ordinal in range(run.machine.gpus)]


def need_toolkit(run: StepRun) -> Path:
    if not run.machine.toolkit:
        raise Skipped("there is no nvcc; set CUDA_HOME")
    return run.machine.toolkit


def need_idle_gpus() -> None:
    """For a step that fills a GPU's memory."""
    deadline = time.monotonic() + SECONDS_TO_BECOME_IDLE
    while True:
        used = [row[0] for row in machine.query("memory.used")]
        if all(text.isdigit() and int(text) <= IDLE_MIB for text in used):
            return
        if time.monotonic() > deadline:
            raise Skipped(f"it fills a GPU's memory, and the GPUs are not known to be idle (MiB in use: {used})")
        time.sleep(0.5)


def compile_kernels(run: StepRun, capability: str) -> Path:
    """envdoctor's kernels, as a cubin."""
    nvcc = need_toolkit(run) / "bin/nvcc"
    target = f"sm_{capability.replace('.', '')}"
    source, cubin = lab.write_kernels(run.scratch), run.scratch / f"{target}.cubin"
    done = run.run(nvcc, "-cubin", "-lineinfo", f"-arch={target}", "-o", cubin, source)
    if done.code:
        raise Failed(f"nvcc cannot compile the kernels for {target}")
    return cubin


def expect_no_alarm(run: StepRun, report: Report, tolerated: Collection[tuple[str, str]] = ()) -> None:
    run.expect(f"{report.label}: exit code", report.code, 0)
    run.expect(f"{report.label}: errors", list(report.errors), [])
    run.expect(f"{report.label}: warnings", list(report.warnings.difference(tolerated)), [])
    run.expect(f"{report.label}: GPUs tested", report.json["gpus_tested"], run.machine.gpus)


def expect_passed(run: StepRun, report: Report, **wanted: str) -> None:
    """On every GPU there are such probes, and all of them passed. A skip fails this, unless the GPU is too old."""
    for device in devices(run):
        what = f"{report.label}: {' '.join(wanted.values())} on {device}"
        probes = report.probes(device=device, **wanted)
        statuses = {probe["status"] for probe in probes if "needs compute capability" not in probe["detail"]}
        run.expect(what, sorted(statuses), ["passed"])


def expect_routes_passed(run: StepRun, report: Report, routes: Iterable[str]) -> None:
    for route in routes:
        expect_passed(run, report, route=route)
