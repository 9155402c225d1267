"""torch.compile and Triton. What they need and this machine lacks is a skip, so that a failure is theirs.

The manifest points their caches at the check's temporary folder.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shutil
import sysconfig
from typing import Any, Iterator

import torch

from ...api import Case, Skip, Tensors
from ...platforms import system
from .answers import INNER, ROWS


def _need_compiler(language: str, variable: str, *usual: str) -> None:
    """Both build a Python module at run time, with the program that the variable names or else a usual one."""
    programs = [os.environ[variable]] if os.environ.get(variable) else usual
    if not any(shutil.which(program) for program in programs):
        raise Skip(f"there is no {language} compiler ({' or '.join(programs)})")
    folders = sysconfig.get_path("include"), sysconfig.get_path("include", "posix_prefix")
    if not any(os.path.exists(os.path.join(folder, "Python.h")) for folder in folders):
        raise Skip("Python.h is missing")


def _need_triton() -> None:
    if torch.cuda.get_device_capability() < (7, 0):
        raise Skip("Triton needs compute capability 7.0")
    if not importlib.util.find_spec("triton"):
        raise Skip("Triton is not installed")
    _need_compiler("C", "CC", "gcc", "clang")


def triton(case: Case, given: Tensors) -> Tensors:
    _need_triton()
    from .triton_kernel import row_sums

    sums = given["left"].new_full((ROWS,), -1)
    row_sums[(ROWS,)](given["left"], given["right"], sums, INNER)
    return {"sums": sums}


@contextlib.contextmanager
def _gpus_hidden() -> Iterator[None]:
    """Even for the CPU, torch.compile starts CUDA if it sees a GPU, and that GPU may be another task's."""
    from unittest import mock

    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        yield


def torch_compile(case: Case, given: Tensors) -> Tensors:
    if not hasattr(torch, "compile"):
        raise Skip("before 2.0, torch has no torch.compile")
    left, right = given["left"].view(ROWS, INNER), given["right"].view(ROWS, INNER)
    if left.is_cuda:
        _need_triton()
        return {"sums": _compile_and_run(left, right)}
    _need_compiler("C++", "CXX", system.CXX)
    with _gpus_hidden():
        return {"sums": _compile_and_run(left, right)}


def _compile_and_run(left: Any, right: Any) -> Any:
    def row_sums(left: Any, right: Any) -> tuple[Any, bool]:
        return torch.relu(left * right).sum(dim=1), is_compiling()

    try:
        compiled = torch.compile(row_sums)
    except RuntimeError as error:
        if "Python" in str(error) and "supported" in str(error):
            raise Skip("this torch cannot compile under this version of Python") from None
        raise
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._dynamo.is_compiling
    try:
        sums, was_compiled = compiled(left, right)
    except Exception as error:
        # A finding quotes an error's first line, and the wrapper's says only that the back end raised.
        raise getattr(error, "inner_exception", error) from None
    if not was_compiled:
        raise Skip("torch.compile is switched off, or is set to hide its errors")
    return sums
