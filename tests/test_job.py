"""What a launcher's variables say, and which GPUs are a task's own."""

import subprocess

import pytest

from envdoctor.gather import job


def test_only_listed_variables_are_shown():
    assert job.shown_variables({"CUDA_HOME": "/x", "HF_TOKEN": "t", "CUDA_SECRET": "s", "SLURM_JOB_USER": "u"}) == {
        "CUDA_HOME": "/x"
    }


SLURM = {
    "SLURM_JOB_ID": "7",
    "SLURMD_NODENAME": "gpu1",
    "SLURM_GPUS_ON_NODE": "8",
    "SLURM_NTASKS": "8",
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
}
STEP = SLURM | {"SLURM_STEP_TASKS_PER_NODE": "1,4(x2)", "SLURM_NODEID": "2", "SLURM_PROCID": "6", "SLURM_LOCALID": "1"}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "none", "RANK": "11", "WORLD_SIZE": "16", "LOCAL_RANK": "3", "LOCAL_WORLD_SIZE": "8"}


@pytest.mark.parametrize(
    ("environ", "visible", "ordinals"),
    [
        ({}, 2, [0, 1]),
        (SLURM, 8, list(range(8))),
        (STEP, 8, [1, 5]),
        (STEP, 2, [0, 1]),
        (STEP | {"SLURM_GPUS_ON_NODE": "4", "SLURM_GPUS_PER_TASK": "4"}, 4, [0, 1, 2, 3]),
        (STEP | TORCHRUN, 8, [3]),
        (STEP | TORCHRUN, 4, [3]),
        (TORCHRUN, 1, [0]),
        (TORCHRUN, 2, [1]),
    ],
)
def test_each_task_probes_its_own_gpus(environ, visible, ordinals):
    assert list(job.share(visible, job.read(environ))) == ordinals


def test_a_tasks_place():
    assert (job.read(STEP).rank, job.read(STEP).size, job.read(STEP | TORCHRUN).rank, job.read(SLURM).size) == (
        6,
        9,
        11,
        1,
    )
    assert job.read({"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}) is None, "salloc's shell is on the login node"


def test_an_interactive_shell_has_no_siblings_but_a_step_that_it_starts_has():
    shell = SLURM | {"SLURM_STEP_TASKS_PER_NODE": "8", "SLURM_GPUS_ON_NODE": "4", "SLURM_PTY_PORT": "4000"}
    assert list(job.share(4, job.read(shell))) == [0, 1, 2, 3]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as task_with_no_terminal:
        nested = shell | {"SLURM_TASK_PID": str(task_with_no_terminal.pid)}
        assert list(job.share(4, job.read(nested))) == [0]
    assert list(job.share(4, job.read(shell | {"SLURM_PROCID": "1", "SLURM_LOCALID": "1"}))) == [1]
