"""Copies known data from one GPU to another, the way torch does: directly where the pair allows it."""

from __future__ import annotations

import functools
import random
from array import array

from ..cuda import codes, driver
from ..ops.compare import POISON, Mismatch, compare
from ..worker.results import WrongAnswer

SIZES = (4096, 4 << 20)  # small and large copies take different paths

_context = functools.lru_cache(maxsize=None)(driver.Context)


def copy(source: int, target: int) -> WrongAnswer | None:
    """The mismatch, or None when the data arrives whole."""
    sender, receiver = _context(source), _context(target)
    if driver.get("cuDeviceCanAccessPeer", sender.device, receiver.device):
        sender.make_current()
        try:
            driver.call("cuCtxEnablePeerAccess", receiver.handle, 0)
        except driver.CudaError as error:
            if error.code != codes.TOO_MANY_PEERS:
                raise
    for size in SIZES:
        data = random.Random(source * 1000 + target).getrandbits(8 * size).to_bytes(size, "little")
        receiver.make_current()
        there = receiver.upload(POISON * size)
        sender.make_current()
        here = sender.upload(data)
        driver.call("cuMemcpyPeer", there, receiver.handle, here, sender.handle, size)
        driver.call("cuCtxSynchronize")
        sender.free(here)
        receiver.make_current()
        arrived = receiver.download(there, size)
        receiver.free(there)
        if arrived != data:
            try:
                compare(f"{size:,} bytes", "words", array("q", data), array("q", arrived))
            except Mismatch as mismatch:
                return mismatch.record
    return None
