"""Keeps Python's garbage collector from slowing a large import, and the forks that come after it."""

from __future__ import annotations

import contextlib
import gc
from typing import Iterator


@contextlib.contextmanager
def not_collected() -> Iterator[None]:
    """Collecting is a tenth of an import's time, and after a fork it copies every page that it visits."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
