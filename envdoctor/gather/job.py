"""This task's place in a job, and the environment variables that a report may show."""

import os
import re
from collections.abc import Mapping

from ..model.facts import Job

_SHOWN = re.compile(
    r"CUDA_(VISIBLE_DEVICES|DEVICE_ORDER|HOME|PATH|LAUNCH_BLOCKING|MODULE_LOADING|FORCE_PTX_JIT|DISABLE_PTX_JIT"
    r"|CACHE_DISABLE)|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES)|LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH|CC|CXX"
    r"|TORCH_CUDA_ARCH_LIST|TORCH_DONT_CHECK_COMPILER_ABI|FORCE_CUDA|NVCC_(PREPEND|APPEND)_FLAGS|OMP_NUM_THREADS"
    r"|PYTORCH_(NVCC|ALLOC_CONF|CUDA_ALLOC_CONF|NO_CUDA_MEMORY_CACHING)|NCCL_(P2P_DISABLE|P2P_LEVEL|IB_DISABLE|DEBUG)"
)


def shown_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in sorted(environ) if _SHOWN.fullmatch(name)}


def read(environ: Mapping[str, str]) -> Job | None:
    def number(name: str, default: int) -> int:
        return int(environ[name]) if environ.get(name, "").isdecimal() else default

    slurm = environ.get("SLURM_JOB_ID")
    node = (environ.get("SLURMD_NODENAME") or os.uname().nodename).partition(".")[0]
    allocated = environ.get("SLURM_STEP_GPUS") or environ.get("SLURM_JOB_GPUS")
    gpus = number("SLURM_GPUS_ON_NODE", len(allocated.split(",")) if allocated else 0) if slurm else None
    if "TORCHELASTIC_RUN_ID" in environ:
        place = number("RANK", 0), number("WORLD_SIZE", 1), number("LOCAL_RANK", 0), number("LOCAL_WORLD_SIZE", 1)
        return Job("torchrun", slurm or environ["TORCHELASTIC_RUN_ID"], node, *place, bool(slurm), gpus)
    # The shell that salloc opens has a job, but runs on the login node.
    if not slurm or "SLURMD_NODENAME" not in environ:
        return None
    # A batch script has the job's task counts too, though it is one task. Only srun sets those of a step.
    per_node = [
        int(tasks)
        for tasks, times in re.findall(r"(\d+)(?:\(x(\d{1,6})\))?", environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
        for _ in range(int(times or 1))
    ]
    if number("SLURM_NODEID", 0) >= len(per_node):
        return Job("slurm", slurm, node, scheduled=True, gpus=gpus)
    binding = "".join(environ.get(name, "") for name in ("SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURMD_TRES_BIND"))
    per_task = "SLURM_GPUS_PER_TASK" in environ or "gpu" in environ.get("SLURM_TRES_PER_TASK", "")
    bound = "none" not in binding and (per_task or bool(binding))
    place = number("SLURM_PROCID", 0), sum(per_node), number("SLURM_LOCALID", 0), per_node[number("SLURM_NODEID", 0)]
    return Job("slurm", slurm, node, *place, True, gpus, bound)
