"""The doctor's threads only wait, on workers and on each other. A pool could deadlock, so each job gets its own."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any, Generic, ParamSpec, TypeVar

from ..platforms import WINDOWS

T = TypeVar("T")
K = TypeVar("K")
P = ParamSpec("P")


class _Interruptible(Future[T]):
    """On Windows, KeyboardInterrupt is raised only once a wait has ended."""

    def result(self, timeout: float | None = None) -> T:
        while WINDOWS and timeout is None and not self.done():
            wait([self], 0.2)
        return super().result(timeout)


def spawn(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    future: Future[T] = _Interruptible()

    def run() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def wait_for(futures: Iterable[Future[Any]]) -> None:
    """Raises what any of them raised."""
    for future in list(futures):
        future.result()


class Once(Generic[K, T]):
    """Starts one job for each key, when that key is first asked for."""

    def __init__(self) -> None:
        self._futures: dict[K, Future[T]] = {}
        self._lock = threading.Lock()

    def start(self, key: K, job: Callable[[], T]) -> Future[T]:
        with self._lock:
            if key not in self._futures:
                self._futures[key] = spawn(job)
            return self._futures[key]
