"""Runs installers and compilers, and shows what they are doing."""

import contextlib
import io
import os
import queue
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

import psutil

from ..platforms import layout, processes
from ..workers.watchdog import Watchdog

#: A value of None unsets the variable.
Variables = Mapping[str, str | None]
_LOOK_SECONDS = 0.1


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
        merged = {**os.environ, "PYTHONIOENCODING": "utf-8:surrogateescape", **self.variables, **(variables or {})}
        lines = []
        with _started(label, words, {k: v for k, v in merged.items() if v is not None}, folder) as tree:
            for line in _output(tree):
                lines.append(line)
                if self._watcher:
                    self._watcher.output(line)
                if on_line:
                    on_line(line)
            if tree.process.wait():
                raise ToolFailed(label, "".join(lines))
        return "".join(lines)


@contextlib.contextmanager
def _started(
    label: str, words: Sequence[str], variables: dict[str, str], folder: str | None
) -> Iterator[processes.ProcessTree]:
    try:
        tree = processes.start(
            [layout.program(words[0]), *words[1:]],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=variables,
            cwd=folder,
        )
    except OSError as error:
        raise ToolFailed(label, f"{words[0]}: {error.strerror}") from None
    with contextlib.ExitStack() as stack:
        try:
            if not processes.END_WITH_US:
                watchdog = Watchdog(scratch="")  # ends the program if envdoctor is killed
                stack.callback(watchdog.dismiss)
                watchdog.watch([tree.process.pid])
            yield tree
        finally:
            if tree.process.poll() is None:
                _kill_descendants(tree.process.pid)
            tree.kill()
            tree.process.wait()


def _output(tree: processes.ProcessTree) -> Iterator[str]:
    """A thread reads it, since on Windows Ctrl-C does not end a read."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        assert tree.process.stdout
        with io.TextIOWrapper(tree.process.stdout, "utf-8", errors="replace") as text:
            for line in text:
                lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = lines.get(timeout=_LOOK_SECONDS)
        except queue.Empty:
            if tree.process.poll() is not None:
                tree.kill()  # a server that it has left, as MSVC does, would hold the pipe open
            continue
        if not line:
            return
        yield line


def _kill_descendants(pid: int) -> None:
    """Also those that have left its process group."""
    with contextlib.suppress(psutil.Error, OSError):
        root = psutil.Process(pid)
        for each in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                each.kill()
