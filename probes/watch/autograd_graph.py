"""Looks for the beginning of a NaN in what autograd has saved. This reaches the code between modules and the loss."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Iterator

import torch

from ..contracts.problem import first
from .culprits import INPUT_ADVICE, Culprit, has_nan, is_finite, is_floating, is_huge, of_operation

#: These save their input, and not their result.
_RECOMPUTED = ("log", "log2", "log10", "log1p", "acos", "asin", "acosh", "atanh", "logit", "var", "lgamma")
#: These can have an infinite gradient where their value is finite.
_STEEP = ("sqrt", "acos", "asin", "acosh", "atan2", "std", "pow", "log", "div", "exp")


def _nodes(loss: torch.Tensor) -> list[Any]:
    """Each after all that it was computed from."""
    ordered, seen = [], set()
    pending = [(loss.grad_fn, False)]
    while pending:
        node, is_expanded = pending.pop()
        if is_expanded:
            ordered.append(node)
        elif node is not None and node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending += [(earlier, False) for earlier, _ in reversed(node.next_functions)]
    return ordered


def _name(node: Any) -> str:
    """log_softmax, for LogSoftmaxBackward0."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(node).__name__.partition("Backward")[0]).lower()


def _saved(node: Any) -> dict[str, Any]:
    saved = {}
    for attribute in dir(node):
        if attribute.startswith("_saved_"):
            with contextlib.suppress(RuntimeError):  # it has been changed in place, or freed
                saved[attribute[len("_saved_") :]] = getattr(node, attribute)
    return saved


def _result(name: str, saved: dict[str, Any]) -> Any:
    """The node's result, or a tensor that is not finite where that was not. None if unknown."""
    if "result" in saved:
        return saved["result"]
    if name in _RECOMPUTED:
        return getattr(torch, name)(saved["self"])
    if name == "pow" and "exponent" in saved:
        return saved["self"] ** saved["exponent"]
    if name == "div" and isinstance(saved.get("other"), torch.Tensor):
        return (1 if saved.get("self") is None else saved["self"]) / saved["other"]
    if name == "mean" and 0 in saved.get("self_sym_sizes", saved.get("self_sizes", ())):
        return torch.empty(0).mean()
    return None


def culprits(loss: torch.Tensor) -> Iterator[Culprit]:
    overflow = None
    for node in _nodes(loss):
        name, saved = _name(node), _saved(node)
        inputs = {key: value for key, value in saved.items() if not key.startswith("result") and is_floating(value)}
        for key, value in inputs.items():
            if has_nan(value) and not value.requires_grad:
                place = first("operand" if key in ("self", "other") else key, value, value.isnan())
                yield Culprit(f"it came into {name} from data or a constant: {place}", INPUT_ADVICE)
            elif has_nan(value):
                advice = "Check the operations that lead to it, or run that step under torch.autograd.detect_anomaly()."
                yield Culprit(f"it began before {name}, the first operation that kept a NaN", advice)
        with torch.no_grad():
            result = _result(name, saved)
        # A masked logit stays -inf in log_softmax, and does no harm.
        if has_nan(result) or not (is_finite(result) or "softmax" in name):
            yield of_operation(name, result, inputs.values())
        if any(map(is_huge, inputs.values())):
            overflow = name, list(inputs.values())
    if overflow:  # the last to be given a huge value, in an operation that saves no result
        yield of_operation(overflow[0], loss.detach(), overflow[1])


def steep_operations(loss: torch.Tensor) -> str:
    """Those that lie between the loss and a parameter that has a NaN."""
    after_nan, names = set(), []
    for node in _nodes(loss):
        if has_nan(getattr(node, "variable", None)) or any(earlier in after_nan for earlier, _ in node.next_functions):
            after_nan.add(node)
            if _is_steep(node):
                names.append(_name(node))
    return " or ".join(sorted(set(names), key=_STEEP.index)[:3])


def _is_steep(node: Any) -> bool:
    name, saved = _name(node), _saved(node)
    if name == "pow":
        return isinstance(saved.get("exponent"), (int, float)) and saved["exponent"] < 1
    if name == "div":
        return bool(getattr(saved.get("other"), "ndim", 0))
    return name in _STEEP
