"""Child processes that can be ended whole, with everything that they started."""

import contextlib
import os
import shlex
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

#: How long a command gets between SIGTERM and SIGKILL. envdoctor uses it to write a report of what it has.
GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    seconds: float
    stopped: bool  # it did not end by itself
    left_behind: int  # processes that outlived it, and were killed

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


class Child:
    """A running command. Its output goes to files, since a pipe stays open for as long as any descendant lives."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], cwd: Path, scratch: Path) -> None:
        self.title = shlex.join(command)
        # Descendants inherit this variable, so it finds those that have left the process group or lost their parent.
        self.marker = f"GPU_PROOF_{uuid.uuid4().hex}"
        logs = Path(tempfile.mkdtemp(dir=scratch))
        self.stdout, self.stderr = logs / "stdout", logs / "stderr"
        self.started = time.monotonic()
        with self.stdout.open("wb") as stdout, self.stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                command,
                cwd=cwd,
                env={**variables, self.marker: "1"},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    def wait(self, seconds: float) -> bool:
        """Returns whether it has ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, seconds))
        return self.process.returncode is not None

    def printed(self) -> str:
        return self.stdout.read_text(errors="replace")

    def end(self) -> Finished:
        """Stop it if it is still running, and kill whatever it started."""
        seconds = time.monotonic() - self.started
        stopped = not self.wait(0)
        if stopped:
            self.process.terminate()
            if not self.wait(GRACE_SECONDS):
                self.process.kill()
                self.wait(GRACE_SECONDS)
        left_behind = self._kill_descendants()
        code = self.process.returncode
        if code is None:  # a wedged driver holds it
            code = -9
        return Finished(code, self.printed(), self.stderr.read_text(errors="replace"), seconds, stopped, left_behind)

    def _kill_descendants(self) -> int:
        """Returns how many had to be killed. Looks again after each round, as one may have forked meanwhile."""
        killed: set[psutil.Process] = set()
        if self._descendants():
            time.sleep(0.5)  # they may be on their way out
        deadline = time.monotonic() + GRACE_SECONDS
        while (found := self._descendants()) and time.monotonic() < deadline:
            for process in found:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            killed.update(found)
            time.sleep(0.05)
        return len(killed)

    def _descendants(self) -> list[psutil.Process]:
        found = []
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.uids().real == os.getuid() and self.marker in process.environ():
                    found.append(process)
        return found
