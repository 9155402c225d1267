"""Checks the operators whose GPU kernels assert, from inside torch's dispatcher.

Every call passes the key BackendSelect just before its kernel, whether it comes from Python, TorchScript or C++, and in
any thread. So no function or method of torch's is replaced, and what the script can see of torch stays as it was.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

import torch

from ..contracts.interface import Arguments, Call
from ..contracts.operations import OPERATIONS
from . import alarm, functions, journal
from .tracing import guarded, is_in_backward, never_compiled

_KEY = "BackendSelect"
_libraries: list[Any] = []  # a kernel is registered for as long as its library is kept


def install() -> None:
    if not hasattr(torch._C, "_dispatch_keyset_full_after"):  # before torch 1.13
        return
    import torch.library as torch_library

    library = torch_library.Library("aten", "IMPL")
    _libraries.append(library)
    passes_keys = "with_keyset" in inspect.signature(library.impl).parameters  # from torch 2.4
    for call in OPERATIONS:
        for name in call.functions:
            packet, _, overload = name.partition(".")
            operator = getattr(getattr(torch.ops.aten, packet, None), overload or "default", None)
            if operator is None or torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", _KEY):
                continue
            kernel = _kernel(call, operator, packet, _next_by_keys if passes_keys else _next_by_arguments)
            if passes_keys:
                library.impl(name, kernel, _KEY, with_keyset=True)
            else:
                library.impl(name, functools.partial(kernel, None), _KEY)


def remove() -> None:
    for library in _libraries:
        getattr(library, "_destroy", lambda: None)()
    _libraries.clear()


@functools.lru_cache(maxsize=None)
def _backends() -> Any:
    return torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)


def _next_by_keys(operator: Any, keys: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    return operator._handle.redispatch_boxed(keys & _backends(), *args, **kwargs)


def _next_by_arguments(operator: Any, _: None, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    keys = torch._C._dispatch_keys(args[0])
    for value in args[1:]:
        if isinstance(value, torch.Tensor):
            keys = keys | torch._C._dispatch_keys(value)
    is_fake = torch._C._meta_in_tls_dispatch_include()
    key = torch._C.DispatchKey.Meta if is_fake else (keys & _backends()).highestPriorityTypeId()
    with torch._C.DisableTorchFunction():
        return operator._op_dk(key, *args, **kwargs)


def _kernel(call: Call, operator: Any, name: str, next_kernel: Callable[..., Any]) -> Callable[..., Any]:
    parameters = [argument.name for argument in operator._schema.arguments]
    where = {"index": "indexing", "_index_put_impl_": "an assignment by index"}.get(name, f"torch.{name}")

    def find(args: tuple[Any, ...], kwargs: Arguments) -> alarm.Fault | None:
        with torch._C.DisableTorchFunction():
            return functions.find_fault(call, where, dict(zip(parameters, args), **kwargs))

    def check_on_gpu(args: tuple[Any, ...], kwargs: Arguments) -> None:
        """On the CPU, torch's own check comes first, and ours only puts its refusal into words."""
        journal.count_check()
        if args[0].is_cuda and (fault := find(args, kwargs)):
            alarm.report(fault)

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        # Backward uses the indices that forward has used.
        if alarm.thread.is_covered or is_in_backward():
            return next_kernel(operator, keys, args, kwargs)
        guarded(check_on_gpu, args, kwargs)
        alarm.thread.is_covered = True
        try:
            return next_kernel(operator, keys, args, kwargs)
        except Exception as error:
            guarded(alarm.explain_exception, error, functools.partial(find, args, kwargs))
            raise
        finally:
            alarm.thread.is_covered = False

    never_compiled(kernel, next_kernel, is_in_backward, _backends.__wrapped__)
    return kernel
