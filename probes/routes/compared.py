"""A probe made from a call and its reference, for operations whose answers nobody has worked out."""

from __future__ import annotations

import random
import sys
from array import array
from typing import Any, Callable, Iterator

import torch

from ..ops.case import Case, Op
from ..worker.protocol import Failure, Skip, describe_error
from .library import Probe, Tensors

#: Absolute and relative. A GPU adds in another order than the CPU, so these allow some hundreds of float32 rounding
#: errors, and about ten of a 16-bit type, whose sums are kept in float32. Integers must be equal.
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 8e-2}
MOST_VALUES = 5_000_000


def compared(
    call: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Callable[[], Any],
    tolerance: float | None = None,
    gpu_only: bool = False,
) -> Probe:
    """`call`, on each device, must give what `reference` gives on the CPU.

    `inputs` returns their arguments, with any tensors on the CPU. It may draw random numbers.
    """

    def arguments(seed: int) -> Tensors:
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reach for CUDA
        random.seed(seed)
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(seed)
        made = inputs()
        return {str(at): value for at, value in enumerate(made if isinstance(made, (tuple, list)) else [made])}

    def run(case: Case, given: Tensors) -> Tensors:
        try:
            with torch.enable_grad():
                return dict(_outputs(call(*map(_as_leaf, given.values()))))
        except (RuntimeError, AssertionError, ValueError) as error:
            on_cpu = all(value.device.type == "cpu" for value in given.values() if torch.is_tensor(value))
            if on_cpu and _wants_a_gpu(str(error).lower()):
                raise Skip("it has no CPU code") from None
            raise

    op = _Referenced(lambda seed: reference(*arguments(seed).values()), tolerance)
    return Probe(op, run, inputs=lambda case: arguments(case.scalars["seed"]), gpu_only=gpu_only)


def _as_leaf(value: Any) -> Any:
    """A copy on another device is no leaf, and backward() would give it no gradient."""
    return value.detach().requires_grad_() if torch.is_tensor(value) and value.requires_grad else value


def _wants_a_gpu(said: str) -> bool:
    return any(words in said for words in ("cuda tensor", "is_cuda", "'cpu' backend", "cpu not supported"))


class _Referenced(Op):
    def __init__(self, answer: Callable[[int], Any], tolerance: float | None) -> None:
        self._answer, self._tolerance = answer, tolerance

    def make_cases(self) -> list[Case]:
        return [self.variant(0)]

    def variant(self, seed: int) -> Case:
        try:
            outputs = dict(_outputs(self._answer(seed)))
        except Exception as error:
            raise Failure(f"its inputs or its reference raised {describe_error(error)}") from None
        if not 0 < sum(tensor.numel() for tensor in outputs.values()) <= MOST_VALUES:
            raise Failure(f"its reference must return between 1 and {MOST_VALUES:,} values")
        if any(torch.isnan(tensor.double()).any() for tensor in outputs.values()):
            raise Failure("its reference returned NaN, which no answer can equal")
        tolerance = self._tolerance
        if tolerance is None:
            tolerance = max(TOLERANCES.get(tensor.dtype, 0.0) for tensor in outputs.values())
        expected = {
            name: array("d" if tensor.is_floating_point() else "q", tensor.reshape(-1).tolist())
            for name, tensor in outputs.items()
        }
        return Case(f"seed {seed}", {}, {"seed": seed}, expected, absolute=tolerance, relative=tolerance)


def _outputs(result: Any, name: str = "result") -> Iterator[tuple[str, Any]]:
    """Each tensor in a result, and its shape."""
    if isinstance(result, (tuple, list, dict)):
        for key, value in result.items() if isinstance(result, dict) else enumerate(result):
            yield from _outputs(value, f"{name}[{key}]")
    elif result is not None:
        tensor = torch.as_tensor(result).detach()
        if tensor.layout != torch.strided:
            tensor = tensor.to_dense()
        yield name, torch.view_as_real(tensor) if tensor.is_complex() else tensor
        yield f"shape of {name}", torch.tensor(tensor.shape, dtype=torch.int64)
