"""Does this task see the GPUs that it should?"""

from collections.abc import Iterator
from itertools import takewhile

from ...model.report import Finding
from ...model.steps import CUT_SHORT
from ...probes.plurals import count
from ...repair.commands import command, lines
from ..evidence import Evidence
from ..registry import Kind, rule
from . import driver, gpu

BAD_LIST = Kind(
    "visible-devices-invalid",
    "error",
    "system",
    "CUDA_VISIBLE_DEVICES has an invalid, repeated or out-of-range entry. A warning when some GPUs are still visible.",
    follows=(*driver.CANNOT_START, gpu.LOST),
)
HIDDEN = Kind("gpus-hidden", "info", "system", "CUDA_VISIBLE_DEVICES hides every GPU on purpose.")
TOO_FEW = Kind(
    "too-few-gpus",
    "error",
    "system",
    "Fewer GPUs are visible than --min-gpus, or none though the scheduler allocated some.",
    follows=(*driver.CANNOT_START, gpu.LOST, BAD_LIST),
)


@rule
def device_list(e: Evidence) -> Iterator[Finding]:
    value, present, visible = e.facts.environment.get("CUDA_VISIBLE_DEVICES"), len(e.facts.gpus), len(e.facts.visible)
    if value is None or not present or e.facts.driver.init_code is None or e.about_elsewhere:
        return
    seen = [f"CUDA_VISIBLE_DEVICES={value!r}", f"CUDA sees {visible} of this machine's {count(present, 'GPU')}"]
    entries = list(takewhile(lambda entry: entry not in ("", "-1"), (entry.strip() for entry in value.split(","))))
    if e.hidden_on_purpose and not visible:
        if not e.gpus_expected:
            yield HIDDEN("Every GPU is hidden from this process.", seen)
    elif visible < max(1, len(entries)) and not (visible and "MIG-" in value):  # a process may get only one instance
        entry = entries[visible] if entries else ""
        if len(set(entries)) < len(entries):
            reason = "repeats a GPU, which hides them all"
        elif entry.isdecimal():
            reason = f"names GPU {entry}, but the numbers here end at {present - 1}"
        else:
            reason = f"has {entry!r}, which names no GPU here"
        fix = command("unset", "CUDA_VISIBLE_DEVICES")
        if e.facts.job and e.facts.job.scheduled:
            fix = "Leave CUDA_VISIBLE_DEVICES as Slurm sets it. Inside a job, GPUs are numbered from 0."
        yield BAD_LIST(f"CUDA_VISIBLE_DEVICES {reason}.", seen, fix, severity="warning" if visible else None)


@rule
def enough(e: Evidence) -> Iterator[Finding]:
    visible, job, value = len(e.facts.visible), e.facts.job, e.facts.environment.get("CUDA_VISIBLE_DEVICES")
    if visible >= e.gpus_expected or any(e.step(name).detail == CUT_SHORT for name in ("load libcuda", "start CUDA")):
        return
    why = f"--min-gpus asks for {e.options.min_gpus}" if e.options.min_gpus else "the scheduler allocated some"
    seen = [
        f"{count(visible, 'GPU')} visible; {why}",
        None if value is None else f"CUDA_VISIBLE_DEVICES={value!r}",
        e.facts.unknown.get("gpus") or e.facts.unknown.get("driver.libcuda"),
    ]
    if job and job.scheduled and (job.bound or (job.gpus or 0) < e.gpus_expected):
        fix = f"Ask Slurm for them, as with --gres=gpu:{e.gpus_expected}. --min-gpus counts what one task sees."
    elif value is not None and len(e.facts.gpus) > visible:
        fix = lines("CUDA_VISIBLE_DEVICES hides some:", command("unset", "CUDA_VISIBLE_DEVICES"))
    else:
        fix = "Run on a machine with enough GPUs, and compare what nvidia-smi lists there."
    yield TOO_FEW(f"{'Only ' + count(visible, 'GPU') if visible else 'No GPU'} can be seen, but {why}.", seen, fix)
