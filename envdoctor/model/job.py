"""The job that a launcher has started this process in."""

from typing import Literal

from .frozen import frozen


@frozen
class Job:
    """This task's place in a Slurm or torchrun job."""

    launcher: Literal["slurm", "torchrun"]
    id: str
    node: str
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    scheduled: bool = False  # a scheduler decides which GPUs it gets
    gpus: int | None = None  # allocated on this node
    bound: bool = False  # the scheduler shows each task its own GPUs only
    gpus_per_task: int | None = None
