"""Imports a library in a fork of the worker that has imported torch."""

from __future__ import annotations

import importlib
import os
import sys
import threading
import warnings
from typing import Any

import torch

from ..cuda import driver
from ..routes.library import probe_module
from .import_hook import after_import
from .protocol import Failure
from .results import Imported


def _refuse(*args: Any, **kwargs: Any) -> None:
    """Stands in for torch's just-in-time build."""
    cause = sys.exc_info()[1]  # a library starts building while it handles the failed import of its binary
    after = f", after {type(cause).__name__}: {cause}" if cause else ""
    raise Failure(f"it tried to compile itself on import{after}")


def load(module: str, with_probes: bool, has_gpu: bool) -> Imported:
    """With `with_probes`, the library is imported through its probe.py, which may need more of it."""
    torch.set_num_threads(1)  # a thread pool does not survive a fork
    if has_gpu:
        # Many libraries ask whether CUDA is available. This way that does not start it, so this process can be forked.
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    after_import("torch.utils.cpp_extension", lambda builder: setattr(builder, "_jit_compile", _refuse))
    disabled: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if with_probes:
            disabled = getattr(probe_module(module), "DISABLED", [])
        else:
            importlib.import_module(module)
    said = [str(warning.message) for warning in caught if warning.category is UserWarning]
    return Imported(said, disabled, forkable=threading.active_count() == 1 and not driver.is_started())
