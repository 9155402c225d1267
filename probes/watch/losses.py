"""Looks at each loss that reaches `backward`, and keeps what it takes to find where a NaN began.

A healthy step costs one read of the loss. The search is in origins.py, and runs only once a loss is not finite.
"""

from __future__ import annotations

import functools
import itertools
import math
import os
import re
import weakref
from typing import Any, Sequence

import torch

from ..contracts.interface import Arguments
from ..contracts.problem import is_dense
from ..worker.import_hook import after_import
from . import alarm, endings, functions, journal, operators, origins, places
from .culprits import is_floating
from .guard import guarded, quietly
from .steps import Computed, Loss, ModelCall, Step, autocast_state
from .tracing import is_in_backward, readable

_MOST_KEPT = 16
#: A scaler halves its scale at each overflow, so this many in a row are not its doing.
_MOST_OVERFLOWS = 30
_OTHER_LOSSES = ("cross_entropy", "binary_cross_entropy", "binary_cross_entropy_with_logits", "kl_div")
_IGNORE_INDEX_POSITION = 4
_ABOUT_NAN = re.compile(r"\bnans?\b|non-?finite|not finite", re.IGNORECASE)

#: Since the last `backward`: the latest call of each outermost module, and the latest loss of each line.
_calls: dict[int, ModelCall] = {}
_losses: dict[Any, Loss] = {}
_models: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
#: From a GradScaler's `scale` until its `update`. Several losses may reach `backward` in between.
_is_scaled = False
_overflows = 0


def watch() -> None:
    functional = torch.nn.functional
    for name in [name for name in vars(functional) if name.endswith("_loss") or name in _OTHER_LOSSES]:
        functions.replace(functional, name, functools.partial(_compute_loss, name))
    functions.replace(torch.autograd, "backward", _backward)
    for module in ("torch.amp.grad_scaler", "torch.cuda.amp.grad_scaler"):
        after_import(module, _watch_scalers)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
    endings.at_death.append(functools.partial(quietly, _explain_death))
    endings.at_clean_end.append(functools.partial(quietly, _report_unused_loss))


def reset() -> None:
    global _is_scaled, _overflows
    _is_scaled, _overflows = False, 0
    _models.clear()
    _forget_step()


def _forget_step() -> None:
    _calls.clear()
    _losses.clear()


def _detached(value: Any) -> Any:
    """So that keeping it does not keep a graph."""
    if isinstance(value, torch.Tensor) and value.grad_fn is not None:
        return Computed(value.detach() if readable(value) else None)
    return value


def note_call(module: Any, args: tuple[Any, ...], kwargs: Arguments) -> None:
    key = id(module)
    if key not in _models:
        _models[key] = module
    if torch.is_grad_enabled() and not is_in_backward() and (key in _calls or len(_calls) < _MOST_KEPT):
        _calls[key] = ModelCall(
            weakref.ref(module),
            module.__class__,
            tuple(map(_detached, args)),
            {name: _detached(value) for name, value in kwargs.items()},
            places.users_place(),
            autocast_state(),
        )


def _compute_loss(name: str, original: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    result = original(*args, **kwargs)
    guarded(_note_loss, name, args, kwargs, result)
    return result


def _note_loss(name: str, args: tuple[Any, ...], kwargs: Arguments, result: Any) -> None:
    if not is_dense(result) or result.dim() or not readable(result):
        return
    place = places.users_place()
    if (name, place) in _losses or len(_losses) < _MOST_KEPT:
        target = args[1] if len(args) > 1 else kwargs.get("target", kwargs.get("targets"))
        ignored = args[_IGNORE_INDEX_POSITION] if len(args) > _IGNORE_INDEX_POSITION else kwargs.get("ignore_index")
        _losses[name, place] = Loss(name, result.detach(), _detached(target), ignored, place)


def _watch_scalers(module: Any) -> None:
    functions.replace(module, "GradScaler.scale", _scale)
    functions.replace(module, "GradScaler.update", _update_scale)


def _update_scale(original: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    global _is_scaled
    _is_scaled = False
    return original(*args, **kwargs)


def _scale(original: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    global _is_scaled
    _is_scaled = _is_scaled or args[0].is_enabled()
    return original(*args, **kwargs)


def _backward(original: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    if not is_in_backward():  # checkpointing calls it again from inside
        outputs = args[0] if args else kwargs.get("tensors")
        gradients = args[1] if len(args) > 1 else kwargs.get("grad_tensors")
        try:
            guarded(_check_step, outputs, gradients)
        finally:
            _forget_step()
    return original(*args, **kwargs)


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (tuple, list)) else [value]


def _check_step(outputs: Any, gradients: Any) -> None:
    journal.steps += 1
    operators.bypass_in_a_long_run()
    for output, gradient in itertools.zip_longest(_listed(outputs), _listed(gradients)):
        if not is_dense(output) or not readable(output):
            continue
        if output.numel() == 1:
            _check_loss(output)
        if is_floating(gradient) and readable(gradient):
            _check_gradient(output, gradient)


def _this_step() -> Step:
    return Step(list(_calls.values()), list(_losses.values()), journal.steps)


def _check_loss(loss: torch.Tensor) -> None:
    global _overflows
    journal.count_check()
    value = loss.item()
    if math.isfinite(value):
        _overflows = 0
        return
    _overflows += 1
    step = _this_step()
    if origins.NOT_FINITE in journal.ignored:
        alarm.report(origins.without_replay(step, value, "error"))
    elif _overflows >= _MOST_OVERFLOWS or not (_is_scaled or step.has_float16_parameters()):
        alarm.report(origins.search(step, loss))
    elif step.has_nan_input():  # the scaler skips the step, and so hides that it learns nothing from this batch
        alarm.report(origins.without_replay(step, value, "warning"))


def _check_gradient(output: torch.Tensor, gradient: torch.Tensor) -> None:
    """For `output.backward(gradient)`. A NaN in the output is left out where its gradient is 0, as under a mask."""
    journal.count_check()
    spoiled = output.detach().isnan() & (gradient != 0)
    if not (spoiled | ~gradient.isfinite()).any():
        return
    step = _this_step()
    # In a pipeline, only the last stage has the scaler, and the others just receive its overflows.
    if _is_scaled or gradient.dtype == torch.float16 or step.has_float16_parameters() or step.has_float16_autocast():
        return
    if spoiled.any():
        _check_loss(output[spoiled].sum())
    else:
        alarm.report(origins.of_gradient(step, gradient))


def _explain_death(error: BaseException) -> None:
    """A distribution, a metric or a sampler may refuse a NaN before any loss has it."""
    if not alarm.stopped and _ABOUT_NAN.search(f"{error} {alarm.explanation_of(error)}"):
        step = Step(list(_calls.values()), [], journal.steps + 1)
        alarm.explain_exception(error, lambda: origins.behind_exception(step, list(_models.values()), error))


def _report_unused_loss() -> None:
    """A script that only evaluates never calls `backward`."""
    if alarm.stopped or _overflows:
        return
    for loss in _losses.values():
        value = loss.value.item()
        if not math.isfinite(value):
            fault = origins.without_replay(Step(list(_calls.values()), [loss], None), value, "warning")
            alarm.report(fault)
