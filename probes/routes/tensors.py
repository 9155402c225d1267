"""What every route through torch shares: choosing the device, moving cases there, and bringing answers back."""

from __future__ import annotations

from typing import Any, Callable, Dict, Mapping

import torch

from ..ops.case import Case, Outputs
from ..ops.compare import POISON
from . import Route

Tensors = Dict[str, Any]
Function = Callable[[Case, Tensors], Tensors]  # the case, and its inputs on the device -> outputs


class TensorRoute(Route):
    def __init__(self, ordinal: int | None, functions: Mapping[str, Function]) -> None:
        self.functions = functions
        self.on_gpu = ordinal is not None
        self.device = torch.device("cpu" if ordinal is None else f"cuda:{ordinal}")
        torch.set_num_threads(1)  # a forked process must keep away from the thread pool
        if self.on_gpu:
            torch.cuda.set_device(ordinal)  # many libraries launch on the current device, wherever the tensor is
            torch.empty(1, device=self.device)

    def run(self, op: str, case: Case) -> Outputs:
        self.poison_cache()
        inputs = {
            name: torch.tensor(values.tolist(), dtype=torch.float32 if values.typecode == "f" else torch.int64)
            for name, values in case.inputs.items()
        }
        with torch.no_grad():
            outputs = self.functions[op](case, {name: tensor.to(self.device) for name, tensor in inputs.items()})
        return {name: tensor.reshape(-1).tolist() for name, tensor in outputs.items()}

    def poison_cache(self) -> None:
        """Small GPU tensors are cut from one cached 2 MiB block. Wipe it, or an unwritten output could hold the
        right answer from the run before."""
        if self.on_gpu:
            halves = [torch.empty(1 << 20, dtype=torch.uint8, device=self.device) for _ in range(2)]
            for half in halves:
                half.fill_(POISON[0])

    def use_side_stream(self, side: bool) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()
            torch.cuda.set_stream(self.side_stream() if side else torch.cuda.default_stream())

    def side_stream(self) -> Any:
        if not hasattr(self, "_side_stream"):  # one only: torch caches memory for each stream apart
            self._side_stream = torch.cuda.Stream()
        return self._side_stream

    def release_cache(self) -> None:
        if self.on_gpu:
            torch.cuda.empty_cache()
