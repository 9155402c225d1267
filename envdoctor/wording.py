"""Probes, steps and GPUs in words, for findings and reports alike. Also the one reading of 'out of memory'."""

import re

from .model.machine import Gpu, GpuMemory, System
from .model.report import Mismatch, Probe
from .model.secrets import shorten
from .model.steps import Step
from .model.units import size
from .probes.plurals import count

_OUT_OF_MEMORY = re.compile(
    r"out[ _]of[ _]memory|_ALLOC_FAILED|cudaErrorMemoryAllocation|MemoryError|can't allocate memory|bad_alloc"
    r"|NVML_SUCCESS == .*CUDACachingAllocator",  # what torch raises under MIG, while it words its own message
    re.IGNORECASE,
)
_COULD_NOT_START = re.compile(
    r"(?:CUBLAS|CUSPARSE|CUDNN|CUSOLVER)_STATUS_(?:NOT_INITIALIZED|INSUFFICIENT_RESOURCES)|failed with error 2\b"
)
_HUGE_REQUEST = re.compile(r"Tried to allocate (?:[\d.]+ [GTPE]iB|more than)")


def is_out_of_memory(error: str) -> bool:
    """No probe needs a gigabyte, so a request for one comes from a garbage size and not from a full GPU."""
    return bool(_OUT_OF_MEMORY.search(error)) and not _HUGE_REQUEST.search(error)


def is_refusal_under_pressure(error: str) -> bool:
    """With memory known to be gone, NVIDIA's libraries also say in these words that they could not get any."""
    return is_out_of_memory(error) or bool(_COULD_NOT_START.search(error))


def quote(text: str, limit: int = 300) -> str:
    """A program's own words, cut to a length that suits a line of evidence."""
    return shorten(text, limit)


def op_name(op: str) -> str:
    return op.replace("_", " ")


def mismatch(record: Mismatch) -> str:
    expected, actual = (", ".join(getattr(each, side) for each in record.first) for side in ("expected", "actual"))
    if record.kind == "wrong size":
        return f"wrong size in '{record.case}': the {record.output} is {actual}, not {expected}"
    text = f"{record.kind} in '{record.case}': {record.differing:,} of {record.total:,} {record.output} differ"
    places = ", ".join(str(each.index) for each in record.first)
    return f"{text}; at [{places}] expected [{expected}], got [{actual}]" if record.first else text


def memory(state: GpuMemory, total: int | None = None) -> str:
    if state.free is None:
        parts = ["free memory unknown", size(total)] if total else ["free memory unknown"]
    else:
        parts = [f"{size(state.free)} of {size(total)} free" if total else f"{size(state.free)} free"]
    if state.processes:
        parts.append(count(state.processes, "other process") + (f" holding {size(state.held)}" if state.held else ""))
    return ", ".join(parts)


def gpu_name(gpu: Gpu) -> str:
    return f"{(gpu.name or 'unknown GPU').removeprefix('NVIDIA ')} ({gpu.capability or '?'})"


def driver_log(system: System) -> str:
    return "nvlddmkm entries in the Event Viewer" if system.windows else "NVRM lines in dmesg"


def _outcome(status: str, detail: str) -> str:
    line = quote(detail.partition("\n")[0])
    return {"crashed": f"crashed, {line}", "timeout": f"hung, {line}"}.get(status, line)


def failure(probe: Probe) -> str:
    """What went wrong, without saying where."""
    text = mismatch(probe.mismatch) if probe.mismatch else _outcome(probe.status, probe.detail)
    if probe.runs:
        how = {"squeezed": " with memory squeezed", "side-stream": " on a side stream"}.get(probe.phase, "")
        return f"{probe.failures} of {count(probe.runs, 'run')} failed{how}; the first: {text}"
    return text


def step_failure(step: Step) -> list[str]:
    """What happened, and then the last words of a crash, or the place of an exception that is not the loader's."""
    trace = [line.strip() for line in step.trace.splitlines() if line.strip(" ^~")]
    if step.status == "error":
        is_the_loaders = ".so" in step.detail or ".dll" in step.detail
        trace = [] if is_the_loaders else [line for line in trace if line.startswith("File ")][-1:]
    return [f"{step.name}: {_outcome(step.status, ' '.join(step.detail.split()))}", *trace[:8]]


INSTALL_MSVC = 'Install the Build Tools for Visual Studio, with "Desktop development with C++".'


def older_msvc(newest: int) -> str:
    """`newest` is an _MSC_VER."""
    return (
        f"In the Visual Studio Installer, add the newest MSVC build tools up to v14.{newest % 100:02}. "
        "Then build in a prompt that vcvars64.bat has set up with -vcvars_ver= and that version."
    )
