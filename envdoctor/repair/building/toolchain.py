"""Chooses an nvcc and a host compiler for a torch: the machine's own where they fit, else ones that need no root."""

import glob
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ... import wording
from ...model.facts import Facts
from ...model.machine import Card
from ...model.packages import Torch
from ...model.toolkit import Compiler, CudaToolkit
from ...model.units import dotted, numbers
from ...tables import cuda, gpus
from ...tables.wheels import Version
from .downloads import Download, conda_tool

#: The first CUDA release that accepts each gcc. Source: crt/host_config.h of each release.
_NEWEST_GCC: dict[Version, int] = {
    (0,): 8,
    (11, 0): 9,
    (11, 1): 10,
    (11, 4): 11,
    (12, 0): 12,
    (12, 4): 13,
    (12, 8): 14,
    (13, 0): 15,
}
#: The first torch whose headers need each gcc: for C++14, C++17 and C++20.
_OLDEST_GCC: dict[Version, int] = {(0,): 5, (2, 1): 9, (2, 12): 11}
#: From each glibc on, its math.h clashes with the toolkits before this one: over sinpi, then over rsqrt.
_OLDEST_CUDA_FOR_GLIBC: dict[Version, Version] = {(0,): (0,), (2, 41): (13, 0), (2, 42): (13, 2)}
#: An old gcc needs little of the libstdc++ that its output is loaded with.
_GCC_TO_DOWNLOAD = 11
#: From this release on, torch's wheels no longer bring cuRAND, which extensions such as torch-cluster include.
_WITHOUT_CURAND: Version = (2, 15)
_NO_CONDA = "put micromamba, mamba or conda on PATH, so that one can be taken from conda-forge"
Value = TypeVar("Value")


class CudaLibrary(NamedTuple):
    extra: str  # of NVIDIA's wheel cuda-toolkit
    conda: str
    header: str | None = None  # one that builds include, so a toolkit on the machine has to have it
    files_of_cuda_13: tuple[str, ...] = ()


_CURAND = CudaLibrary("curand", "libcurand-dev", "curand.h", ("libcurand.so.10",))
#: Those that torch's headers include, or that its CMake files look for.
ALL_LIBRARIES = (
    CudaLibrary("cublas", "libcublas-dev", "cublas_v2.h", ("libcublas.so.13", "libcublasLt.so.13")),
    CudaLibrary("cusparse", "libcusparse-dev", "cusparse.h", ("libcusparse.so.12",)),
    CudaLibrary("cusolver", "libcusolver-dev", "cusolverDn.h", ("libcusolver.so.12",)),
    _CURAND,
    CudaLibrary("cufft", "libcufft-dev", None, ("libcufft.so.12",)),
    CudaLibrary("nvrtc", "cuda-nvrtc-dev", None, ("libnvrtc.so.13",)),
    CudaLibrary("nvtx", "cuda-nvtx-dev"),
)


class Obstacle(Exception):
    """Why something cannot be built here, and what the user can do."""


@dataclass(frozen=True)
class Cuda:
    home: str
    version: Version
    newest_gcc: int
    newest_clang: int | None = None
    download: Download | None = None
    msvc: tuple[int, ...] = ()  # as CudaToolkit has it

    @property
    def title(self) -> str:
        if not self.download:
            return f"nvcc {dotted(self.version)} in {self.home}"
        return f"nvcc {dotted(self.version)} from " + ("conda-forge" if self.download.conda else "NVIDIA's wheels")


@dataclass(frozen=True)
class HostCompiler:
    c: str
    cxx: str
    title: str
    download: Download | None = None


def architectures(torch: Torch, cards: Sequence[Card]) -> list[int]:
    """For the GPUs at hand, else for what torch supports. A GPU newer than torch's CUDA gets the nearest one."""
    release = numbers(torch.cuda)
    known = [sm for sm, first in cuda.FIRST_RELEASE.items() if first <= release] or [70]
    oldest_family = min(torch.sms, default=0) // 10
    wanted = set()
    for card in cards:
        if card.sm // 10 < oldest_family:
            continue
        if cuda.FIRST_RELEASE.get(card.sm, ()) <= release:
            wanted.add(card.sm)
        else:
            wanted.add(max(sm for sm in known if sm < card.sm))
    return sorted(wanted or torch.sms or [75])


def arch_list(torch: Torch, cards: Sequence[Card]) -> str:
    """As TORCH_CUDA_ARCH_LIST takes it."""
    return ";".join(map(gpus.capability, architectures(torch, cards))) + "+PTX"


def toolkits(facts: Facts, torch: Torch, sms: Sequence[int], libraries: Sequence[CudaLibrary]) -> Iterator[Cuda]:
    """The best first. Each has these libraries itself."""
    wanted = numbers(torch.cuda)[:2]
    installed = [each for each in (facts.toolkit.selected, *facts.toolkit.others) if each]
    for toolkit in sorted(installed, key=lambda each: numbers(each.version) != wanted):
        if _fits(toolkit, wanted, sms) and not _lacks_any(toolkit, libraries):
            version = numbers(toolkit.version)
            newest_clang = cuda.TORCH_MAX_CLANG.get(version, toolkit.max_clang)
            newest_gcc = toolkit.max_gcc or entry_for(_NEWEST_GCC, version)
            yield Cuda(toolkit.home, version, newest_gcc, newest_clang, msvc=toolkit.msvc)
    if facts.system.windows:  # MSVC takes an installer in any case
        return
    name, machine, newest_gcc = f"cuda-{dotted(wanted)}", facts.system.machine or "", entry_for(_NEWEST_GCC, wanted)
    if wanted >= (13,):  # the earlier wheels that are called nvcc hold only ptxas
        home = f"nvidia/cu{wanted[0]}"
        parts = ",".join(["nvcc,cccl,crt,nvvm,cudart,profiler", *(each.extra for each in libraries)])
        files = [f"libcudart.so.{wanted[0]}", *(file for each in libraries for file in each.files_of_cuda_13)]
        # The wheels have neither the lib64 nor the unversioned names that a linker looks for.
        links = ("lib", f"{home}/lib64"), *((file, f"{home}/lib/{file.rpartition('.')[0]}") for file in files)
        download = Download(name, (f"cuda-toolkit[{parts}]=={dotted(wanted)}.*",), machine, links=links)
        yield Cuda(os.path.join(download.folder, home), wanted, newest_gcc, download=download)
    if wanted >= (12,) and (tool := conda_tool(facts.python)):
        specs = ["cuda-nvcc-impl", "cuda-cudart-dev", "cuda-driver-dev", "cuda-profiler-api"]
        specs += [each.conda for each in libraries]
        # torch only warns of another minor version, so a later one serves where a channel lacks the very one.
        later = [release for release in cuda.RELEASES if release > wanted and release[0] == wanted[0]]
        for release in (wanted, *later):
            pinned = (*specs, f"cuda-version={dotted(release)}")
            download = Download(f"cuda-{dotted(release)}", pinned, machine, tool)
            yield Cuda(download.folder, release, entry_for(_NEWEST_GCC, release), download=download)


def selecting(facts: Facts, toolkit: Cuda) -> dict[str, str]:
    """The variables that make a build take it. On Windows, CMake and Visual Studio read CUDA_PATH."""
    return dict.fromkeys(("CUDA_HOME", "CUDA_PATH") if facts.system.windows else ("CUDA_HOME",), toolkit.home)


def without_a_toolkit(facts: Facts, torch: Torch) -> str:
    """What the user can do where `toolkits` has none."""
    if facts.system.windows:
        install = f"Install CUDA Toolkit {torch.cuda} from developer.nvidia.com/cuda-toolkit-archive."
        return install if facts.toolkit.nvcc_compiler else f"{wording.INSTALL_MSVC} {install}"
    install = f"Install CUDA toolkit {torch.cuda} (on a cluster, load its module), and point CUDA_HOME at it"
    if numbers(torch.cuda) >= (12,):
        return f"{install}, or {_NO_CONDA}."
    return f"{install}. conda-forge has no nvcc before CUDA 12, but NVIDIA's runfile installs one without root."


def not_beside_torch(facts: Facts, torch: Torch) -> tuple[CudaLibrary, ...]:
    """The libraries that a toolkit has to supply. NVIDIA's wheels put the headers of the others beside torch."""
    package = facts.package("torch")
    from_conda = bool(package and package.installer == "conda")
    with_wheels = facts.system.machine in ("x86_64", None) and numbers(torch.version) >= (2, 2)
    if not with_wheels or from_conda or facts.system.windows:
        return ALL_LIBRARIES
    return (_CURAND,) if numbers(torch.version) >= _WITHOUT_CURAND else ()


def host_compiler(facts: Facts, torch: Torch, toolkit: Cuda | None) -> HostCompiler:
    """One that both torch and nvcc accept. Raises Obstacle."""
    if facts.system.windows:
        return _msvc(facts.toolkit.nvcc_compiler, toolkit)
    oldest, newest = entry_for(_OLDEST_GCC, numbers(torch.version)), toolkit.newest_gcc if toolkit else 99
    glibc = numbers((facts.system.libc or "").rpartition(" ")[2])
    if not toolkit or toolkit.version >= entry_for(_OLDEST_CUDA_FOR_GLIBC, glibc):
        found = facts.toolkit.compiler
        if found and _is_accepted(found, oldest, toolkit):
            title = f"{found.family} {dotted(numbers(found.version)[:1])}"
            return HostCompiler(_c_compiler(found.command), found.command, title)
        for version in range(min(newest, max(_NEWEST_GCC.values())), oldest - 1, -1):
            if shutil.which(f"g++-{version}") and shutil.which(f"gcc-{version}"):
                return HostCompiler(f"gcc-{version}", f"g++-{version}", f"gcc {version}")
    if facts.system.macos:
        raise Obstacle("There is no C++ compiler. Install Apple's with `xcode-select --install`.")
    version = min(max(_GCC_TO_DOWNLOAD, oldest), newest)
    tool = conda_tool(facts.python)
    if not tool:
        raise Obstacle(f"No C++ compiler here suits this torch and nvcc. Install g++ {version}, or {_NO_CONDA}.")
    machine = facts.system.machine or "x86_64"
    subdir = "linux-64" if machine == "x86_64" else f"linux-{machine}"
    sysroot = "2.28" if glibc >= (2, 28) else "2.17"
    download = Download(f"gcc-{version}", (f"gxx_impl_{subdir}={version}", f"sysroot_{subdir}={sysroot}"), "", tool)
    stem = os.path.join(download.folder, "bin", f"{machine}-conda-linux-gnu-")
    return HostCompiler(stem + "gcc", stem + "g++", f"gcc {version} from conda-forge", download)


def _msvc(found: Compiler | None, toolkit: Cuda | None) -> HostCompiler:
    if not found:
        raise Obstacle(f"There is no cl.exe. {wording.INSTALL_MSVC}")
    title = f"MSVC {dotted(numbers(found.version)[:2])}"
    if toolkit and toolkit.msvc and not toolkit.msvc[0] <= found.msc_ver <= toolkit.msvc[1]:
        raise Obstacle(f"nvcc {dotted(toolkit.version)} rejects {title}. {wording.older_msvc(toolkit.msvc[1])}")
    return HostCompiler(found.command, found.command, title)


def entry_for(table: Mapping[Version, Value], version: Version) -> Value:
    """The entry that holds for a version, in a table of the versions from which each holds."""
    return table[max((since for since in table if since <= version), default=min(table))]


def _fits(toolkit: CudaToolkit, wanted: Version, sms: Sequence[int]) -> bool:
    """torch refuses another major version only."""
    has_targets = not toolkit.targets or set(sms) <= set(toolkit.targets)
    return toolkit.headers and numbers(toolkit.version)[:1] == wanted[:1] and has_targets


def _lacks_any(toolkit: CudaToolkit, libraries: Sequence[CudaLibrary]) -> bool:
    def has(header: str) -> bool:
        folders = "include", "targets/*/include"
        return any(glob.glob(os.path.join(glob.escape(toolkit.home), folder, header)) for folder in folders)

    return any(not has(each.header) for each in libraries if each.header) and has("cuda_runtime.h")


def _is_accepted(compiler: Compiler, oldest_gcc: int, toolkit: Cuda | None) -> bool:
    major = next(iter(numbers(compiler.version)), 0)
    if compiler.family == "gcc":
        return major >= oldest_gcc and (not toolkit or major <= toolkit.newest_gcc)
    return compiler.family == "clang" and (not toolkit or major <= (toolkit.newest_clang or 0))


def _c_compiler(cxx: str) -> str:
    """The one that goes with it. torch hands CC to nvcc, which takes neither another version nor a ccache in front."""
    folder, name = os.path.split(cxx.split()[-1] if not os.path.exists(cxx) else cxx)
    return os.path.join(folder, name.replace("clang++", "clang").replace("g++", "gcc").replace("c++", "cc"))
