"""Ends the workers and removes their files if the doctor is killed, also a worker that hangs as it starts."""

import contextlib
import subprocess
from collections.abc import Iterable

# Each line that it reads lists the process groups that are alive. The input ends when the doctor does.
_SCRIPT = """
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
command -p rm -rf -- "$0"
"""


class Watchdog:
    def __init__(self, scratch: str) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            bufsize=0,
            start_new_session=True,
        )

    def watch(self, groups: Iterable[int]) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(f"{' '.join(map(str, groups))}\n".encode())

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()
