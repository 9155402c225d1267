"""Does this task see the GPUs that the user asked for, and those that its launcher gave it?"""

from collections.abc import Iterator

from ...model import steps
from ...model.job import Job
from ...model.needs import Need, SetVariable
from ...model.report import Severity
from ...model.steps import CUT_SHORT
from ...probes.plurals import count
from .. import safeguards
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import driver, gpu, install

BAD_LIST = Kind(
    "visible-devices-invalid",
    "error",
    "system",
    "CUDA_VISIBLE_DEVICES has an invalid, repeated or out-of-range entry. A warning when some GPUs are still visible.",
)
HIDDEN = Kind("gpus-hidden", "info", "system", "CUDA_VISIBLE_DEVICES hides every GPU on purpose.")
TOO_FEW = Kind(
    "too-few-gpus",
    "error",
    "system",
    "Fewer GPUs are visible than --min-gpus or --min-free-memory asks for, than the scheduler allocated, or than "
    "torchrun's local rank needs. A warning when CUDA_VISIBLE_DEVICES narrows an allocation, or workers share one GPU.",
)
_UNSET = SetVariable("CUDA_VISIBLE_DEVICES", None)


def _lost_gpus(e: Evidence, wanted: int) -> Causes:
    """They explain a shortfall only if there would be enough with them, and a list that names enough."""
    lost = sum(each.lost and not each.device for each in e.facts.gpus)
    listed = e.facts.variable("CUDA_VISIBLE_DEVICES") is None or len(e.facts.listed_devices) >= wanted
    return (gpu.LOST.on_any_device,) if listed and len(e.facts.visible) + lost >= wanted else ()


def _is_mig(e: Evidence) -> bool:
    """A process may get only one of the instances that it is given."""
    named = any(entry.startswith("MIG-") for entry in e.facts.listed_devices)
    return bool(e.facts.visible) and (named or any(each.mig for each in e.facts.visible))


@rule
def device_list(e: Evidence) -> Iterator[Detection]:
    value, entries = e.facts.variable("CUDA_VISIBLE_DEVICES"), e.facts.listed_devices
    present, visible = len(e.facts.gpus), len(e.facts.visible)
    if value is None or not present or e.facts.driver.init_code is None:
        return
    seen = [f"CUDA_VISIBLE_DEVICES={value!r}", f"CUDA sees {visible} of this machine's {count(present, 'GPU')}"]
    if e.hidden_on_purpose and not visible:
        if not e.gpus_wanted:
            yield HIDDEN("Every GPU is hidden from this process.", seen)
        return
    if visible >= max(1, len(entries)) or _is_mig(e):
        return
    entry = entries[visible] if entries else ""
    repeats, past_the_end = len(set(entries)) < len(entries), entry.isdecimal() and int(entry) >= present
    if repeats:
        reason = "repeats a GPU, which hides them all"
    elif past_the_end:
        reason = f"names GPU {entry}, but the numbers here end at {present - 1}"
    else:
        reason = f"has {entry!r}, which names no GPU that CUDA can use"
    need: Need | str = _UNSET
    if e.facts.job and e.facts.job.scheduled:
        need = "Leave CUDA_VISIBLE_DEVICES as Slurm sets it. Inside a job, GPUs are numbered from 0."
    yield BAD_LIST(
        f"CUDA_VISIBLE_DEVICES {reason}.",
        seen,
        need,
        severity="warning" if visible else "error",
        follows=() if repeats or past_the_end else (*driver.why_no_gpu(e), *_lost_gpus(e, len(entries))),
    )


def _too_few(e: Evidence, wanted: int, why: str, *needs: Need | str, severity: Severity = "error") -> Detection:
    visible, value = len(e.facts.visible), e.facts.variable("CUDA_VISIBLE_DEVICES")
    seen = [
        f"{count(visible, 'GPU')} visible; {why}",
        None if value is None else f"CUDA_VISIBLE_DEVICES={value!r}",
        e.facts.why_unknown("gpus") or e.facts.why_unknown("driver.libcuda"),
    ]
    follows: Causes = (*driver.why_no_gpu(e), *_lost_gpus(e, wanted))
    if len(e.facts.gpus) >= wanted:  # otherwise a right list would not be enough either
        follows += (BAD_LIST,)
    amount = f"Only {count(visible, 'GPU')}" if visible else "No GPU"
    return TOO_FEW(f"{amount} can be seen, but {why}.", seen, *needs, severity=severity, follows=follows)


def _not_counted(e: Evidence) -> bool:
    return any(e.step(name).detail == CUT_SHORT for name in (steps.LOAD_LIBCUDA, steps.START_CUDA))


@rule
def enough(e: Evidence) -> Iterator[Detection]:
    """One finding at most, for the first of the demands that is not met."""
    if _not_counted(e):
        if e.gpus_wanted:
            yield install.UNVERIFIED(
                "The GPUs were not counted.", (), "Run it again.", follows=[safeguards.INTERRUPTED]
            )
        return
    job = e.facts.job
    shortfalls = [*_options(e), *(_allocation(e, job) if job else ()), *(_local_rank(e, job) if job else ())]
    yield from sorted(shortfalls, key=lambda shortfall: shortfall.severity != "error")[:1]


def _options(e: Evidence) -> Iterator[Detection]:
    visible, job = len(e.facts.visible), e.facts.job
    if visible < e.options.min_gpus:
        wanted, why = e.options.min_gpus, f"--min-gpus asks for {e.options.min_gpus}"
    elif not visible and e.options.min_free_memory is not None:
        wanted, why = 1, f"--min-free-memory asks for one with {e.options.min_free_memory} free"
    else:
        return
    if job and job.scheduled and (job.bound or (job.gpus or 0) < wanted):
        fix = f"Ask Slurm for them, as with --gres=gpu:{wanted}. --min-gpus counts what one task sees."
        yield _too_few(e, wanted, why, fix)
    elif e.facts.variable("CUDA_VISIBLE_DEVICES") is not None and len(e.facts.gpus) > visible:
        yield _too_few(e, wanted, why, "CUDA_VISIBLE_DEVICES hides some:", _UNSET)
    else:
        yield _too_few(
            e, wanted, why, "Run on a machine with enough GPUs. If this should be one, see what nvidia-smi lists."
        )


def _allocation(e: Evidence, job: Job) -> Iterator[Detection]:
    if not job.gpus or _is_mig(e):
        return
    visible, listed = len(e.facts.visible), len(e.facts.listed_devices)
    # Slurm tells a task that it binds which GPUs are that task's own.
    wanted = (job.gpus_per_task or max(1, listed)) if job.bound else job.gpus
    if visible >= wanted:
        return
    why = f"the scheduler allocated {wanted}"
    nvml_lacks_some = e.facts.driver.nvml_code == 0 and sum(not each.lost for each in e.facts.gpus) < wanted
    if not visible or visible != listed or nvml_lacks_some:
        fix = "See what nvidia-smi lists in the job, and keep jobs off this node with sbatch --exclude."
        yield _too_few(e, wanted, why, fix)
    elif job.bound or visible * job.local_size < wanted:  # otherwise the tasks have divided the GPUs among them
        fix = "CUDA_VISIBLE_DEVICES hides the rest, so they were not tested. Leave it as Slurm sets it."
        yield _too_few(e, wanted, why, fix, severity="warning")


def _local_rank(e: Evidence, job: Job) -> Iterator[Detection]:
    """A script under torchrun takes the GPU of its local rank."""
    visible = len(e.facts.visible)
    if job.launcher != "torchrun" or not 0 < visible <= job.local_rank:
        return
    if visible == 1 and e.facts.listed_devices and len(e.facts.gpus) >= job.local_size:
        return  # each worker has been given a GPU of its own
    yield _too_few(
        e,
        job.local_rank + 1,
        f"torchrun's LOCAL_RANK is {job.local_rank}",
        f"Start no more workers than there are GPUs: --nproc-per-node {visible}.",
        severity="warning" if visible == 1 else "error",  # workers often share a single GPU on purpose
    )
