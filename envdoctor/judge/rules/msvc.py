"""Microsoft's compiler, which is the only one that nvcc and torch take on Windows."""

from collections.abc import Iterator

from ... import wording
from ...model import steps
from ..evidence import Evidence
from ..registry import Detection, rule
from .toolkit import BAD_COMPILER


def _release(msc_ver: int) -> str:
    return f"{msc_ver // 100}.{msc_ver % 100:02}"


@rule
def accepted_by_nvcc(e: Evidence) -> Iterator[Detection]:
    compiler, toolkit = e.facts.toolkit.nvcc_compiler, e.facts.toolkit.selected
    if not (e.torch.cuda and compiler and compiler.family == "msvc" and toolkit and toolkit.msvc):
        return
    flags = f"{e.facts.variable('NVCC_PREPEND_FLAGS')} {e.facts.variable('NVCC_APPEND_FLAGS')}"
    if "allow-unsupported-compiler" in flags or e.step(steps.building("nvcc")).passed:
        return
    oldest, newest = toolkit.msvc
    if oldest <= compiler.msc_ver <= newest:
        return
    taken = f"{_release(oldest)} to {_release(newest)}"
    yield BAD_COMPILER(
        f"Extensions will not build: the compiler is too {'old' if compiler.msc_ver < oldest else 'new'}.",
        [f"cl.exe is MSVC {compiler.version}; with CUDA {toolkit.version}, nvcc takes {taken}"],
        wording.older_msvc(newest),
    )
