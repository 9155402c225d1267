"""Holds a GPU's free memory in the context of the open route, and runs that route with little or none left.

It is the route's own process that holds it, because a GPU in exclusive mode admits no second one. Most of it is held
throughout, filled with patterns. The rest is taken only while the code under test runs, so that our own work on its
inputs and outputs is never what fails.
"""

from __future__ import annotations

import contextlib
import struct
from typing import Iterator, NamedTuple, Sequence

from ..cuda import codes, driver
from ..ops.compare import Mismatch
from ..worker import runner
from ..worker.results import Batch, WrongAnswer
from . import repeat

MIB = 1 << 20
GRAIN, LARGEST = 2 * MIB, 1024 * MIB
ALL_BITS = (1 << 64) - 1


class Block(NamedTuple):
    address: int
    words: int  # of 64 bits


class HeldMemory:
    def __init__(self, ordinal: int, image: str) -> None:
        self.context = driver.Context(ordinal)
        self.module = driver.Module(image)
        self.tally = self.context.upload(bytes(16))
        self.blocks: list[Block] = []
        self.salt = 0
        # The driver loads a kernel on its first use, which takes memory. So use both while there is some.
        nothing = Block(self.tally, 0)
        self._launch("memory_fill", nothing)
        self._launch("memory_verify", nothing, self.tally)
        driver.call("cuCtxSynchronize")

    def _launch(self, kernel: str, block: Block, *more: int) -> None:
        self.module.launch(kernel, 256, 256, [block.address, block.words, self.salt, *more])

    def take(self, leave: int) -> Iterator[Block]:
        """Allocate until about `leave` bytes are free."""
        size = LARGEST
        while (size := min(size, (self.context.free_memory() - leave) // GRAIN * GRAIN)) >= GRAIN:
            try:
                yield Block(driver.get("cuMemAlloc_v2", size), size // 8)
            except driver.CudaError as error:
                if error.code != codes.OUT_OF_MEMORY:
                    raise
                size //= 2  # what is reported free is not all to be had in one piece

    def grow(self, leave: int) -> None:
        for block in self.take(leave):
            self.blocks.append(block)
            self._launch("memory_fill", block)
        driver.call("cuCtxSynchronize")

    def verify(self) -> tuple[int, int]:
        """Check the pattern that has been lying there, then its complement. Returns words (checked, wrong)."""
        driver.call("cuMemcpyHtoD_v2", self.tally, bytes(16), 16)
        for block in self.blocks:
            self._launch("memory_verify", block, self.tally)
        self.salt ^= ALL_BITS
        for block in self.blocks:
            self._launch("memory_fill", block)
            self._launch("memory_verify", block, self.tally)
        return struct.unpack("QQ", self.context.download(self.tally, 16))


_held: HeldMemory | None = None


def hold(ordinal: int, image: str, leave: int) -> int:
    """Take memory until about `leave` bytes are free. Returns the bytes held in all."""
    global _held
    _held = _held or HeldMemory(ordinal, image)
    runner.route.release_cache()
    _held.grow(leave)
    return 8 * sum(block.words for block in _held.blocks)


def repeat_starved(op: str, runs: Sequence[int], seconds: float, leave: int, fill_cache: bool) -> Batch:
    """With `fill_cache`, even the library's small tensors have to come from the `leave` bytes that are free."""

    @contextlib.contextmanager
    def starving() -> Iterator[None]:
        assert _held
        cached = runner.route.fill_cache() if fill_cache else []
        rest: list[Block] = []
        try:
            rest.extend(_held.take(leave))
            yield
        finally:
            cached.clear()
            for block in rest:
                _held.context.free(block.address)

    runner.route.release_cache()
    return repeat.batch(op, runs, seconds, 1, starving)


def verify_and_release() -> WrongAnswer | None:
    assert _held
    total = 2 * sum(block.words for block in _held.blocks)
    checked, wrong = _held.verify()
    while _held.blocks:
        _held.context.free(_held.blocks.pop().address)
    case = f"{total * 4 // MIB:,} MiB of patterns"
    if checked != total:
        return Mismatch("partly written", case, "words", abs(total - checked), total).record
    return Mismatch("wrong values", case, "words", wrong, total).record if wrong else None
