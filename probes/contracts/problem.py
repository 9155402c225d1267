"""A broken contract. Its id is a finding's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, Iterator, NamedTuple, Sequence

import torch

if TYPE_CHECKING:
    from typing import TypeGuard


class Problem(NamedTuple):
    id: str
    message: str  # names the place and the value
    severity: str = "error"
    advice: str = ""  # where the values say more than the usual fix for this id


Problems = Iterator[Problem]
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
_aminmax = getattr(torch, "aminmax", lambda values: (values.min(), values.max()))  # from torch 1.10


def is_dense(value: Any) -> TypeGuard[torch.Tensor]:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def bounds(values: Any) -> tuple[Any, Any]:
    """The least and the greatest value, in one pass and with no copy. NaN if there is one."""
    if values.numel() == 1:
        only = values.item()
        return only, only
    low, high = _aminmax(values)
    return low.item(), high.item()


def first(name: str, values: Any, wrong: Any, before: Sequence[int] = ()) -> str:
    """'edge_index[1, 7] is 11', for the first place where the mask `wrong` is set. `before` leads the indices."""
    flat = int(wrong.reshape(-1).to(torch.uint8).argmax())
    place: list[int] = []
    for size in reversed(wrong.shape):
        flat, position = divmod(flat, size)
        place.insert(0, position)
    value = values[tuple(place)].item()
    shown = f"{value:g}" if isinstance(value, float) else value
    return f"{name}{[*before, *place] or ''} is {shown}"


def type_name(values: Any) -> str:
    return str(values.dtype).replace("torch.", "")


def in_range(kind: str, name: str, values: Any, limit: int | None, reason: str) -> Problems:
    """Integers from 0 and below `limit`, which `reason` explains."""
    if values.dtype not in INTEGERS:
        yield Problem("data-index-type", f"{name} is {type_name(values)}, but indices must be integers")
    elif values.numel():
        low, high = bounds(values)
        if low < 0:
            yield Problem(kind, f"{first(name, values, values < 0)}, but it cannot be negative")
        elif limit is not None and high >= limit:
            yield Problem(kind, f"{first(name, values, values >= limit)}, but {reason}")


def within(place: str, problems: Problems) -> Problems:
    if not place:
        return problems
    return (problem._replace(message=f"{place}: {problem.message}") for problem in problems)


def as_warnings(problems: Iterable[Problem]) -> Problems:
    return (problem._replace(severity="warning") for problem in problems)
