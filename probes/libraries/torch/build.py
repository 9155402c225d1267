"""Imports torch as the user's script would, and reads how it was built."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any, Callable


def act_as_script() -> None:
    """From here on, import what a script in the current folder would, and write nothing into the environment."""
    sys.path.insert(0, os.getcwd())
    sys.dont_write_bytecode = True
    os.environ.update(SPCONV_DISABLE_JIT="1", CUMM_DISABLE_JIT="1")  # editable installs of these compile on import
    os.environ["PYG_HOME"] = os.environ["TMPDIR"]  # where PyG 2.5 keeps the code that it generates


def load() -> None:
    """Import torch and do nothing else: this process is about to be forked."""
    import gc

    act_as_script()
    gc.disable()  # collecting is a tenth of the import's time, and after a fork it copies every page it visits
    import torch

    torch.Tensor  # noqa: B018 (a folder that is merely called torch imports too)
    gc.freeze()
    gc.enable()
    warnings.simplefilter("ignore")


def describe() -> dict[str, Any]:
    """Run in a fork, since some of these start CUDA. `unknown` has the reason for each fact that failed."""
    import torch

    def nccl() -> str | None:
        if not hasattr(torch._C, "_nccl_version"):
            return None
        version = torch.cuda.nccl.version()
        return ".".join(map(str, version)) if isinstance(version, tuple) else str(version)

    def numpy_bridge() -> bool | None:
        numpy = sys.modules.get("numpy")
        return bool(torch.from_numpy(numpy.ones(2)).numpy().sum() == 2) if numpy else None

    readers: dict[str, Callable[[], Any]] = {
        "archs": lambda: (getattr(torch._C, "_cuda_getArchFlags", str)() or "").split(),
        "cxx11_abi": lambda: bool(torch._C._GLIBCXX_USE_CXX11_ABI),
        "cudnn": torch.backends.cudnn.version,
        "nccl": nccl,
        "numpy_bridge": numpy_bridge,
    }
    facts, unknown = {"version": str(torch.__version__), "cuda": torch.version.cuda}, {}
    for name, read in readers.items():
        try:
            facts[name] = read()
        except Exception as error:
            unknown[f"torch.{name}"] = f"{type(error).__name__}: {error}"
    return {"facts": facts, "unknown": unknown}
