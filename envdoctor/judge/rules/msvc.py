"""Microsoft's compiler, which is the only one that nvcc and torch take on Windows."""

from collections.abc import Iterator

from ...model import steps
from ...model.units import numbers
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
    oldest, newest = map(_release, toolkit.msvc)
    version = numbers(compiler.version)[:2]
    if numbers(oldest) <= version <= numbers(newest):
        return
    toolset = newest.replace("19.", "14.")
    yield BAD_COMPILER(
        f"Extensions will not build: the compiler is too {'old' if version < numbers(oldest) else 'new'}.",
        [f"cl.exe is MSVC {compiler.version}; with CUDA {toolkit.version}, nvcc takes {oldest} to {newest}"],
        f"In the Visual Studio Installer, add the newest MSVC build tools up to v{toolset}. "
        "Then build in a prompt that vcvars64.bat has set up with -vcvars_ver= and that version.",
    )
