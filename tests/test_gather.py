"""Reading the machine, the job and the options."""

import subprocess
import time

import pytest

from envdoctor.gather import job, system, toolkit
from envdoctor.model.errors import UsageError
from envdoctor.model.machine import Xid
from envdoctor.probes.worker.tools import first_error
from envdoctor.tables import cuda, gpus

from .support.files import write


def test_the_system_from_the_kernels_files(tmp_path):
    stamp = int((time.monotonic() - 90) * 1e6)
    cards = {
        "a": ("0x10de", "0x030200"),
        "audio": ("0x10de", "0x040300"),
        "other": ("0x8086", "0x030000"),
        "vm": ("0x10de", "0x030000"),
    }
    files = {
        f"sys/bus/pci/devices/{card}/{name}": text
        for card, texts in cards.items()
        for name, text in zip(("vendor", "class"), texts, strict=True)
    }
    files |= {
        "proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.54.15  Release Build",
        "proc/self/cgroup": "0::/slurm/job_7/task_0\n",
        "sys/fs/cgroup/slurm/job_7/memory.max": "1073741824\n",
        "sys/fs/cgroup/slurm/job_7/task_0/memory.max": "max\n",
        "dev/kmsg": f"4,1,{max(0, stamp)},-;NVRM: Xid (PCI:0000:3B:00): 79, pid=1, name=secret, GPU has fallen off the bus.\n6,2,5,-;eth0: up\n",
        ".dockerenv": "",
    }
    root = write(tmp_path, files)
    (tmp_path / "sys/bus/pci/devices/vm/driver").symlink_to("../../drivers/vfio-pci")
    facts, unknown = system.read(root)
    assert (facts.nvidia_cards, facts.kernel_module, facts.memory_limit, facts.container) == (
        1,
        "550.54.15",
        1 << 30,
        True,
    )
    assert (facts.xids, unknown) == ((Xid("0000:3b:00", 79, facts.xids[0].minutes_ago),), {})


def test_no_limit_and_an_unreadable_log(tmp_path):
    files = {"proc/self/cgroup": "4:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n"}
    facts, unknown = system.read(
        write(
            tmp_path,
            files | {"proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat"},
        )
    )
    assert (facts.memory_limit, facts.nvidia_cards, facts.kernel_module, list(unknown)) == (
        None,
        None,
        "535.104.05",
        ["system.xids"],
    )


def test_nvrtc_is_found_in_every_layout(tmp_path):
    found = [
        "site/nvidia/cu13/lib/libnvrtc.so.13",
        "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2",
        "site/torch/lib/libnvrtc-672ee683.so.11.2",
        "env/lib/libnvrtc.so.12",
        "env/targets/x86_64-linux/lib/libnvrtc.so.12",
    ]
    others = [
        f"site/nvidia/cu13/lib/{name}"
        for name in ("libnvrtc.alt.so.13", "libnvrtc-builtins.so.13.0", "libcaffe2_nvrtc.so")
    ]
    root = write(tmp_path / "a [b]", dict.fromkeys(found + others, ""))
    assert [path for path in toolkit.find_nvrtc([f"{root}/site"], f"{root}/env", []) if path.startswith(root)] == [
        f"{root}/{name}" for name in found
    ]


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


@pytest.mark.parametrize(
    ("name", "sm"),
    [
        ("h100", 90),
        ("A10", 86),
        ("a100", 80),
        ("NVIDIA A100-SXM4-80GB", 80),
        ("rtx4090", 89),
        ("3090", 86),
        ("GeForce RTX 3080 Ti", 86),
        ("l4", 89),
        ("RTX 6000 Ada", 89),
        ("a6000", 86),
        ("8.6", 86),
        ("sm_120", 120),
        ("12.0", 120),
        ("Tesla V100-PCIE-32GB", 70),
    ],
)
def test_target_names(name, sm):
    assert gpus.resolve(name)[1] == sm


def test_an_ambiguous_or_unknown_target():
    with pytest.raises(UsageError, match=r"Quadro RTX 6000 \(7.5\), RTX 6000 Ada \(8.9\) and RTX PRO 6000 \(12.0\)"):
        gpus.resolve("rtx 6000")
    with pytest.raises(UsageError, match="compute capability"):
        gpus.resolve("mi300")


def test_tables():
    assert [cuda.cuda_of_driver(driver) for driver in ("535.104.05", "565.1", "570.124", "700")] == [
        (12, 2),
        (12, 6),
        (12, 8),
        None,
    ]


def test_a_build_log_is_quoted_by_its_first_real_error():
    log = "g++ -Werror=format -c a.cpp\nwarning: error.h is old\na.cpp:3:10: fatal error: x.h: No such file\nerror: command failed\n"
    assert first_error(log) == "a.cpp:3:10: fatal error: x.h: No such file"
    assert first_error(
        "Traceback\n  raise RuntimeError(x)\nRuntimeError: \nThe detected CUDA version differs\n"
    ).endswith("version differs")


def test_an_interactive_shell_has_no_siblings_but_a_step_that_it_starts_has():
    shell = SLURM | {"SLURM_STEP_TASKS_PER_NODE": "8", "SLURM_GPUS_ON_NODE": "4", "SLURM_PTY_PORT": "4000"}
    assert list(job.share(4, job.read(shell))) == [0, 1, 2, 3]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as task_with_no_terminal:
        nested = shell | {"SLURM_TASK_PID": str(task_with_no_terminal.pid)}
        assert list(job.share(4, job.read(nested))) == [0]
    assert list(job.share(4, job.read(shell | {"SLURM_PROCID": "1", "SLURM_LOCALID": "1"}))) == [1]


def test_the_last_driver_for_each_generation():
    assert [cuda.last_branch(sm) for sm in (35, 37, 50, 70, 75)] == [470, 470, 580, 580, None]
