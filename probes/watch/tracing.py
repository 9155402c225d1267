"""Keeps the checks out of the way of torch.compile, export, vmap, tracing and CUDA graph capture."""

from __future__ import annotations

import sys
from typing import Any, Callable

import torch

from ..contracts import registry
from ..worker.import_hook import after_import
from . import journal

_functorch = getattr(torch._C, "_functorch", None)
_is_wrapped = getattr(_functorch, "is_functorch_wrapped_tensor", lambda tensor: False)
_frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 0)
_is_capturing = getattr(torch.cuda, "is_current_stream_capturing", lambda: False)
_graph_task = getattr(torch._C, "_current_graph_task_id", lambda: -1)
_READABLE_SUBCLASSES = registry.watch().tensor_classes

#: Turns the compiler's frame hook off or on, and returns what it was.
set_frame_hook: Callable[[Any], Any] = getattr(_frames, "set_eval_frame", lambda hook: None)


def _older_is_compiling() -> bool:
    return "torch._dynamo" in sys.modules and bool(torch._dynamo.is_compiling())


#: True while the compiler reads our code, which it then takes as doing nothing.
is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", _older_is_compiling)


def never_compiled(*functions: Any) -> None:
    """Keep the compiler from taking these as frames of their own. It would run out of recompiles."""

    def skip(eval_frame: Any) -> None:
        for function in functions:
            eval_frame.skip_code(function.__code__)

    after_import("torch._dynamo.eval_frame", skip)


def readable(tensor: Any) -> bool:
    """Whether reading the values is possible, and changes nothing. Counts the times that it is not."""
    ordinary = type(tensor) in (torch.Tensor, torch.nn.Parameter) or type(tensor).__name__ in _READABLE_SUBCLASSES
    if ordinary and not _is_recorded(tensor) and _holds_values(tensor):
        return True
    journal.skipped += 1
    return False


def is_in_backward() -> bool:
    return bool(_graph_task() != -1)


def _holds_values(tensor: Any) -> bool:
    is_in_memory = getattr(tensor, "is_cpu", False) or tensor.is_cuda or tensor.device.type in ("cpu", "mps")
    return is_in_memory and not getattr(tensor, "is_nested", False)


def _is_recorded(tensor: Any) -> bool:
    """Whether a trace, a transform or a CUDA graph would take in what is done to it."""
    if torch._C._get_tracing_state() or _dispatch_modes() or _is_wrapped(tensor):
        return True
    return bool(tensor.is_cuda and _is_capturing())
