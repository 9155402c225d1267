"""What is kept of a training step until `backward`, in case its loss is not finite."""

from __future__ import annotations

from typing import Any, Callable, Iterator, NamedTuple, Optional, Tuple

import torch

from ..contracts.interface import Arguments
from ..contracts.problem import is_dense
from . import items, modules, places
from .culprits import has_nan

_HAS_AUTOCAST_BY_DEVICE = hasattr(torch, "get_autocast_dtype")  # from torch 2.4
#: A file and a line of the user's, if there is one on the stack.
Line = Optional[Tuple[str, int]]


class Computed(NamedTuple):
    """An argument that earlier operations made. A NaN in it began before them."""

    value: Optional[torch.Tensor]


class Loss(NamedTuple):
    """A call of one of torch's loss functions."""

    function: str
    value: torch.Tensor
    target: Any
    ignore_index: Any
    place: Line


class ModelCall(NamedTuple):
    """A call of a module that is inside no other."""

    module: Callable[[], Any]  # gives None once the script has dropped it
    module_class: type
    args: Tuple[Any, ...]
    kwargs: Arguments
    place: Line
    autocast: Optional[Tuple[str, Any]]

    def inputs(self) -> dict[str, torch.Tensor]:
        """Its tensors that have no history, by name."""
        names = modules.describe_class(self.module_class).parameters
        given = {names[n] if n < len(names) else f"argument_{n}": value for n, value in enumerate(self.args)}
        given = {name: value for name, value in {**given, **self.kwargs}.items() if not isinstance(value, Computed)}
        return {name: value for name, value in items.members(given) if is_dense(value) and value.grad_fn is None}

    def evidence(self) -> list[str]:
        module = self.module()
        inside = [f"in {self.module_class.__name__}"] if module is None else places.module_line([module])
        return [*describe(self.place), *inside]

    def parameters(self) -> Iterator[tuple[str, torch.Tensor]]:
        module = self.module()
        if module is not None:
            yield from module.named_parameters(self.module_class.__name__)


class Step(NamedTuple):
    calls: list[ModelCall]
    losses: list[Loss]
    number: Optional[int]  # None if the loss never reached `backward`

    def has_float16_parameters(self) -> bool:
        """Whoever trains those scales the loss, with or without torch's GradScaler."""
        return any(each.dtype == torch.float16 for call in self.calls for _, each in call.parameters())

    def has_float16_autocast(self) -> bool:
        return any(call.autocast and call.autocast[1] == torch.float16 for call in self.calls)

    def has_nan_input(self) -> bool:
        return any(has_nan(value) for call in self.calls for value in call.inputs().values())


def autocast_state() -> tuple[str, Any] | None:
    if not _HAS_AUTOCAST_BY_DEVICE:
        return ("cuda", torch.get_autocast_gpu_dtype()) if torch.is_autocast_enabled() else None
    for device in ("cuda", "cpu"):
        if torch.is_autocast_enabled(device):
            return device, torch.get_autocast_dtype(device)
    return None


def describe(place: Line) -> list[str]:
    return [places.line(*place)] if place else []
