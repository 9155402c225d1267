"""Replaces a library's functions with ones that check their arguments first, and can still be scripted and pickled."""

from __future__ import annotations

import functools
import sys
from types import FunctionType, ModuleType
from typing import Any

import torch

from ..contracts.interface import Arguments, Call
from . import alarm
from .tracing import guarded, is_compiling, never_compiled, readable

#: Counted from `_check`: `guarded`, the wrapper, and then whoever called that.
_CALLER_DEPTH = 3


def watch(call: Call, module: ModuleType) -> None:
    for name in call.functions:
        original = vars(module).get(name)
        if callable(original):
            wrapper = _wrap(call, original, module.__name__, name)
            setattr(module, name, wrapper)
            home = sys.modules.get(wrapper.__module__)
            if getattr(home, wrapper.__name__, None) is original:  # where pickle will look for it
                setattr(home, wrapper.__name__, wrapper)


def _check(call: Call, where: str, args: tuple[Any, ...], kwargs: Arguments) -> None:
    caller = sys._getframe(_CALLER_DEPTH).f_globals.get("__name__", "")
    if caller.startswith(call.trusted):
        return
    given = dict(zip(call.parameters, args), **kwargs)
    if all(map(_can_be_read, given.values())):
        alarm.checked += 1
        problems = list(call.contract(given))
        if problems:
            alarm.raise_for(problems, where, call.keep(given))


def _can_be_read(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return readable(value)
    return "Proxy" not in type(value).__name__  # a tracer's proxy would record what is done to it


def _wrap(call: Call, original: Any, module: str, name: str) -> Any:
    where = f"{module}.{name}"
    # The wrapper may be given another module's globals below, so it must find all its names in its closure.
    compiling, guard, check = is_compiling, guarded, _check

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not compiling():
            guard(check, call, where, args, kwargs)
        return original(*args, **kwargs)

    never_compiled(wrapper)
    if isinstance(original, FunctionType):
        # TorchScript takes the source from the wrapped function, but looks up its names in the wrapper's globals.
        rehomed = FunctionType(wrapper.__code__, original.__globals__, closure=wrapper.__closure__)
        return functools.update_wrapper(rehomed, original)
    if isinstance(original, torch.jit.ScriptFunction):
        vars(wrapper)["__prepare_scriptable__"] = lambda: original
    wrapper.__module__, wrapper.__name__, wrapper.__qualname__ = module, name, name
    return wrapper
