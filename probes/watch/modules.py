"""What happens as a module is entered and left: find the inputs that have contracts, and apply them."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, NamedTuple

import torch

from ..contracts import points, registry
from ..contracts.interface import Arguments, Check, ModuleCall
from ..contracts.problem import Problems, is_dense
from . import alarm, containers
from .parameters import GENERAL_PARAMETERS
from .seen import needs_check

_WATCH = registry.watch()
_CHECK_BY_NAME = {name: each.check for each in (*GENERAL_PARAMETERS, *_WATCH.parameters) for name in each.names}
#: The parameters that a library's layers are checked for.
LAYER_PARAMETERS = frozenset(name for layers in _WATCH.layers for name in layers.parameters)

_NOT_CONTAINERS = (torch.Tensor, str, int, float, type(None))
_SPARSE_CONTEXT = "sparse tensor"
_LONGEST_DESCRIPTION = 120


class ModuleClass(NamedTuple):
    """What is the same for every call of one class of module."""

    parameters: tuple[str, ...]  # of `forward`
    has_watched_parameter: bool
    is_sparse_layer: bool


class SparseInput(NamedTuple):
    """A sparse tensor as it entered. Some layers change their input in place."""

    sites: torch.Tensor
    kept: Arguments


@functools.lru_cache(maxsize=4096)
def describe_class(module_class: Any) -> ModuleClass:
    try:
        signature = list(inspect.signature(module_class.forward).parameters.values())[1:]
    except (TypeError, ValueError, AttributeError):
        signature = []
    names = tuple(parameter.name for parameter in signature if parameter.kind != parameter.VAR_POSITIONAL)
    return ModuleClass(
        names,
        has_watched_parameter=any(name in LAYER_PARAMETERS or name in _CHECK_BY_NAME for name in names),
        is_sparse_layer=any(test(base) for test in _WATCH.sparse_layers for base in module_class.__mro__),
    )


def enter(module: Any, args: tuple[Any, ...], kwargs: Arguments, compiled: bool) -> SparseInput | None:
    """Returns the sparse tensor that enters, if one does, for `leave`."""
    if containers.invalid_batch:
        batch = containers.invalid_batch.pop()
        _report(containers.check_again(batch), module, lambda: batch)

    arguments = dict(zip(describe_class(module.__class__).parameters, args), **kwargs)
    call = ModuleCall(module, args, arguments, compiled)
    for layers in _WATCH.layers:
        for check in layers.checks(call):
            _apply(check, module)
    for name, value in arguments.items():
        if name in _CHECK_BY_NAME and is_dense(value):
            _apply(_CHECK_BY_NAME[name](call, name), module)

    entered = None
    for value in (*args, *kwargs.values()):
        if not isinstance(value, _NOT_CONTAINERS):
            entered = _enter_container(module, value) or entered
    return entered


def _enter_container(module: Any, value: Any) -> SparseInput | None:
    if isinstance(value, dict):
        for checks in _WATCH.dictionaries:
            for check in checks(module, value):
                _apply(check, module)
        return None
    sparse = registry.read_sparse_tensor(value)
    if sparse is not None:
        kept = sparse.layout.keep(sparse.attributes)
        if describe_class(module.__class__).is_sparse_layer and needs_check(sparse.sites, _SPARSE_CONTEXT):
            _report(sparse.layout.contract(sparse.attributes), module, lambda: kept)
        return SparseInput(sparse.sites, kept)
    graph = registry.read_container(value, registry.layouts().graphs)
    if graph is not None and containers.has_unchecked(graph, ("edge_index", "pos")):
        _report(containers.check_entering(graph), module, lambda: value)
    return None


def leave(module: Any, entered: SparseInput, result: Any) -> None:
    sparse = registry.read_sparse_tensor(result)
    if sparse is None or sparse.sites is entered.sites:
        return
    if describe_class(module.__class__).is_sparse_layer:
        needs_check(sparse.sites, _SPARSE_CONTEXT)  # counts it as checked: the next layer can trust this one's output
    _report(points.vanished(entered.sites, sparse.sites), module, lambda: entered.kept)


def _apply(check: Check, module: Any) -> None:
    if needs_check(check.tensor, check.context):
        _report(check.problems, module, check.keep)


def _report(problems: Problems, module: Any, keep: Callable[[], Any]) -> None:
    alarm.checked += 1
    found = list(problems)
    if found:
        alarm.raise_for(found, _describe(module), keep())


def _describe(module: Any) -> str:
    text = repr(module)
    return text if "\n" not in text and len(text) <= _LONGEST_DESCRIPTION else type(module).__name__
