"""The route through an installed library's public calls."""

from __future__ import annotations

import importlib
import sys
import warnings
from typing import Any

import torch

from ..ops.case import Case, Outputs
from ..worker.import_hook import after_import
from ..worker.protocol import Failure
from .tensors import TensorRoute


def _refuse(*args: Any, **kwargs: Any) -> None:
    """Stands in for torch's just-in-time build."""
    cause = sys.exc_info()[1]  # a library starts building while it handles the failed import of its binary
    raise Failure(f"it tried to compile itself on import{f', after {type(cause).__name__}: {cause}' if cause else ''}")


def _adapter(name: str) -> Any:
    return importlib.import_module(f"..libraries.{name}.probe", __package__)


def load(name: str) -> dict[str, Any]:
    """Import the library. Returns what its adapter can say about it, and the warnings that it gave."""
    after_import("torch.utils.cpp_extension", lambda module: setattr(module, "_jit_compile", _refuse))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        adapter = _adapter(name)
    said = [str(warning.message) for warning in caught if warning.category is UserWarning]
    return {"warnings": said, "disabled": getattr(adapter, "DISABLED", [])}


class LibraryRoute(TensorRoute):
    exact = False

    def __init__(self, ordinal: int | None, name: str) -> None:
        self.adapter = _adapter(name)
        super().__init__(ordinal, self.adapter.FUNCTIONS)

    def takes(self, op: str, case: Case) -> bool:
        return case.portable and case.name not in getattr(self.adapter, "AVOIDS", ())

    def run(self, op: str, case: Case) -> Outputs:
        outputs = super().run(op, case)
        if self.on_gpu:
            # A refused launch stays pending until some checked launch meets it. Let that be here.
            torch.ones(1, device=self.device).add_(1).item()
        return outputs


create = LibraryRoute
