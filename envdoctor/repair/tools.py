"""Runs installers and compilers, and shows what they are doing."""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

import psutil

from ..workers.watchdog import Watchdog

#: A value of None unsets the variable.
Variables = Mapping[str, str | None]


class Watcher(Protocol):
    def begin(self, label: str) -> None:
        """A new part of the work starts, such as 'Looking for torchaudio'."""

    def output(self, line: str) -> None:
        """The tool that is running has written this."""


class ToolFailed(Exception):
    """A program exited with an error, or could not be started."""

    def __init__(self, label: str, log: str) -> None:
        super().__init__(f"{label} failed")
        self.label, self.log = label, log


class Tools:
    """`scratch` is a folder that is removed when the command ends."""

    def __init__(self, scratch: str, watcher: Watcher | None = None) -> None:
        self.scratch, self._watcher = scratch, watcher
        #: For every program. Those that are passed to `run` come first.
        self.variables: Variables = {}

    def say(self, label: str) -> None:
        if self._watcher:
            self._watcher.begin(label)

    def run(
        self,
        label: str,
        words: Sequence[str],
        variables: Variables | None = None,
        folder: str | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> str:
        """Returns both of its streams, as one text. Raises ToolFailed. Any exception ends it and its children."""
        self.say(label)
        merged = {**os.environ, **self.variables, **(variables or {})}
        lines = []
        with _started(label, words, {k: v for k, v in merged.items() if v is not None}, folder) as process:
            for line in process.stdout or ():
                lines.append(line)
                if self._watcher:
                    self._watcher.output(line)
                if on_line:
                    on_line(line)
            if process.wait():
                raise ToolFailed(label, "".join(lines))
        return "".join(lines)


@contextlib.contextmanager
def _started(
    label: str, words: Sequence[str], variables: dict[str, str], folder: str | None
) -> Iterator["subprocess.Popen[str]"]:
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=variables,
            cwd=folder,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise ToolFailed(label, f"{words[0]}: {error.strerror}") from None
    with process, contextlib.ExitStack() as stack:
        try:
            watchdog = Watchdog(scratch="")  # ends the program if envdoctor is killed
            stack.callback(watchdog.dismiss)
            watchdog.watch([process.pid])
            yield process
        finally:
            if process.poll() is None:
                _kill_tree(process.pid)


def _kill_tree(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for each in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                each.kill()
