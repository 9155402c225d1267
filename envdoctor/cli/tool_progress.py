"""What `fix` is doing, on standard error: one live line on a terminal, and otherwise a line for each part."""

import contextlib
import threading
from collections.abc import Iterator

from ..repair.failures import without_paths_of_urls
from ..report.inert import inert
from ..report.names import without_credentials
from . import progress, streams


class ToolProgress:
    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._display: progress.Display | None = None
        self._label = ""
        self._lock = threading.Lock()

    def __enter__(self) -> "ToolProgress":
        self._display = self._stack.enter_context(progress.on_terminal())
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._stack.close()
        yield
        self.__enter__()

    def begin(self, label: str) -> None:
        with self._lock:
            label, earlier = _safe(label), self._label
            self._label = label
            if self._display:
                self._display.running([label])
            elif label != earlier:
                streams.say(f"envdoctor: {label}")

    def output(self, line: str) -> None:
        if self._display and line.strip():
            self._display.running([f"{self._label}: {_safe(line.strip()[:300])}"])


def _safe(text: str) -> str:
    return inert(without_credentials(without_paths_of_urls(text)))
