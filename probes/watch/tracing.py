"""Keeps the checks out of the way of torch.compile, export, vmap, tracing and CUDA graph capture."""

from __future__ import annotations

import sys
from typing import Any, Callable

import torch

from ..worker.import_hook import after_import
from . import alarm

_functorch = getattr(torch._C, "_functorch", None)
_is_wrapped = getattr(_functorch, "is_functorch_wrapped_tensor", lambda tensor: False)
_frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", int)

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
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) or type(tensor).__name__ in ("EdgeIndex", "Index")
    traced = torch._C._get_tracing_state() or _dispatch_modes() or _is_wrapped(tensor)
    capturing = plain and tensor.is_cuda and getattr(torch.cuda, "is_current_stream_capturing", bool)()
    if (
        plain
        and not traced
        and not capturing
        and tensor.device.type in ("cpu", "cuda", "mps")
        and not getattr(tensor, "is_nested", False)
    ):
        return True
    alarm.skipped += 1
    return False
