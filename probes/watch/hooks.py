"""Wraps module calls, data loaders and what the libraries ask for, so that each input is checked before it is used."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch

from ..contracts import registry
from ..contracts.interface import Arguments, Batching
from ..worker.import_hook import after_import
from . import alarm, containers, functions, items, journal, launches, losses, modules, operators, refusals, seen
from .guard import explain, guarded
from .modules import LAYER_PARAMETERS
from .tracing import is_compiling, never_compiled

_SIMPLE_TYPES = {torch.Tensor, int, float, bool, str, type(None)}
#: Classes of module that have no contract for an argument of a simple type. Most calls are of these.
_unwatched_classes: set[type] = set()


def install() -> None:
    _wrap_everything()
    operators.install()


def remove() -> None:
    """The wrappers stay, since the script may hold them. They do nothing while no run is in progress."""
    operators.remove()
    alarm.reset()
    losses.reset()
    seen.forget()
    items.recent.clear()
    containers.invalid_batch.clear()


@functools.lru_cache(maxsize=None)
def _wrap_everything() -> None:
    _watch_modules()
    _watch_loaders()
    for batching in registry.watch().batchings:
        after_import(batching.module, functools.partial(_watch_batching, batching))
    for call in registry.watch().calls:
        after_import(call.module, functools.partial(functions.watch, call))
    losses.watch()
    launches.watch()


def _enter(module: Any, args: tuple[Any, ...], kwargs: Arguments) -> modules.Entered | None:
    compiled = module._modules.get("_orig_mod")  # raises for a scripted module, which so counts as skipped
    if compiled is None and not modules.describe_class(module.__class__).has_watched_parameter:
        _unwatched_classes.add(type(module))
    return modules.enter(module if compiled is None else compiled, args, kwargs, compiled is not None)


def _watch_modules() -> None:
    # torch's own pre-hooks never see keyword arguments.
    original = torch.nn.Module.__call__
    thread = alarm.thread

    @functools.wraps(original)
    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling() or not journal.folder or thread.is_checked:
            return original(self, *args, **kwargs)
        if alarm.stopped:
            alarm.stop()
        was_in_module = thread.is_in_module
        unwatched = type(self) in _unwatched_classes and _SIMPLE_TYPES.issuperset(map(type, args))
        if unwatched and kwargs:
            unwatched = LAYER_PARAMETERS.isdisjoint(kwargs) and _SIMPLE_TYPES.issuperset(map(type, kwargs.values()))
        if unwatched and was_in_module:
            return original(self, *args, **kwargs)

        if not was_in_module:
            guarded(losses.note_call, self, args, kwargs)
        entered = None if unwatched else guarded(_enter, self, args, kwargs)
        outer_suspected = thread.suspected
        thread.is_in_module = True
        if entered and entered.suspected:
            thread.suspected = entered.suspected
        try:
            result = original(self, *args, **kwargs)
        except Exception as error:
            if entered and entered.suspected and (entered.is_certain or guarded(refusals.is_about_an_index, error)):
                explain(error, lambda: entered.suspected)
            raise
        finally:
            thread.is_in_module, thread.suspected = was_in_module, outer_suspected
        if entered:
            guarded(modules.leave, self, entered, result)
        return result

    torch.nn.Module.__call__ = __call__
    never_compiled(__call__, guarded)


def _watch_loaders() -> None:
    iterator = torch.utils.data.dataloader._BaseDataLoaderIter
    original = iterator.__next__
    items.record_indices(iterator)

    @functools.wraps(original)
    def __next__(self: Any) -> Any:
        try:
            batch = original(self)
        finally:
            indices = items.take_indices(self)
        if not is_compiling() and journal.folder:
            guarded(items.note, self, batch, indices)
            guarded(containers.note_batches, batch)
        return batch

    iterator.__next__ = __next__
    never_compiled(__next__, items.take_indices)


def _watch_batching(batching: Batching, module: ModuleType) -> None:
    owner = getattr(module, batching.owner)
    original = getattr(owner, batching.method).__func__
    setattr(
        owner, batching.method, classmethod(functions.wrap(original, _make_batch, module.__name__, batching.method))
    )


def _make_batch(original: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    batch = original(*args, **kwargs)
    if not torch.utils.data.get_worker_info():  # a worker's batch is checked on arrival
        guarded(containers.note_batches, batch)
    return batch
