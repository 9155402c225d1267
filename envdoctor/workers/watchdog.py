"""Ends the workers and removes their files if the doctor is killed, also a worker that hangs as it starts."""

import contextlib
import subprocess
import sys
from collections.abc import Iterable

from ..platforms import WINDOWS, processes

# Each line that it reads lists the process groups that are alive. The input ends when the doctor does.
_SCRIPT = """
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
command -p rm -rf -- "$0"
"""
# Windows itself ends the workers, which are in job objects. Their files can be deleted only once they are gone.
_WINDOWS_SCRIPT = """
import os, shutil, sys, time
sys.stdin.buffer.read()
for attempt in range(20):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.1)
"""


class Watchdog:
    def __init__(self, scratch: str) -> None:
        command = [sys.executable, "-I", "-S", "-c", _WINDOWS_SCRIPT] if WINDOWS else ["/bin/sh", "-c", _SCRIPT]
        self._process = subprocess.Popen(
            [*command, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=None if WINDOWS else {},
            bufsize=0,
            **processes.DETACHED,
        )

    def watch(self, groups: Iterable[int]) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(f"{' '.join(map(str, groups))}\n".encode())

    def dismiss(self) -> None:
        if not WINDOWS:  # there it may still have files to delete
            self._process.kill()
        self._process.communicate()
