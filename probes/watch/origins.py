"""Finds where a loss that is not finite began: in an input, a parameter, an operation or the loss itself."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any, Iterator

import torch

from ..contracts.labels import IGNORED
from ..contracts.problem import INTEGERS, Problem, first, is_dense
from . import autograd_graph, places
from .alarm import Fault
from .culprits import INPUT_ADVICE, Culprit, has_nan, is_finite, is_huge
from .steps import Computed, ModelCall, Step, describe

NOT_FINITE = "data-loss-not-finite"
_UNKNOWN = Culprit("where that began could not be found", "Run that step under torch.autograd.detect_anomaly().")


def without_replay(step: Step, value: float, severity: str) -> Fault:
    """Only reads, so the script can go on as it would have."""
    return _fault(step, value, severity, [_in_losses(step), _in_parameters(step), _in_inputs(step)])


def search(step: Step, loss: torch.Tensor) -> Fault:
    """Runs the step's modules again, so the script must not go on afterwards."""
    suspects = [
        _in_losses(step),
        _in_parameters(step, loss),
        _by_replay(step),
        autograd_graph.culprits(loss),
        _in_inputs(step),
    ]
    return _fault(step, loss.item(), "error", suspects)


def of_gradient(step: Step, gradient: torch.Tensor) -> Fault:
    """For one that the script gave to `backward`, for an output that is finite."""
    place = first("gradient", gradient, ~gradient.isfinite())
    message = f"the gradient that was given to backward at step {step.number:,} is not finite: {place}"
    advice = "Check the code that computes this gradient. The output that it is for has no NaN."
    return Fault([Problem(NOT_FINITE, message, advice=advice)], describe(places.users_place()), {"gradient": gradient})


def behind_exception(step: Step, models: list[Any], error: BaseException) -> Fault | None:
    """For a script that is dying of a NaN. `models` are all that it has called, also without gradients."""
    idle = [ModelCall(weakref.ref(model), model.__class__, (), {}, None, None) for model in models]
    everything = step._replace(calls=[*step.calls, *idle])
    culprit = _first([_in_parameters(everything), _by_replay(step), _in_inputs(step), _diverged(everything)])
    if culprit is None:
        return None
    problem = Problem(
        NOT_FINITE, f"the script failed on a NaN at step {step.number:,}: {culprit.message}", advice=culprit.advice
    )
    failed = [f"it failed {line}" for line in places.lines_of(places.stack_of(error))[:1]]
    return Fault([problem], [*culprit.evidence, *failed], culprit.value)


def _first(suspects: list[Iterator[Culprit]]) -> Culprit | None:
    for found in suspects:
        with contextlib.suppress(Exception):  # StopIteration, or a search that this model does not allow
            return next(found)
    return None


def _fault(step: Step, value: float, severity: str, suspects: list[Iterator[Culprit]]) -> Fault:
    culprit = _first(suspects) or _UNKNOWN
    if step.number is None:
        when, reached = "", describe(step.losses[0].place)
    else:
        when, reached = f" at step {step.number:,}", describe(places.users_place())
    problem = Problem(NOT_FINITE, f"the loss is {value}{when}: {culprit.message}", severity, culprit.advice)
    evidence = [*culprit.evidence, *(f"the loss is {line}" for line in reached if line not in culprit.evidence)]
    return Fault([problem], evidence, culprit.value)


def _in_losses(step: Step) -> Iterator[Culprit]:
    for loss in step.losses:
        target = loss.target
        if is_finite(loss.value) or not is_dense(target):
            continue
        evidence, kept = [*describe(loss.place), f"in torch.nn.functional.{loss.function}"], {"target": target}
        ignored = loss.ignore_index if type(loss.ignore_index) is int else IGNORED
        if not target.numel():
            advice = "The mask or the batch selects nothing. Skip such a batch, or correct the mask."
            yield Culprit("target is empty, and the mean of nothing is NaN", advice, evidence)
        elif loss.function == "ctc_loss" and bool(loss.value.isinf()):
            advice = "An input needs a frame for each label, and one between equal labels. Or pass zero_infinity=True."
            yield Culprit("ctc_loss found no way to align an input with its target", advice, evidence)
        elif target.dtype in INTEGERS and bool((target == ignored).all()):
            advice = "Skip a batch that has no label, or check what masks the labels and cuts the input short."
            yield Culprit(f"every label is the ignore_index, {ignored}, so the mean is 0/0", advice, evidence, kept)
        elif not is_finite(target):
            advice = "Select the targets that are known before the loss, as with target.isfinite()."
            yield Culprit(first("target", target, ~target.isfinite()), advice, evidence, kept)


def _in_parameters(step: Step, loss: torch.Tensor | None = None) -> Iterator[Culprit]:
    for call in step.calls:
        for path, parameter in call.parameters():
            if not has_nan(parameter):
                continue
            evidence = call.evidence()
            if step.number in (None, 1):
                yield Culprit(f"the parameter {path} has a NaN", "Check how it is initialised or loaded.", evidence)
                return
            advice = "Lower the learning rate, or clip the gradients."
            if loss is not None and (steep := autograd_graph.steep_operations(loss)):
                evidence.append(f"the gradient comes back through {steep}, where it can be infinite")
                advice = f"Keep the input of {steep} off the edge of its range, as in sqrt(x + 1e-8). {advice}"
            yield Culprit(
                f"the step before had a finite loss, but left a NaN in the parameter {path}", advice, evidence
            )


def _diverged(step: Step) -> Iterator[Culprit]:
    for call in step.calls:
        for path, parameter in call.parameters():
            if is_huge(parameter):
                message = f"the parameter {path} has grown to {parameter.abs().max().item():.3g}"
                yield Culprit(message, "Lower the learning rate, or clip the gradients.")


def _in_inputs(step: Step) -> Iterator[Culprit]:
    for call in step.calls:
        for name, value in call.inputs().items():
            if has_nan(value):
                yield Culprit(first(name, value, value.isnan()), INPUT_ADVICE, call.evidence(), {name: value})


def _by_replay(step: Step) -> Iterator[Culprit]:
    from . import replay  # needs torch 1.13

    for call in step.calls:
        args = [_plain(value) for value in call.args]
        kwargs = {name: _plain(value) for name, value in call.kwargs.items()}
        precision = torch.autocast(*call.autocast) if call.autocast else contextlib.nullcontext()
        with contextlib.suppress(Exception), precision:
            culprit = replay.run(call.module(), args, kwargs, call.inputs(), call.evidence())
            if culprit:
                yield culprit


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, Computed) else value
