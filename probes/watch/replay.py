"""Runs a module again, and follows each NaN and infinity from where it begins to the module's output.

One that never gets there, such as a mask of -inf or a missing value that the model fills, is so left out.
"""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Sequence

import torch

from ..contracts.interface import Arguments
from ..contracts.problem import first
from . import items, places
from .culprits import INPUT_ADVICE, Culprit, has_nan, is_finite, of_operation


def _not_finite(value: Any) -> list[torch.Tensor]:
    return [member for _, member in items.members(value) if not is_finite(member)]


def _first_not_finite(name: str, value: torch.Tensor) -> str:
    return first(name, value, value.isnan() if has_nan(value) else value.isinf())


class _Follower(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self._model = model
        self.last_with_nan: torch.Tensor | None = None
        #: By the id of a tensor, which is kept so that its id stays its own.
        self._origins: dict[int, tuple[torch.Tensor, Culprit | None]] = {}

    def mark(self, tensor: torch.Tensor, origin: Culprit | None) -> None:
        self._origins[id(tensor)] = tensor, origin
        if has_nan(tensor):
            self.last_with_nan = tensor

    def origin_of(self, tensors: Sequence[torch.Tensor]) -> Culprit | None:
        """That of the first with a NaN, or else of the first."""
        return self._origins.get(id(next(filter(has_nan, tensors), tensors[0])), (None, None))[1]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "").strip("_")
        if (getattr(function, "__module__", None) or "").startswith("torch.distributed"):
            raise RuntimeError("the other ranks would never answer")
        inputs = [member for _, member in items.members([args, kwargs])]
        tainted = [value for value in inputs if not is_finite(value)]
        for value in tainted:
            if id(value) not in self._origins:  # a global, or what an extension returned
                place = _first_not_finite("tensor", value)
                self.mark(value, Culprit(f"it comes from outside the arguments: {place}", INPUT_ADVICE, self._here()))
        had_nan = any(map(has_nan, tainted))
        inherited = self.origin_of(tainted) if tainted else None
        before = [args[0].clone(), *args[1:]] if _is_in_place(function, args) else inputs

        result = function(*args, **(kwargs or {}))
        outputs = [args[0], args[0]._base] if _is_in_place(function, args) else result
        for output in _not_finite(outputs):
            is_new = has_nan(output) and not had_nan
            if "empty" in name:  # whatever was in that memory
                self.mark(output, None)
            elif tainted and not is_new:
                self.mark(output, inherited)
            elif inherited and not _makes_nan_of_a_mask(name):
                self.mark(output, inherited._replace(evidence=[*inherited.evidence, f"{name} then made NaN of it"]))
            else:
                self.mark(output, of_operation(name, output, before, self._here()))
        return result

    def _here(self) -> list[str]:
        stack = places.current_stack()
        return [*places.lines_of(stack), *places.module_line([self._model, *places.modules_of(stack)])]


def _is_in_place(function: Any, args: Any) -> bool:
    name = getattr(function, "__name__", "")
    in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
    return in_place and bool(args) and isinstance(args[0], torch.Tensor)


def _makes_nan_of_a_mask(name: str) -> bool:
    """-inf is a proper input of these, so the fault is that a whole row has it."""
    return "softmax" in name or "attention" in name


@contextlib.contextmanager
def _keeping_buffers(model: Any) -> Iterator[None]:
    """A notebook goes on with the model, and a script may save it as it ends. Its statistics must not move twice."""
    kept = [(buffer, buffer.clone()) for buffer in model.buffers()]
    try:
        yield
    finally:
        for buffer, values in kept:
            # Through `data`, so that the graph of the loss can still be read.
            with contextlib.suppress(RuntimeError):  # it was resized, or is an expanded view
                buffer.data.copy_(values)


def run(
    model: Any, args: Sequence[Any], kwargs: Arguments, inputs: dict[str, torch.Tensor], evidence: Sequence[str]
) -> Culprit | None:
    """None if the output is finite, or if its NaN came from an argument that is not among `inputs`."""
    if isinstance(model, (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)):
        model = model.module
    model = getattr(model, "_orig_mod", model)
    follower = _Follower(model)
    for value in _not_finite([args, kwargs]):
        follower.mark(value, None)
    for name, value in inputs.items():
        if not is_finite(value):
            follower.mark(value, Culprit(_first_not_finite(name, value), INPUT_ADVICE, evidence, {name: value}))
    for name, value in (*model.named_parameters(), *model.named_buffers()):
        if not is_finite(value):
            place = _first_not_finite(f"{type(model).__name__}.{name}", value)
            follower.mark(value, Culprit(place, "Check how it is made, or lower the learning rate.", evidence))
    try:
        with torch.no_grad(), _keeping_buffers(model), follower:
            output = model(*args, **kwargs)
    except Exception:  # it refuses the NaN itself, as a distribution does
        output = follower.last_with_nan
    tainted = _not_finite(output)
    return follower.origin_of(tainted) if tainted else None
