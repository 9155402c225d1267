"""After each call into a compiled extension, asks its CUDA runtime for an error that the extension did not check."""

from __future__ import annotations

import functools
import importlib.machinery
import os
import sys
from types import BuiltinFunctionType, ModuleType
from typing import Any, Iterable

import torch

from ..contracts.interface import Arguments
from ..contracts.problem import Problem
from ..cuda import codes
from . import alarm, events, functions, items, journal, places, runtimes
from .guard import guarded
from .runtimes import Runtime
from .tracing import is_compiling, never_compiled

_INSUFFICIENT_DRIVER, _NOT_READY, _PEER_ALREADY_ENABLED, _ALREADY_PINNED = 35, 600, 704, 712
#: A runtime gives these on a machine with no GPU, or in answer to a question.
_NO_LAUNCH = (
    0,
    codes.NOT_INITIALIZED,
    codes.STUB_LIBRARY,
    _INSUFFICIENT_DRIVER,
    codes.NO_DEVICE,
    _NOT_READY,
    _PEER_ALREADY_ENABLED,
    _ALREADY_PINNED,
)
#: Invalid value and invalid configuration, which are what a launch of no blocks gives.
_EMPTY_LAUNCH = (1, 9)
#: A kernel that did start gives these, at whichever call comes next: a bad address, a timeout, an assertion, a trap.
_WHILE_RUNNING = (700, 702, 710, *range(714, 720))
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_TORCH_NAMESPACES = ("aten::", "prim::", "prims::", "profiler::", "c10d::", "_c10d_functional::", "quantized::")

#: Every extension that has a runtime, by its path.
_extensions: dict[str, Runtime] = {}
#: The extension that registered each operator, where that is known.
_operator_paths: dict[str, str] = {}


def watch() -> None:
    loader = importlib.machinery.ExtensionFileLoader
    exec_module = loader.exec_module
    load_library = type(torch.ops).load_library

    def exec_watched(self: Any, module: ModuleType) -> None:
        exec_module(self, module)
        guarded(_note_module, module)

    def load_watched(self: Any, path: str) -> None:
        before = _operator_names()
        load_library(self, path)
        if guarded(_note_binary, os.path.realpath(path)):
            _operator_paths.update(dict.fromkeys(_operator_names() - before, os.path.realpath(path)))

    loader.exec_module = exec_watched  # type: ignore[method-assign]
    type(torch.ops).load_library = functools.update_wrapper(load_watched, load_library)
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and isinstance(vars(module).get("__loader__"), loader):
            guarded(_note_module, module)
    for path in torch.ops.loaded_libraries:
        guarded(_note_binary, path)


def _operator_names() -> set[str]:
    return {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}


def _note_binary(path: str) -> bool:
    runtime = None if path.startswith(_TORCH_FOLDER) else runtimes.of(path)
    if runtime:
        _extensions[path] = runtime
        _watch_operators()
    return runtime is not None


def _note_module(module: ModuleType) -> None:
    path = os.path.realpath(module.__file__ or "")
    if path not in _extensions and _note_binary(path):
        _wrap_members(module, module.__name__, path)


def _wrap_members(owner: Any, prefix: str, path: str) -> None:
    """Functions, methods and submodules, as pybind11, nanobind and the C API make them."""
    for name, member in list(vars(owner).items()):
        where = f"{prefix}.{name}"
        around = functools.partial(_call, where, path)
        if name.startswith("_") and name.endswith("_"):
            continue
        if isinstance(member, BuiltinFunctionType) or type(member).__name__ == "nb_func":
            setattr(owner, name, functions.wrap(member, around, prefix, name))
        elif isinstance(member, staticmethod):
            setattr(owner, name, staticmethod(functions.wrap(member.__func__, around, prefix, name)))
        elif type(member).__name__ == "instancemethod":
            setattr(owner, name, functions.wrap(member.__func__, around, prefix, name))
        elif _is_part_of(prefix, name, member):
            _wrap_members(member, where, path)


def _is_part_of(module: str, name: str, member: Any) -> bool:
    if isinstance(member, ModuleType):
        return member.__name__ == f"{module}.{name}"
    return type(member).__name__ == "pybind11_type" and member.__module__ == module


@functools.lru_cache(maxsize=None)
def _watch_operators() -> None:
    """torch.ops, and the TorchScript through which some libraries call their operators."""
    for owner in (torch._ops.OpOverloadPacket, torch._ops.OpOverload, torch.jit.ScriptFunction, torch._C.ScriptMethod):
        _watch_calls_of(owner)


def _watch_calls_of(owner: Any) -> None:
    original = owner.__call__

    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling() or not journal.folder:
            return original(self, *args, **kwargs)
        if isinstance(self, (torch.jit.ScriptFunction, torch._C.ScriptMethod)):
            return _call(f"the TorchScript function {self.name}", None, original, (self, *args), kwargs)
        name = getattr(self, "_qualified_op_name", None) or self._schema.name
        if name.startswith(_TORCH_NAMESPACES):
            return original(self, *args, **kwargs)
        return _call(f"torch.ops.{name.replace('::', '.')}", _operator_paths.get(name), original, (self, *args), kwargs)

    owner.__call__ = __call__
    never_compiled(__call__, _call)


def _call(where: str, path: str | None, original: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    """`path` is the extension's. Without it, every runtime is asked."""
    before = guarded(_last_errors, path) or {}
    result = original(*args, **kwargs)
    guarded(_check, where, path, before, (args, kwargs))
    return result


def _last_errors(path: str | None) -> dict[int, int]:
    if runtimes.would_start_cuda():
        return {}
    asked = {runtime.address: runtime for runtime in ([_extensions[path]] if path else _extensions.values())}
    return {address: runtime.peek() for address, runtime in asked.items()}


def _check(where: str, path: str | None, before: dict[int, int], arguments: Any) -> None:
    journal.extension_calls += 1
    journal.count_check()
    for address, code in _last_errors(path).items():
        if code in _NO_LAUNCH or code == before.get(address):
            continue
        suspects = [each for each, runtime in _extensions.items() if runtime.address == address]
        description = _extensions[suspects[0]].describe(code).decode()
        message = f"{where} returned with CUDA error {code} unchecked: {description}"
        evidence = places.here()
        if code in _WHILE_RUNNING:
            evidence.append("an earlier kernel may have caused it; CUDA_LAUNCH_BLOCKING=1 would tell")
        tensors = [value for _, value in items.members(arguments) if isinstance(value, torch.Tensor)]
        has_no_work = code in _EMPTY_LAUNCH and not all(tensor.numel() for tensor in tensors)
        if has_no_work:
            evidence.append("an argument is empty, so the kernel may have had nothing to do")
        problem = Problem(events.LAUNCH_FAILED, message, "warning" if has_no_work else "error")
        alarm.report(alarm.Fault([problem], evidence), path or _likeliest(suspects, where, arguments[0]))


def _likeliest(paths: Iterable[str], where: str, args: tuple[Any, ...]) -> str | None:
    """By the operators in a TorchScript function, or else by the name of the operator's namespace."""
    graph = str(getattr(args[0], "inlined_graph", ""))
    called = [path for name, path in _operator_paths.items() if f"{name}(" in graph]
    namespace = where.split(".")[2] if where.startswith("torch.ops.") else None
    return next(iter(called or [path for path in paths if namespace in path.split(os.sep)]), None)
