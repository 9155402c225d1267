"""The route through the public calls of torch or an installed library, as its probe.py makes them."""

from __future__ import annotations

from typing import Any, Callable, ContextManager, Dict, NamedTuple, Optional, Tuple

import torch

from ..ops.case import Case, Op, Outputs
from . import probe_files
from .tensors import TensorRoute

Tensors = Dict[str, Any]
#: The case, and its inputs on the device -> the outputs.
Function = Callable[[Case, Tensors], Tensors]


class Probe(NamedTuple):
    op: Op
    function: Function
    avoids: Tuple[str, ...] = ()  # cases that the healthy library gets wrong by design
    inputs: Optional[Callable[[Case], Tensors]] = None  # makes them on the CPU, where the case does not hold them
    gpu_only: bool = False  # for a file given to --probe, which has no manifest to say so


def _inputs(case: Case) -> Tensors:
    return {
        name: torch.tensor(values.tolist(), dtype=torch.float32 if values.typecode == "f" else torch.int64)
        for name, values in case.inputs.items()
    }


class LibraryRoute(TensorRoute):
    def __init__(self, ordinal: int | None, where: str) -> None:
        module = probe_files.load(where)
        self.probes: dict[str, Probe] = module.PROBES
        self.exact = getattr(module, "EXACT", False)
        super().__init__(ordinal)

    def op(self, name: str) -> Op:
        return self.probes[name].op

    def cases(self, op: str) -> list[Case]:
        probe = self.probes[op]
        return [case for case in probe.op.cases if (case.portable or self.exact) and case.name not in probe.avoids]

    def run(self, op: str, case: Case, during: ContextManager[object]) -> Outputs:
        self.poison_cache()
        given = (self.probes[op].inputs or _inputs)(case)
        inputs = {name: value.to(self.device) if hasattr(value, "to") else value for name, value in given.items()}
        with torch.no_grad(), during:
            tensors = self.probes[op].function(case, inputs)
        outputs = {name: tensor.reshape(-1).tolist() for name, tensor in tensors.items()}
        if self.on_gpu:
            # A refused launch stays pending until some checked launch meets it. Let that be here.
            torch.ones(1, device=self.device).add_(1).item()
        return outputs
