"""Contracts for class labels, embedding ids and other indices. The advice follows from the values that are there."""

from __future__ import annotations

import math
from typing import Any

from ..plurals import count
from .extremes import extremes, fit
from .problem import INTEGERS, Problem, Problems, first, in_range

IGNORED = -100  # the default ignore_index of torch's losses
_OUT_OF_RANGE = "data-label-out-of-range"
#: Data sets mark what has no label with a negative number, or with one of these.
_VOID_LABELS = (250, 254, 255, 65535)
#: With fewer labels than this for each class, 0 may be absent by chance.
_ENOUGH_FOR_EACH_CLASS = 4
_SHORTEST_SEQUENCE = 4
_LATEST_FIRST_POSITION = 2  # RoBERTa and BART count positions from 2


def labels(name: str, values: Any, classes: int | None, ignored: int | None = None) -> Problems:
    """With `ignored` unknown, a negative label is only suspect: many data sets mark unlabelled items with -1."""
    if values.dtype not in INTEGERS or not values.numel():
        return
    # On a GPU this would be a second read whenever a label is ignored.
    if not values.is_cuda and fit(values, 0, math.inf if classes is None else classes - 1):
        return
    values = values.long()
    counted = values != (IGNORED if ignored is None else ignored)
    low, high = extremes(values.masked_fill(~counted, 0))
    if classes is not None and high >= classes:
        place = first(name, values, counted & (values >= classes))
        message = f"{place}, but there are {count(classes, 'class')}, numbered from 0"
        yield Problem(_OUT_OF_RANGE, message, advice=_advice_for_labels(values[counted], classes))
    elif low < 0:
        place = first(name, values, counted & (values < 0))
        advice = f"If {low} marks what has no label, pass ignore_index={low} to the loss. If not, number labels from 0."
        if ignored is None:
            yield Problem(
                _OUT_OF_RANGE, f"{place}; a loss takes that only if it is masked out or ignored", "warning", advice
            )
        else:
            yield Problem(_OUT_OF_RANGE, f"{place}, and the loss ignores only {ignored}", advice=advice)


def _advice_for_labels(values: Any, classes: int) -> str:
    low, high = extremes(values)
    if high in _VOID_LABELS and high > classes and extremes(values.masked_fill(values == high, 0))[1] < classes:
        if classes == 2 and not (values == 1).any():
            return f"If {high} is the void label, pass ignore_index={high}. If it is the foreground, map it to 1."
        return f"{high} looks like a void label. Pass ignore_index={high} to the loss."
    seen, outputs = span("labels", low, high), f"the last layer {high + 1:,} outputs"
    if low < 1 or high > classes:
        return f"{seen} Give {outputs}, or renumber the labels."
    if values.numel() >= _ENOUGH_FOR_EACH_CLASS * classes:
        return f"Subtract 1 from the labels: they run from {low} to {high}, and so seem to count from 1."
    return f"{seen} Subtract 1 if none in the data set is 0. Otherwise give {outputs}."


def span(noun: str, low: int, high: int) -> str:
    return f"The only value here is {low}." if low == high else f"The {noun} here run from {low} to {high}."


def counts_positions(ids: Any, size: int) -> bool:
    """Whether a row counts up by one from its start until it leaves the range, as the positions of a sequence do."""
    if not ids.dim() or ids.shape[-1] < _SHORTEST_SEQUENCE:
        return False
    rows = ids.reshape(-1, ids.shape[-1])
    row = rows[int((rows >= size).any(dim=1).int().argmax())]
    row = row[: int((row >= size).int().argmax()) + 1]
    is_long = len(row) >= _SHORTEST_SEQUENCE
    return bool(is_long and row[0] <= _LATEST_FIRST_POSITION and (row[1:] - row[:-1] == 1).all())


def advice_to_truncate(ids: Any, size: int) -> str:
    longest = size - int(ids.reshape(-1)[0])
    return f"These count up, as positions do, so the input seems too long for the model. Truncate it to {longest:,}."


def embedding_ids(name: str, ids: Any, rows: int) -> Problems:
    if ids.dtype in INTEGERS and fit(ids, 0, rows - 1):
        return
    for problem in in_range("data-embedding-out-of-range", name, ids, rows, f"the embedding has {count(rows, 'row')}"):
        yield problem._replace(advice=_advice_for_ids(ids, rows)) if ids.dtype in INTEGERS else problem


def _advice_for_ids(ids: Any, rows: int) -> str:
    low, high = extremes(ids)
    if low < 0:
        return f"If {low} is padding or a masked label, replace it with a real id before the embedding."
    if counts_positions(ids, rows):
        return advice_to_truncate(ids, rows)
    advice = f"Give the embedding at least {high + 1:,} rows: after adding tokens, resize it to the tokenizer's length."
    if low >= 1 and high == rows:
        return f"{advice} If the ids count from 1, subtract 1 instead."
    return advice
