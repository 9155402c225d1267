"""Imports torch as the user's script would, and reads how it was built."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Callable, TypeVar

from ...worker import garbage
from ...worker.results import TorchBuild

T = TypeVar("T")


def load(as_script: bool, variables: dict[str, str]) -> None:
    """Import torch and do nothing else: this process is about to be forked.

    With `as_script`, imports from here on find what a script in the current folder would.
    """
    if as_script:
        sys.path.insert(0, os.getcwd())
    os.environ.update(variables)
    sys.dont_write_bytecode = True  # nothing is written into the environment
    with garbage.not_collected():
        import torch

    torch.Tensor  # noqa: B018 (a folder that is merely called torch imports too)
    warnings.simplefilter("ignore")


def describe() -> TorchBuild:
    """Run in a fork, since some of these start CUDA."""
    import torch

    unknown: dict[str, str] = {}

    def attempt(fact: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except Exception as error:
            unknown[f"torch.{fact}"] = f"{type(error).__name__}: {error}"
            return None

    def nccl() -> str | None:
        if not hasattr(torch._C, "_nccl_version"):
            return None
        version = torch.cuda.nccl.version()
        return ".".join(map(str, version)) if isinstance(version, tuple) else str(version)

    def numpy_bridge() -> bool | None:
        numpy = sys.modules.get("numpy")
        return bool(torch.from_numpy(numpy.ones(2)).numpy().sum() == 2) if numpy else None

    return TorchBuild(
        version=str(torch.__version__),
        cuda=torch.version.cuda,
        archs=attempt("archs", lambda: (getattr(torch._C, "_cuda_getArchFlags", str)() or "").split()),
        cxx11_abi=attempt("cxx11_abi", lambda: bool(torch._C._GLIBCXX_USE_CXX11_ABI)),
        cudnn=attempt("cudnn", torch.backends.cudnn.version),
        nccl=attempt("nccl", nccl),
        numpy_bridge=attempt("numpy_bridge", numpy_bridge),
        unknown=unknown,
    )
