"""What system.py reads on Linux, from Windows's registry and API."""

import os
import platform
import sys

import psutil

from ..model.machine import System
from ..model.units import MIB

_CONTROL = "SYSTEM\\CurrentControlSet\\"
_MACHINES = {"AMD64": "x86_64", "ARM64": "aarch64"}
_FIRST_BUILD_OF_11 = 22000


def commit_room(paging_files: object, memory: int, limit: int, free: int) -> int | None:
    """What programs may still reserve, once the paging files are at their largest. None if Windows sizes them.

    Each of `paging_files` is a path, and then the first and the largest size in MiB, which are then 0 or absent.
    """
    if not isinstance(paging_files, list):
        return None
    largest = [entry.rpartition(" ")[2] for entry in paging_files if entry]
    if not all(size.isdecimal() and int(size) for size in largest):
        return None
    return free + max(0, memory + MIB * sum(map(int, largest)) - limit)


if sys.platform == "win32":
    from ..platforms import win32

    def read() -> System:
        def is_display(device: str) -> bool:
            return "PCI\\CC_03" in " ".join(win32.machine_setting(f"{_CONTROL}Enum\\{device}", "CompatibleIDs") or ())

        version, memory, devices = sys.getwindowsversion(), psutil.virtual_memory(), win32.pci_devices()
        edition = 11 if version.build >= _FIRST_BUILD_OF_11 else version.major
        machine = os.environ.get("PROCESSOR_ARCHITECTURE") or platform.machine()
        cpu = win32.machine_setting("HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0", "ProcessorNameString")
        paging_files = win32.machine_setting(f"{_CONTROL}Control\\Session Manager\\Memory Management", "PagingFiles")
        return System(
            os=f"Windows {edition if version.product_type == 1 else 'Server'}",
            kernel=f"{version.major}.{version.minor}.{version.build}",
            machine=_MACHINES.get(machine, machine),
            cpu=cpu.strip() if cpu else None,
            cpus=os.cpu_count(),
            memory_total=memory.total,
            memory_available=memory.available,
            nvidia_cards=None if devices is None else sum("VEN_10DE" in each and is_display(each) for each in devices),
            windows=True,
            commit_room=commit_room(paging_files, memory.total, *win32.commit_charge()),
        )
