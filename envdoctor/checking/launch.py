"""The part of a check that needs none of its options. It imports little, so that it can come before all else."""

import os

from ..gather import job as jobs
from ..workers.supervisor import Supervisor


def launch(may_fork: bool = False) -> Supervisor:
    """A supervisor whose first worker is starting. The caller closes it. See OwnParent for `may_fork`."""
    job = jobs.read(os.environ)
    step = os.environ.get("SLURM_STEP_ID", os.getppid())  # tasks of one launch have one of these in common
    supervisor = Supervisor(f"{job.id}.{step}" if job else None)
    try:
        supervisor.own_parent(may_fork)
    except BaseException:
        supervisor.close()
        raise
    return supervisor
