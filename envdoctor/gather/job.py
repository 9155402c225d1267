"""This task's place in a job, its share of the GPUs, and the environment variables that a report may show."""

import re
import socket
import sys
from collections.abc import Mapping
from dataclasses import replace

from ..model.job import Job
from ..model.variables import VARIABLES

Environ = Mapping[str, str]


def shown_variables(environ: Environ) -> dict[str, str]:
    return {name: environ[name] for name in sorted(VARIABLES) if name in environ}


def _number(environ: Environ, name: str, default: int) -> int:
    return int(environ[name]) if environ.get(name, "").isdecimal() else default


def read(environ: Environ) -> Job | None:
    node = (environ.get("SLURMD_NODENAME") or socket.gethostname()).partition(".")[0]
    slurm = _slurm_job(environ, node)
    if "TORCHELASTIC_RUN_ID" in environ:
        return replace(
            slurm or Job("torchrun", environ["TORCHELASTIC_RUN_ID"], node),
            launcher="torchrun",
            rank=_number(environ, "RANK", 0),
            size=_number(environ, "WORLD_SIZE", 1),
            local_rank=_number(environ, "LOCAL_RANK", 0),
            local_size=_number(environ, "LOCAL_WORLD_SIZE", 1),
        )
    return slurm


def _slurm_job(environ: Environ, node: str) -> Job | None:
    # The shell that salloc opens has a job, but runs on the login node.
    if not environ.get("SLURM_JOB_ID") or "SLURMD_NODENAME" not in environ:
        return None
    listed = environ.get("SLURM_STEP_GPUS") or environ.get("SLURM_JOB_GPUS")
    gpus = _number(environ, "SLURM_GPUS_ON_NODE", len(listed.split(",")) if listed else 0)
    job = Job("slurm", environ["SLURM_JOB_ID"], node, scheduled=True, gpus=gpus)
    # A batch script has the job's task counts too, though it is one task. Only srun sets those of a step.
    tasks_per_node = []
    for tasks, nodes in re.findall(r"(\d+)(?:\(x(\d{1,6})\))?", environ.get("SLURM_STEP_TASKS_PER_NODE", "")):
        tasks_per_node += [int(tasks) for _ in range(int(nodes or 1))]
    node_number = _number(environ, "SLURM_NODEID", 0)
    if node_number >= len(tasks_per_node):
        return job
    job = replace(job, bound=_is_bound(environ), gpus_per_task=_gpus_per_task(environ))
    if _is_interactive_shell(environ):
        return job
    return replace(
        job,
        rank=_number(environ, "SLURM_PROCID", 0),
        size=sum(tasks_per_node),
        local_rank=_number(environ, "SLURM_LOCALID", 0),
        local_size=tasks_per_node[node_number],
    )


def _gpus_per_task(environ: Environ) -> int | None:
    """Slurm writes it as 2 or a100:2, and from 23.02 also as gres/gpu=2 or gres/gpu:a100:2 among other resources."""
    direct = re.search(r"(?:^|:)(\d+)$", environ.get("SLURM_GPUS_PER_TASK", ""))
    found = direct or re.search(r"gpu(?::[^,:=]+)?[:=](\d+)(?:,|$)", environ.get("SLURM_TRES_PER_TASK", ""))
    return int(found[1]) if found else None


def _is_bound(environ: Environ) -> bool:
    binding = "".join(environ.get(name, "") for name in ("SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURMD_TRES_BIND"))
    implied = "SLURM_GPUS_PER_TASK" in environ or "SLURM_NTASKS_PER_GPU" in environ
    return "none" not in binding and (bool(binding) or implied or "gpu" in environ.get("SLURM_TRES_PER_TASK", ""))


def _is_interactive_shell(environ: Environ) -> bool:
    """Under `srun --pty`, only task 0 has the terminal, so no other task runs what is typed there."""
    if sys.platform == "win32" or "SLURM_PTY_PORT" not in environ or _number(environ, "SLURM_PROCID", 0):
        return False
    # An srun that is typed into that shell hands the variable on to its own tasks, which have no terminal.
    import psutil

    try:
        return psutil.Process(int(environ["SLURM_TASK_PID"])).terminal() is not None
    except (KeyError, ValueError, psutil.Error):
        return True


def share(visible: int, job: Job | None) -> range:
    """The ordinals that this task probes. Tasks that see the same GPUs divide them, so that each is probed once."""
    if not job or job.local_size == 1 or visible < 2:
        return range(visible)
    first = job.local_rank % visible
    if job.launcher == "torchrun":
        return range(first, first + 1)
    if job.bound or visible < (job.gpus or 0):
        return range(visible)
    return range(first, visible, job.local_size)
