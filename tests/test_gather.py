"""Reading the machine: its kernel, its toolkits and its compilers."""

import time

from envdoctor.gather import system, toolkit
from envdoctor.model.machine import Xid
from envdoctor.probes.worker.tools import first_error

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
    root = str(write(tmp_path, files))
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
    files["proc/driver/nvidia/version"] = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat"
    facts, unknown = system.read(str(write(tmp_path, files)))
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
    root = str(write(tmp_path / "a [b]", dict.fromkeys(found + others, "")))
    assert [path for path in toolkit.find_nvrtc([f"{root}/site"], f"{root}/env", []) if path.startswith(root)] == [
        f"{root}/{name}" for name in found
    ]


def test_a_build_log_is_quoted_by_its_first_real_error():
    log = "g++ -Werror=format -c a.cpp\nwarning: error.h is old\na.cpp:3:10: fatal error: x.h: No such file\nerror: command failed\n"
    assert first_error(log) == "a.cpp:3:10: fatal error: x.h: No such file"
    assert first_error(
        "Traceback\n  raise RuntimeError(x)\nRuntimeError: \nThe detected CUDA version differs\n"
    ).endswith("version differs")
