"""Is the C++ compiler one that nvcc and torch accept? On Windows that can only be Microsoft's."""

from collections.abc import Iterator

from ... import wording
from ...model import steps
from ...model.needs import HostCompiler
from ...model.toolkit import Compiler, CudaToolkit
from ...model.units import numbers
from ...tables import cuda
from ..evidence import Evidence
from ..registry import Detection, Kind, rule

BAD_COMPILER = Kind(
    "compiler-unsupported", "warning", "toolkit", "nvcc or torch rejects this version of gcc, clang or MSVC."
)


def _nvcc_takes_it_anyway(e: Evidence) -> bool:
    flags = f"{e.facts.variable('NVCC_PREPEND_FLAGS')} {e.facts.variable('NVCC_APPEND_FLAGS')}"
    return "allow-unsupported-compiler" in flags or e.step(steps.building("nvcc")).passed


def _too_new(compiler: Compiler | None, toolkit: CudaToolkit, judge: str) -> Detection | None:
    """`judge` is nvcc or torch, which has a table of its own."""
    if not compiler:
        return None
    newest = {"gcc": toolkit.max_gcc, "clang": toolkit.max_clang}.get(compiler.family)
    if compiler.family == "clang" and judge == "torch":
        newest = cuda.TORCH_MAX_CLANG.get(numbers(toolkit.version)[:2], newest)
    if not newest or numbers(compiler.version)[:1] <= (newest,):
        return None
    limit = f"with CUDA {toolkit.version}, {judge} takes up to {newest}"
    return BAD_COMPILER(
        "Extensions will not build: the compiler is too new.",
        [f"{compiler.command} is {compiler.family} {compiler.version}; {limit}"],
        HostCompiler(compiler.family, newest, "older"),
    )


def _too_old(compiler: Compiler | None, torch: str | None) -> Detection | None:
    if compiler and compiler.family == "gcc" and numbers(torch) >= (2, 13) and () < numbers(compiler.version) < (11,):
        seen = [f"{compiler.command} is gcc {compiler.version}; torch {torch} needs C++20, and so gcc 11"]
        return BAD_COMPILER(
            "Extensions will not build: the compiler is too old.", seen, HostCompiler("gcc", 11, "later")
        )
    return None


@rule
def right_compiler(e: Evidence) -> Iterator[Detection]:
    tools, found = e.facts.toolkit, None
    if tools.selected and e.torch.cuda:
        if not _nvcc_takes_it_anyway(e):
            found = _too_new(tools.nvcc_compiler, tools.selected, "nvcc")
        if e.facts.variable("TORCH_DONT_CHECK_COMPILER_ABI") is None and numbers(e.torch.version) >= (1, 12):
            found = found or _too_new(tools.compiler, tools.selected, "torch")
    if found := found or _too_old(tools.compiler, e.torch.version):
        yield found


def _release(msc_ver: int) -> str:
    return f"{msc_ver // 100}.{msc_ver % 100:02}"


@rule
def right_msvc(e: Evidence) -> Iterator[Detection]:
    compiler, toolkit = e.facts.toolkit.nvcc_compiler, e.facts.toolkit.selected
    if not (e.torch.cuda and compiler and compiler.family == "msvc" and toolkit and toolkit.msvc):
        return
    oldest, newest = toolkit.msvc
    if oldest <= compiler.msc_ver <= newest or _nvcc_takes_it_anyway(e):
        return
    taken = f"{_release(oldest)} to {_release(newest)}"
    yield BAD_COMPILER(
        f"Extensions will not build: the compiler is too {'old' if compiler.msc_ver < oldest else 'new'}.",
        [f"cl.exe is MSVC {compiler.version}; with CUDA {toolkit.version}, nvcc takes {taken}"],
        wording.older_msvc(newest),
    )
