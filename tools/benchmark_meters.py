"""What benchmark.py can measure of a command: its time, the memory of all its processes, and its use of the disk."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

#: How often the memory of a command's processes is added up.
SAMPLE_SECONDS = 0.05


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all its processes
    megabytes_read: float  # from the disk, whether by `read` or through mapped pages


class Footprint(NamedTuple):
    megabytes: float  # a page that several processes share counts once
    processes: int


class FileUse(NamedTuple):
    files: int  # different ones, and folders, that it opened
    look_ups: int  # calls that take a path, those that fail included
    megabytes: float  # by `read`, which leaves out mapped pages


def _start(command: list[str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _require_success(command: list[str], code: int) -> None:
    if code:
        raise SystemExit(f"failed: {command}")


def cost(command: list[str]) -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4(_start(command).pid, 0)
    _require_success(command, status)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_inblock * 512 / 1e6)


def footprint(command: list[str]) -> Footprint:
    """The peak of each. Sampling slows the command down, so this run is not timed."""
    process, peak = _start(command), Footprint(0, 0)
    top = psutil.Process(process.pid)
    while process.poll() is None:
        family = [top, *top.children(recursive=True)]
        megabytes = sum(map(_proportional_size, family)) / 1e6
        peak = Footprint(max(peak.megabytes, megabytes), max(peak.processes, len(family)))
        time.sleep(SAMPLE_SECONDS)
    _require_success(command, process.returncode)
    return peak


def _proportional_size(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.Error:  # it has ended
        return 0


def file_use(command: list[str], folder: Path) -> FileUse:
    """Of what lies in `folder`. Needs strace."""
    with tempfile.TemporaryDirectory() as logs:
        cost(["strace", "-ff", "-y", "-s", "0", "-e", "trace=%file,read,pread64", "-o", f"{logs}/calls", *command])
        calls = "".join(log.read_text(errors="replace") for log in Path(logs).iterdir())
    inside = re.escape(str(folder))
    opened = set(re.findall(rf"^openat\(.* = \d+<({inside}.*)>$", calls, re.MULTILINE))
    look_ups = re.findall(rf'^\w+\((?:AT_FDCWD\S*, )?"{inside}', calls, re.MULTILINE)
    reads = re.findall(rf"^p?read(?:64)?\(\d+<{inside}.* = (\d+)$", calls, re.MULTILINE)
    return FileUse(len(opened), len(look_ups), sum(map(int, reads)) / 1e6)


def evict(folder: Path) -> None:
    """Drop the contents of its files from the page cache. Their names stay cached, and so does all else."""
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError), open(os.path.join(parent, name), "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
