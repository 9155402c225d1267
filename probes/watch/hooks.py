"""Wraps module calls, library calls and data loaders, so that each is checked before it runs."""

from __future__ import annotations

import functools
import sys
from types import FunctionType
from typing import Any, Callable

import torch

from ..contracts import sparse
from ..worker.import_hook import after_import
from . import alarm, entry
from .calls import CALLS, Call
from .modules import role_of
from .tracing import is_compiling, never_compiled, readable, set_frame_hook

Tensor = torch.Tensor
_BARE = {Tensor, int, float, bool, str, type(None)}


def install() -> None:
    _watch_modules()
    _watch_loaders()
    for name, calls in CALLS.items():
        after_import(name, functools.partial(_watch_calls, calls))


def _guarded(check: Callable[..., Any], *args: Any) -> Any:
    """Run a check outside the compiler. One that cannot make sense of a call must not break the script."""
    hook = set_frame_hook(None)
    try:
        return check(*args)
    except alarm.InvalidInputError:
        raise
    except Exception:
        alarm.skipped += 1
        return None
    finally:
        set_frame_hook(hook)


def _enter(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    compiled = module._modules.get("_orig_mod")
    target = module if compiled is None else compiled
    entered = entry.enter(target, role_of(target), args, kwargs, compiled is not None)
    # Some layers change their input in place, so what goes in is noted now.
    return None if entered is None else (entry.bare(entered), sparse.coordinates(entered))


def _watch_modules() -> None:
    # torch's own pre-hooks never see keyword arguments.
    original = torch.nn.Module.__call__
    plain: set[type] = set()  # classes that have no contract for a bare tensor

    @functools.wraps(original)
    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return original(self, *args, **kwargs)
        if alarm.stopped:
            alarm.stop()
        dull = type(self) in plain and _BARE.issuperset(map(type, args))
        if dull and (not kwargs or ("edge_index" not in kwargs and _BARE.issuperset(map(type, kwargs.values())))):
            return original(self, *args, **kwargs)
        entered = _guarded(enter, self, args, kwargs)
        result = original(self, *args, **kwargs)
        if entered:
            _guarded(entry.leave, self, *entered, result)
        return result

    def enter(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not role_of(module).watched and "_orig_mod" not in module._modules:
            plain.add(type(module))
        return _enter(module, args, kwargs)

    torch.nn.Module.__call__ = __call__
    never_compiled(__call__, _guarded)


def _watch_loaders() -> None:
    iterator = torch.utils.data.dataloader._BaseDataLoaderIter
    original = iterator.__next__

    @functools.wraps(original)
    def __next__(self: Any) -> Any:
        batch = original(self)
        if not is_compiling():
            _guarded(entry.note_batches, batch)
        return batch

    iterator.__next__ = __next__
    never_compiled(__next__)
    after_import("torch_geometric.data.batch", _watch_batching)


def _watch_batching(module: Any) -> None:
    original = module.Batch.from_data_list.__func__

    @functools.wraps(original)
    def from_data_list(*args: Any, **kwargs: Any) -> Any:
        batch = original(*args, **kwargs)
        if not is_compiling() and not torch.utils.data.get_worker_info():  # a worker's batch is checked on arrival
            _guarded(entry.note_batches, batch)
        return batch

    module.Batch.from_data_list = classmethod(from_data_list)
    never_compiled(from_data_list)


def _watch_calls(calls: tuple[Call, ...], module: Any) -> None:
    for call in calls:
        for name in call.functions.split():
            original = vars(module).get(name)
            if callable(original):
                watched = _watched(call, original, module.__name__, name)
                setattr(module, name, watched)
                home = sys.modules.get(watched.__module__)
                if getattr(home, watched.__name__, None) is original:  # where pickle will look for it
                    setattr(home, watched.__name__, watched)


def _watched(call: Call, original: Any, home: str, name: str) -> Any:
    parameters = call.parameters.split()

    def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = {**dict(zip(parameters, args)), **kwargs}
        caller = sys._getframe(3).f_globals.get("__name__", "")
        if caller.startswith(call.trusted):
            return
        # A tracer's proxy would record what is done to it.
        if all(
            readable(value) if isinstance(value, Tensor) else "Proxy" not in type(value).__name__
            for value in given.values()
        ):
            alarm.checked += 1
            if problems := list(call.contract(given)):
                alarm.raise_for(problems, f"{home}.{name}", call.keep(given))

    _compiling, _guard = is_compiling, _guarded

    def watched(*args: Any, **kwargs: Any) -> Any:
        if not _compiling():
            _guard(check, args, kwargs)
        return original(*args, **kwargs)

    never_compiled(watched)
    if isinstance(original, FunctionType):
        # TorchScript takes the source from the wrapped function, but looks up its names in the wrapper's globals.
        twin = FunctionType(watched.__code__, original.__globals__, closure=watched.__closure__)
        return functools.update_wrapper(twin, original)
    if isinstance(original, torch.jit.ScriptFunction):
        vars(watched)["__prepare_scriptable__"] = lambda: original
    watched.__module__, watched.__name__, watched.__qualname__ = home, name, name
    return watched
