"""Replaces a library's functions with ones that check their arguments, and can still be scripted and pickled."""

from __future__ import annotations

import functools
import sys
from types import FunctionType, ModuleType
from typing import Any, Callable

import torch

from ..contracts.interface import Arguments, Call
from ..worker.import_hook import after_import
from . import alarm, journal, places
from .guard import explain, guarded
from .tracing import is_compiling, never_compiled, readable

#: Takes the function that was replaced, and a call's positional and keyword arguments.
Around = Callable[[Any, "tuple[Any, ...]", Arguments], Any]


def watch(call: Call, module: ModuleType) -> None:
    for name in call.functions:
        original = vars(module).get(name)
        replace(module, name, functools.partial(_call_checked, call, f"{module.__name__}.{name}"))
        if call.trusted and original:
            package = call.module.partition(".")[0]
            after_import(package, functools.partial(_rebind_imports, call.trusted, vars(module)[name], original))


def _rebind_imports(trusted: tuple[str, ...], wrapper: Any, original: Any, package: ModuleType) -> None:
    """The package's modules have imported one or the other by now. The trusted ones get the original."""
    function = original.__name__
    for name, module in list(sys.modules.items()):
        held = vars(module).get(function) if name.startswith(f"{package.__name__}.") else None
        if (held is wrapper or held is original) and name != original.__module__:
            setattr(module, function, original if name.startswith(trusted) else wrapper)


def replace(module: ModuleType, name: str, around: Around) -> None:
    """`name` is a function of the module, or Class.method. One that the installed version lacks is passed over."""
    class_name, _, name = name.rpartition(".")
    owner = vars(module).get(class_name) if class_name else module
    original = vars(owner).get(name) if owner else None
    if not callable(original):
        return
    wrapper = wrap(original, around, module.__name__, name)
    setattr(owner, name, wrapper)
    # pickle looks for a function where it was defined. A notebook may have imported it before it was watched.
    for home in (sys.modules.get(wrapper.__module__), sys.modules["__main__"]):
        for alias in [alias for alias, value in vars(home).items() if value is original] if home else ():
            setattr(home, alias, wrapper)


def wrap(original: Any, around: Around, module: str, name: str) -> Any:
    # The wrapper may be given another module's globals below, so it must find all its names in its closure.
    compiling, run = is_compiling, journal

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if compiling() or not run.folder:
            return original(*args, **kwargs)
        return around(original, args, kwargs)

    never_compiled(wrapper, getattr(around, "func", around))
    if isinstance(original, FunctionType):
        # TorchScript takes the source from the wrapped function, but looks up its names in the wrapper's globals.
        rehomed = FunctionType(wrapper.__code__, original.__globals__, closure=wrapper.__closure__)
        return functools.update_wrapper(rehomed, original)
    if isinstance(original, torch.jit.ScriptFunction):
        vars(wrapper)["__prepare_scriptable__"] = lambda: original
    elif operator := torch.jit._builtins._find_builtin(original):
        torch.jit._builtins._register_builtin(wrapper, operator)
    wrapper.__module__, wrapper.__name__, wrapper.__qualname__, wrapper.__doc__ = module, name, name, original.__doc__
    return wrapper


def _call_checked(call: Call, where: str, original: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    if call.only_with and _argument(call, call.only_with, args, kwargs) is None:
        return original(*args, **kwargs)
    if not call.raises_on_cpu:
        guarded(_check_first, call, where, _by_name(call, args, kwargs))
        return original(*args, **kwargs)
    first = args[0] if args else kwargs.get(call.parameters[0])
    if isinstance(first, torch.Tensor) and first.is_cuda:
        guarded(_check_first, call, where, _by_name(call, args, kwargs))
    else:
        journal.checked += 1
    was_checked, alarm.thread.is_checked = alarm.thread.is_checked, True
    try:
        return original(*args, **kwargs)
    except Exception as error:
        explain(error, functools.partial(find_fault, call, where, _by_name(call, args, kwargs)))
        raise
    finally:
        alarm.thread.is_checked = was_checked


def _argument(call: Call, name: str, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    position = call.parameters.index(name)
    return args[position] if position < len(args) else kwargs.get(name)


def _by_name(call: Call, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
    return dict(zip(call.parameters, args), **kwargs)


def _check_first(call: Call, where: str, given: Arguments) -> None:
    journal.count_check()
    if fault := find_fault(call, where, given):
        alarm.report(fault)


def find_fault(call: Call, where: str, given: Arguments) -> alarm.Fault | None:
    if not all(map(_can_be_read, given.values())):
        return None
    problems = list(call.contract(given))
    if not alarm.has_new(problems):
        return None
    fault = alarm.Fault(problems, places.here(where), call.keep(given))
    return alarm.or_suspected(fault) if problems[0].id == "data-index-out-of-range" else fault


def _can_be_read(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return readable(value)
    if isinstance(value, list):
        return all(map(_can_be_read, value))
    return "Proxy" not in type(value).__name__  # a tracer's proxy would record what is done to it
