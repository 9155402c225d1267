"""Runs our own kernels on raw memory, in one allocation with a poisoned fence around every buffer."""

from __future__ import annotations

from array import array
from typing import ContextManager, Sequence

from ..ops import OPS
from ..ops.case import Case, Outputs
from ..ops.compare import POISON, Mismatch
from . import Route

FENCE = 256


class RawRoute(Route):
    """Subclasses say how to reach the device."""

    def upload(self, data: bytes) -> int:
        raise NotImplementedError

    def launch(self, kernel: str, grid: int, block: int, params: Sequence[int]) -> None:
        raise NotImplementedError

    def retrieve(self, address: int, size: int) -> bytes:
        """Wait for the launches, then copy the allocation back and free it."""
        raise NotImplementedError

    def run(self, op: str, case: Case, during: ContextManager[object]) -> Outputs:
        writable = {name: len(values) * values.itemsize for name, values in case.expected.items()}
        writable.update(OPS[op].workspace(case))
        buffers = {name: values.tobytes() for name, values in case.inputs.items()}
        buffers.update({name: POISON * size for name, size in writable.items()})
        before, spans = bytearray(POISON * FENCE), {}
        for name, data in buffers.items():
            spans[name] = slice(len(before), len(before) + len(data))
            before += data + POISON * (FENCE + -len(data) % FENCE)

        base = self.upload(bytes(before))
        values = {**case.scalars, **{name: base + span.start for name, span in spans.items()}}
        with during:
            for kernel, grid, block, params in OPS[op].launches(case):
                self.launch(kernel, grid, block, [values[name] for name in params.split()])
        after = self.retrieve(base, len(before))

        for name in writable:
            before[spans[name]] = after[spans[name]]
        if before != after:
            strays = [at for at, (old, new) in enumerate(zip(before, after)) if old != new]
            near = min(spans, key=lambda name: max(spans[name].start - strays[0], strays[0] - spans[name].stop))
            first = [(at - spans[near].start, hex(before[at]), hex(after[at])) for at in strays[:4]]
            raise Mismatch("wrote out of bounds", case.name, f"bytes from {near}", len(strays), len(before), first)
        return {name: array(want.typecode, after[spans[name]]).tolist() for name, want in case.expected.items()}
