"""One envdoctor at a time in an environment. The system frees the lock when its holder dies."""

import contextlib
import os
import time
from collections.abc import Iterator

from ...model.errors import ResourceError
from ...platforms import files

_PATIENCE = 1.0  # seconds; `fix_record.busy` has the lock for an instant


@contextlib.contextmanager
def held(path: str, prefix: str) -> Iterator[None]:
    """The file lasts only as long as the lock, so that a run leaves nothing behind."""
    deadline = time.monotonic() + _PATIENCE
    while (descriptor := _take(path)) is None:
        if time.monotonic() > deadline:
            raise ResourceError(f"Another envdoctor is changing {prefix}. Wait for it to end, and run this again.")
        time.sleep(0.05)
    try:
        yield
    finally:
        files.delete_lock(descriptor, path)
        with contextlib.suppress(OSError):
            os.rmdir(os.path.dirname(path))


def _take(path: str) -> int | None:
    with contextlib.ExitStack() as on_failure, contextlib.suppress(FileNotFoundError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        on_failure.callback(os.close, descriptor)
        # The last holder may just have removed the file.
        if files.try_lock(descriptor) and os.path.samestat(os.fstat(descriptor), os.stat(path)):
            on_failure.pop_all()
            return descriptor
    return None
