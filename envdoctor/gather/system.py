"""The operating system, memory limits and NVIDIA hardware, from psutil and the kernel's own files."""

import contextlib
import os
import re
import sys
import time
from pathlib import Path

import psutil

from ..model.machine import System, Xid

NVIDIA_VENDOR, DISPLAY_CLASS = "0x10de", "0x03"
RECENT_MINUTES = 24 * 60


def _text(path: Path) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read(8192)
    except OSError:
        return ""


def _find(pattern: str, path: Path) -> str | None:
    found = re.search(pattern, _text(path), re.MULTILINE)
    return found[1] if found else None


def read(root: str = "/") -> tuple[System, dict[str, str]]:
    """The facts, and the reasons for those that are unknown."""
    if sys.platform == "win32":
        from . import system_windows

        return system_windows.read(), {}
    top, uname, memory, unknown = Path(root), os.uname(), psutil.virtual_memory(), {}
    libc, shm_free, xids = None, None, []
    with contextlib.suppress(ValueError, OSError):
        libc = os.confstr("CS_GNU_LIBC_VERSION")
    with contextlib.suppress(OSError):
        shm_free = psutil.disk_usage(str(top / "dev/shm")).free
    cards = _nvidia_cards(top / "sys/bus/pci/devices")
    kernel_module = _find(r"Kernel Module.*?\s(\d+\.\d+(?:\.\d+)?)\s", top / "proc/driver/nvidia/version")
    try:
        xids = _xids(top / "dev/kmsg") if kernel_module else []
    except OSError as error:
        unknown["system.xids"] = f"the kernel log cannot be read: {error.strerror}"
    system = System(
        os=_find(r'^PRETTY_NAME="?([^"\n]+)', top / "etc/os-release") or uname.sysname,
        kernel=uname.release,
        machine=uname.machine,
        libc=libc,
        cpu=_find(r"^model name\s*: (.+)", top / "proc/cpuinfo"),
        cpus=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        memory_total=memory.total,
        memory_available=memory.available,
        memory_limit=_memory_limit(top),
        shm_free=shm_free,
        container=any((top / mark).exists() for mark in (".dockerenv", "run/.containerenv", ".singularity.d"))
        or any(name in os.environ for name in ("KUBERNETES_SERVICE_HOST", "container", "ENROOT_PID")),
        wsl="microsoft" in _text(top / "proc/sys/kernel/osrelease").lower(),
        jetson=(top / "etc/nv_tegra_release").exists(),
        nvidia_cards=cards,
        device_nodes=(top / "dev/nvidiactl").exists(),
        kernel_module=kernel_module,
        xids=tuple(xids),
    )
    return system, unknown


def _nvidia_cards(devices: Path) -> int | None:
    if not devices.is_dir():
        return None
    return sum(
        _text(device / "vendor").startswith(NVIDIA_VENDOR)
        and _text(device / "class").startswith(DISPLAY_CLASS)
        and (device / "driver").resolve().name != "vfio-pci"
        for device in devices.iterdir()
    )


def _memory_limit(top: Path) -> int | None:
    """The tightest limit on this process's cgroup or one above it, under either version of cgroups."""
    limits = []
    for controller, group in re.findall(r"^\d+:(memory|):/(.*)$", _text(top / "proc/self/cgroup"), re.MULTILINE):
        for folder in (Path(group), *Path(group).parents):
            name = "memory.limit_in_bytes" if controller else "memory.max"
            limit = _find(r"^(\d{1,17})$", top / "sys/fs/cgroup" / controller / folder / name)  # 19 digits mean none
            if limit:
                limits.append(int(limit))
    return min(limits, default=None)


def _xids(log: Path) -> list[Xid]:
    if sys.platform == "win32":
        raise NotImplementedError
    records = []
    descriptor = os.open(log, os.O_RDONLY | os.O_NONBLOCK)
    try:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):  # the end of the log, or it overtook us
            while record := os.read(descriptor, 8192):
                records.append(record)
    finally:
        os.close(descriptor)
    events = re.findall(
        rb"^\d+,\d+,(\d+),.*?NVRM: Xid \((?:PCI:)?([\w:]+).*?\): (\d+)", b"".join(records), re.MULTILINE
    )
    now = time.monotonic()  # like the log's stamps, it counts from boot
    latest = {(bus.decode().lower(), int(code)): int((now - int(stamp) / 1e6) // 60) for stamp, bus, code in events}
    return [Xid(bus, code, max(0, age)) for (bus, code), age in latest.items() if age < RECENT_MINUTES]
