"""Where a NaN or an infinity began, in words."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence

import torch

from ..contracts.problem import is_dense

INPUT_ADVICE = "Drop or fill such values when loading. A column with no spread becomes NaN when it is standardised."
#: Finite values past this have most likely been growing from step to step.
_HUGE = 1e8
_ADVICE_BY_WORD = (
    ("softmax", "A row is masked in full. Leave one place open in each row, or mask with a large finite number."),
    ("attention", "A row is masked in full. Leave one place open in each row, or mask with a large finite number."),
    ("log", "Keep its input above 0, as with clamp(min=1e-8), or use log_softmax or logsigmoid."),
    ("sqrt", "Keep its input above 0, as with clamp(min=1e-8)."),
    ("pow", "Keep its base above 0, as with clamp(min=1e-8)."),
    ("div", "Keep the divisor away from 0, as with clamp(min=1e-8)."),
    ("exp", "Subtract the greatest value first, or clamp its input."),
    ("acos", "Clamp its input to just inside -1 and 1."),
    ("asin", "Clamp its input to just inside -1 and 1."),
    ("mean", "Its input is empty. Skip such a batch, or correct the mask."),
    ("std", "It needs at least two values."),
    ("var", "It needs at least two values."),
)


class Culprit(NamedTuple):
    message: str
    advice: str
    evidence: Sequence[str] = ()
    value: Any = None  # to be saved


def is_floating(value: Any) -> bool:
    return bool(is_dense(value) and value.is_floating_point())


def has_nan(value: Any) -> bool:
    return is_floating(value) and bool(value.isnan().any())


def is_finite(value: Any) -> bool:
    return not is_floating(value) or bool(value.isfinite().all())


def is_huge(value: Any) -> bool:
    return is_floating(value) and bool((value.isfinite() & (value.abs() > _HUGE)).any())


def of_operation(name: str, result: torch.Tensor, inputs: Iterable[Any], evidence: Sequence[str] = ()) -> Culprit:
    """For an operation whose result is not finite, though no input has a NaN."""
    tensors = [value for value in inputs if is_floating(value)]
    ranges = [
        f"from {each.min().item():.4g} to {each.max().item():.4g}" if each.numel() else "empty" for each in tensors
    ]
    message = f"it began in {name}, which gave {'NaN' if has_nan(result) else 'an infinity'}"
    if ranges:
        evidence = [*evidence, f"the input of {name}: {'; '.join(ranges[:3])}"]
    if any(map(is_huge, tensors)) and "softmax" not in name:
        return Culprit(
            message, "The values have grown too large. Lower the learning rate, or scale the input.", evidence
        )
    if result.dtype == torch.float16 and not has_nan(result):
        return Culprit(message, "float16 ends at 65,504. Use bfloat16, or do this part in float32.", evidence)
    advice = next((text for word, text in _ADVICE_BY_WORD if word in name), "Keep its input inside its domain.")
    return Culprit(message, advice, evidence)
