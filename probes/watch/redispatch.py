"""Passes a call on to its real kernel, for a torch before 2.4, which does not tell a kernel the keys of its call."""

from __future__ import annotations

from typing import Any

import torch

from .tracing import never_compiled

_FOR_ANY_BACKEND = ("CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd", "CompositeImplicitAutograd")


def by_its_tensors(operator: Any, backends: Any, *args: Any, **kwargs: Any) -> Any:
    keys = torch._C._dispatch_keys(args[0])
    for value in args[1:]:
        if isinstance(value, torch.Tensor):
            keys = keys | torch._C._dispatch_keys(value)
    is_fake = torch._C._meta_in_tls_dispatch_include()
    key = torch._C.DispatchKey.Meta if is_fake else (keys & backends).highestPriorityTypeId()
    with torch._C.DisableTorchFunction():
        return operator._op_dk(_key_with_kernel(operator, key), *args, **kwargs)


def _key_with_kernel(operator: Any, backend: Any) -> Any:
    """Calling by a key that has no kernel would crash."""
    name = f"{operator._schema.name}.{operator._schema.overload_name}".rstrip(".")
    for key in (backend, *(getattr(torch._C.DispatchKey, alias, None) for alias in _FOR_ANY_BACKEND)):
        if key is not None and torch._C._dispatch_has_kernel_for_dispatch_key(name, key):
            return key
    if torch._C._dispatch_has_backend_fallback(backend):
        return backend
    raise NotImplementedError(f"Could not run '{name}' with arguments from the '{backend.name}' backend.")


never_compiled(by_its_tensors, _key_with_kernel)
