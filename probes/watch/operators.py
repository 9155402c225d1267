"""Checks the operators whose GPU kernels assert, from inside torch's dispatcher.

Every call passes the key BackendSelect just before its kernel, whether it comes from Python, TorchScript or C++, and in
any thread. So no function or method of torch's is replaced, and what the script can see of torch stays as it was.
"""

from __future__ import annotations

import functools
import inspect
import os
import threading
import warnings
from typing import Any, Callable

import torch

from ..contracts.interface import Arguments, Call
from ..contracts.operations import OPERATIONS
from . import alarm, endings, functions, journal, refusals
from .guard import explain, guarded
from .redispatch import by_its_tensors
from .tracing import is_in_backward, never_compiled

_KEY = "BackendSelect"
_EVERYDAY_NAMES = {"index": "indexing", "_index_put_impl_": "an assignment by index"}
_libraries: list[Any] = []  # a kernel is registered for as long as its library is kept
_bypasses: list[Any] = []
_COMMONEST = (
    "index.Tensor",
    "gather",
    "scatter_add",
    "scatter_add_",
    "index_select",
    "index_add_",
    "repeat_interleave.Tensor",
)
_CALLS_BEFORE_BYPASS = 1000
_may_bypass = False
#: The threads that have called one of the operators.
_threads: set[int] = set()


def install() -> None:
    global _may_bypass
    if not hasattr(torch._C, "_dispatch_keyset_full_after"):  # before torch 1.13
        return
    import torch.library as torch_library

    library = torch_library.Library("aten", "IMPL")
    _libraries.append(library)
    _may_bypass = hasattr(torch_library, "fallthrough_kernel")  # from torch 2.1
    passes_keys = "with_keyset" in inspect.signature(library.impl).parameters  # from torch 2.4
    for call in OPERATIONS:
        for name in call.functions:
            packet, _, overload = name.partition(".")
            operator = getattr(getattr(torch.ops.aten, packet, None), overload or "default", None)
            if operator is None or torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", _KEY):
                continue
            if passes_keys:
                library.impl(name, _kernel(call, operator, operator._handle.redispatch_boxed), _KEY, with_keyset=True)
            else:
                kernel = _kernel(call, operator, functools.partial(by_its_tensors, operator))
                library.impl(name, functools.partial(kernel, _backends()), _KEY)


def remove() -> None:
    _end_bypass()
    _unregister(_libraries)
    _threads.clear()


def _unregister(libraries: list[Any]) -> None:
    for library in libraries:
        getattr(library, "_destroy", lambda: None)()
    libraries.clear()


def bypass_in_a_long_run() -> None:
    """On the CPU, leaves the commonest operators to torch. A call into Python costs as much as they do.

    refusals.py then reads their own exceptions. Starting CUDA brings our checks back.
    """
    global _may_bypass
    if not _may_bypass or journal.checked < _CALLS_BEFORE_BYPASS:
        return
    _may_bypass = False
    # Another thread must not be reading the dispatcher's table as it changes.
    if torch.cuda.is_initialized() or _threads != {threading.get_ident()} or not _libraries:
        return
    library = torch.library.Library("aten", "IMPL")
    _bypasses.append(library)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for name in _COMMONEST:
            library.m.impl(name, _KEY, torch.library.fallthrough_kernel)
    torch.cuda._lazy_call(_end_bypass)


def _end_bypass() -> None:
    _unregister(_bypasses)


def _explain_death(error: BaseException) -> None:
    if not alarm.explanation_of(error):
        explain(error, functools.partial(refusals.fault_of, error, bool(_bypasses)))


endings.at_death.append(_explain_death)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_end_bypass)  # a worker's exception reaches the script only as text


def _backends() -> Any:
    return torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)


def _kernel(call: Call, operator: Any, redispatch: Callable[..., Any]) -> Callable[..., Any]:
    name = operator._schema.name.partition("::")[2]
    where = _EVERYDAY_NAMES.get(name, f"torch.{name}")
    parameters = [argument.name for argument in operator._schema.arguments]
    backends, thread = _backends(), alarm.thread

    def find(args: tuple[Any, ...], kwargs: Arguments) -> alarm.Fault | None:
        with torch._C.DisableTorchFunction():
            return functions.find_fault(call, where, dict(zip(parameters, args), **kwargs))

    def check(args: tuple[Any, ...], kwargs: Arguments) -> None:
        if fault := find(args, kwargs):
            alarm.report(fault)

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        """On the CPU, torch's own check comes first, and ours only puts its refusal into words."""
        journal.checked += 1
        _threads.add(threading.get_ident())
        # Backward uses the indices that forward has used.
        if args[0].is_cuda and not thread.is_checked and not is_in_backward():
            guarded(check, args, kwargs)
        try:
            return redispatch(keys & backends, *args, **kwargs)
        except Exception as error:
            if not thread.is_checked:
                explain(error, functools.partial(find, args, kwargs))
            raise

    never_compiled(kernel, is_in_backward)
    return kernel
