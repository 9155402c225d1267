"""What every route through torch shares: the device, its streams, and torch's cache of its memory."""

from __future__ import annotations

from typing import Any

import torch

from ..ops.compare import POISON
from . import Route

#: torch cuts every tensor of up to 1 MiB from cached segments of 2 MiB, in multiples of 512 bytes.
LARGEST_SMALL, SMALLEST = 1 << 20, 512
MOST_BLOCKS = 256


class TensorRoute(Route):
    def __init__(self, ordinal: int | None) -> None:
        self.on_gpu = ordinal is not None
        self.device = torch.device("cpu" if ordinal is None else f"cuda:{ordinal}")
        self._side_stream: Any = None  # one only: torch caches memory for each stream apart
        torch.set_num_threads(1)  # a forked process must keep away from the thread pool
        if self.on_gpu:
            torch.cuda.set_device(ordinal)  # many libraries launch on the current device, wherever the tensor is
            self._block(1)

    def _block(self, size: int) -> Any:
        return torch.empty(size, dtype=torch.uint8, device=self.device)

    def poison_cache(self) -> None:
        """Wipe the cached segment, or an unwritten output could hold the right answer from the run before."""
        if self.on_gpu:
            for half in [self._block(LARGEST_SMALL), self._block(LARGEST_SMALL)]:
                half.fill_(POISON[0])

    def fill_cache(self) -> list[object]:
        blocks: list[object] = []
        size, reserved = LARGEST_SMALL, torch.cuda.memory_reserved()
        while size >= SMALLEST and len(blocks) < MOST_BLOCKS:
            if reserved - torch.cuda.memory_allocated() < size:
                size //= 2
                continue
            blocks.append(self._block(size))
            if torch.cuda.memory_reserved() > reserved:  # no gap was that large, so it came from the driver
                blocks.pop()
                self.release_cache()
                size, reserved = size // 2, torch.cuda.memory_reserved()
        return blocks

    def use_side_stream(self, side: bool) -> None:
        if self.on_gpu:
            if side and self._side_stream is None:
                self._side_stream = torch.cuda.Stream()
            torch.cuda.synchronize()
            torch.cuda.set_stream(self._side_stream if side else torch.cuda.default_stream())

    def release_cache(self) -> None:
        if self.on_gpu:
            torch.cuda.empty_cache()
