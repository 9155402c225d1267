"""What happens as a module is entered and left: find the inputs that have contracts, and apply them."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, NamedTuple, Optional

import torch

from ..contracts import points, registry
from ..contracts.interface import Arguments, Check, ModuleCall
from ..contracts.problem import Problems, as_warnings, is_dense
from . import alarm, containers, journal, places
from .parameters import GENERAL_PARAMETERS
from .seen import needs_check

_WATCH = registry.watch()
_CHECK_BY_NAME = {name: each.check for each in (*GENERAL_PARAMETERS, *_WATCH.parameters) for name in each.names}
#: The parameters that a library's layers are checked for.
LAYER_PARAMETERS = frozenset(name for layers in _WATCH.layers for name in layers.parameters)

_NOT_CONTAINERS = (torch.Tensor, str, int, float, type(None))
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_SPARSE_CONTEXT = "sparse tensor"


class ModuleClass(NamedTuple):
    """What is the same for every call of one class of module."""

    parameters: tuple[str, ...]  # of `forward`
    has_watched_parameter: bool
    is_sparse_layer: bool


class SparseInput(NamedTuple):
    """A sparse tensor as it entered. Some layers change their input in place."""

    sites: torch.Tensor
    kept: Arguments


class Entered(NamedTuple):
    sparse: Optional[SparseInput] = None
    suspected: Optional[alarm.Fault] = None
    #: The fault is no guess. It waits only so that the script can catch the exception that torch may raise for it.
    is_certain: bool = False


@functools.lru_cache(maxsize=4096)
def describe_class(module_class: Any) -> ModuleClass:
    try:
        signature = list(inspect.signature(module_class.forward).parameters.values())[1:]
    except (TypeError, ValueError, AttributeError):
        signature = []
    names = tuple(parameter.name for parameter in signature if parameter.kind not in _VARIADIC)
    return ModuleClass(
        names,
        has_watched_parameter=any(name in LAYER_PARAMETERS or name in _CHECK_BY_NAME for name in names),
        is_sparse_layer=any(map(_is_sparse_layer, module_class.__mro__)),
    )


def _is_sparse_layer(module_class: type) -> bool:
    package, name = module_class.__module__.partition(".")[0], module_class.__name__
    return package in _WATCH.sparse_packages and ("Conv" in name or "Pool" in name)


def enter(module: Any, args: tuple[Any, ...], kwargs: Arguments, compiled: bool) -> Entered | None:
    """Returns what `leave` has to know, if anything."""
    if containers.invalid_batch:
        batch = containers.invalid_batch.pop()
        _report(containers.check_again(batch), module, lambda: batch)

    arguments = dict(zip(describe_class(module.__class__).parameters, args), **kwargs)
    call = ModuleCall(module, args, arguments, compiled)
    checks = [check for layers in _WATCH.layers for check in layers.checks(call)]
    for name, value in arguments.items():
        if name in _CHECK_BY_NAME and is_dense(value):
            checks.append(_CHECK_BY_NAME[name](call, name))
    entered = Entered()
    for check in checks:
        entered = _apply(check, module) or entered

    for value in (*args, *kwargs.values()):
        if not isinstance(value, _NOT_CONTAINERS) and (sparse := _enter_container(module, value)):
            entered = entered._replace(sparse=sparse)
    return entered if entered.sparse or entered.suspected else None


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


def leave(module: Any, entered: Entered, result: Any) -> None:
    if entered.suspected and entered.is_certain:
        alarm.report(entered.suspected)
    elif entered.suspected:
        alarm.report(entered.suspected._replace(problems=list(as_warnings(entered.suspected.problems))))
    sparse = registry.read_sparse_tensor(result)
    before = entered.sparse
    if before is None or sparse is None or sparse.sites is before.sites:
        return
    if describe_class(module.__class__).is_sparse_layer:
        needs_check(sparse.sites, _SPARSE_CONTEXT)  # counts it as checked: the next layer can trust this one's output
    _report(points.vanished(before.sites, sparse.sites), module, lambda: before.kept)


def _apply(check: Check, module: Any) -> Entered | None:
    """Returns the fault as suspected, where an error must wait for the module to run."""
    fault = _find(check.problems, module, check.keep) if needs_check(check.tensor, check.context) else None
    if fault is None:
        return None
    if alarm.errors(fault.problems):
        if check.is_guess:
            return Entered(suspected=fault)
        if check.raises_on_cpu and not check.tensor.is_cuda and places.is_inside_try():
            return Entered(suspected=fault, is_certain=True)
    alarm.report(fault)
    return None


def _find(problems: Problems, module: Any, keep: Callable[[], Any]) -> alarm.Fault | None:
    journal.count_check()
    found = list(problems)
    return alarm.Fault(found, places.here(module=module), keep()) if alarm.has_new(found) else None


def _report(problems: Problems, module: Any, keep: Callable[[], Any]) -> None:
    if fault := _find(problems, module, keep):
        alarm.report(fault)
