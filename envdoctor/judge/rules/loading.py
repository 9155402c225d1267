"""The binary audit's findings: reasons why torch or an extension would not load."""

from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ...model.facts import Package
from ...model.report import Finding, Severity
from ...model.units import dotted, numbers
from ...probes.catalog import LIBRARIES
from ...repair import commands as fixes
from ..evidence import Evidence
from ..registry import Kind, rule
from . import driver, install
from .install import layer_of, title

_WRONG_COPY = (install.SHADOWED, install.RIVALS)

TRUNCATED = Kind(
    "binary-truncated",
    "error",
    "extension",
    "A shared library is cut short, as by a full disk or a broken download.",
    _WRONG_COPY,
)
LIBRARY_SHADOWED = Kind(
    "library-shadowed",
    "error",
    "system",
    "LD_LIBRARY_PATH puts another copy ahead of the environment's own library. An error when it lacks a symbol, "
    "a warning for torch's libraries, cuDNN and NCCL, and otherwise a note.",
)
GLIBC = Kind("glibc-too-old", "error", "system", "A binary needs a newer glibc than this system has.")
LIBSTDCXX = Kind(
    "libstdcxx-too-old", "error", "system", "A binary needs a newer libstdc++ than the one that loads.", (GLIBC,)
)
_FIRST = (*_WRONG_COPY, TRUNCATED, LIBRARY_SHADOWED)
OTHER_CUDA = Kind(
    "extension-cuda-mismatch",
    "error",
    "extension",
    "An extension is built for another major version of CUDA than torch, or for CUDA beside a CPU torch.",
    _FIRST,
)
OTHER_ABI = Kind(
    "extension-abi-mismatch",
    "error",
    "extension",
    "An extension and torch use different C++ ABIs.",
    (*_FIRST, OTHER_CUDA),
)
OTHER_TORCH = Kind(
    "extension-torch-mismatch",
    "error",
    "extension",
    "An extension needs symbols that this torch lacks, or records that it was built for another torch.",
    (*_FIRST, OTHER_CUDA, OTHER_ABI),
)
LIBRARY_MISSING = Kind(
    "library-missing",
    "error",
    "extension",
    "A library that a binary needs is absent, or too old.",
    (*_FIRST, OTHER_CUDA, OTHER_TORCH),
)
UNREADABLE = Kind(
    "binary-unreadable",
    "info",
    "extension",
    "The audit could not make sense of a file, so nothing is claimed about it.",
)
CANNOT_LOAD = (*_FIRST, install.NOT_BUILT, GLIBC, LIBSTDCXX, OTHER_CUDA, OTHER_ABI, OTHER_TORCH, LIBRARY_MISSING)

_FRAGILE = ("libtorch", "libc10", "libcudnn", "libnccl")
_CUDA_PARTS = ("libc10_cuda", "libtorch_cuda")
_NEVER_OPTIONAL = ("libtorch", "libc10", "libcu", "libnv")


def _faults(package: Package, *kinds: str, about: str | tuple[str, ...] = "") -> list[str]:
    """The first such fault, as a line of evidence. A package's other files nearly always have the same."""
    return [
        f"{fault.subject}: {fault.detail}" if fault.kind == "truncated" else fault.detail
        for binary in package.binaries
        for fault in binary.faults
        if fault.kind in kinds and fault.subject.startswith(about)
    ][:1]


def audited(e: Evidence) -> list[Package]:
    """With torch itself absent or damaged, every extension would look broken too."""
    torch = e.facts.package("torch")
    if not torch or not torch.binaries:
        return []
    return (
        [torch]
        if _faults(torch, "truncated", "library") and not e.loaded(torch)
        else [p for p in e.facts.packages if p.binaries]
    )


@rule
def shadowing(e: Evidence) -> Iterator[Finding]:
    fix = fixes.lines("Unload the module that sets it, or for this shell:", fixes.command("unset", "LD_LIBRARY_PATH"))
    for package in audited(e):
        harmful = [] if e.loaded(package) else _faults(package, "shadowed-symbol")
        risky = _faults(package, "shadowed", "shadowed-symbol", about=_FRAGILE)
        if seen := harmful or risky or _faults(package, "shadowed", "shadowed-symbol"):
            severity: Severity = "error" if harmful else "warning" if risky else "info"
            summary = f"LD_LIBRARY_PATH gives {package.name} a library that is not the environment's own."
            yield LIBRARY_SHADOWED(summary, seen, fix, package=package.name, severity=severity)
        if (seen := _faults(package, "stub")) and e.facts.driver.init_code != driver.STUB:
            yield driver.STUB_LOADED(
                f"{package.name} loads a stub in place of the driver's libcuda.",
                seen,
                "Link it again with no stubs folder in its RPATH.",
                package=package.name,
                severity="warning",
            )


@rule
def loads(e: Evidence) -> Iterator[Finding]:
    for package in audited(e):
        name, layer = package.name, layer_of(package)
        if unknown := [f"{binary.file}: {binary.unknown}" for binary in package.binaries if binary.unknown]:
            yield UNREADABLE(f"Part of {name} could not be audited.", unknown[:2], package=name, layer=layer)
        if seen := _faults(package, "truncated"):
            yield TRUNCATED(
                f"A file of {title(package)} is cut short.",
                seen,
                fixes.lines("Check that the disk is not full.", fixes.reinstall(e, package)),
                package=name,
                layer=layer,
            )
        if e.loaded(package) and (package.module == "torch" or len(package.binaries) == 1):
            continue
        if seen := _faults(package, "version", about="GLIBC_"):
            fix = (
                "Use an older torch, or a container with a newer system."
                if package.module == "torch"
                else fixes.build_from_source(e, package)
            )
            yield GLIBC(f"{title(package)} is built for a newer system than this one.", seen, fix, package=name)
        if seen := _faults(package, "version", about=("GLIBCXX_", "CXXABI_")):
            fix = (
                fixes.conda(e, "libstdcxx-ng>=13")
                if e.facts.python.conda
                else "Load the gcc module that it was built with, so that its libstdc++ is on LD_LIBRARY_PATH."
            )
            yield LIBSTDCXX(
                f"{title(package)} needs a newer libstdc++ than the one that loads.", seen, fix, package=name
            )
        if seen := _faults(package, "abi"):
            seen.append(f"torch is built with _GLIBCXX_USE_CXX11_ABI={int(bool(e.torch.cxx11_abi))}")
            yield OTHER_ABI(
                f"{title(package)} is built for another C++ ABI than this torch.",
                seen,
                fixes.reinstall(e, package),
                package=name,
            )
        # A package that we do not know may carry plug-ins for libraries that are optional.
        essential = package.module or all(
            any(fault.kind == "library" for fault in binary.faults) for binary in package.binaries
        )
        seen = _faults(package, "library", about="" if essential else _NEVER_OPTIONAL)
        if seen := seen or _faults(package, "version", about=("lib", "GOMP", "OMP")):
            yield LIBRARY_MISSING(
                f"{title(package)} needs a library that is not there.",
                seen,
                fixes.reinstall(e, package),
                package=name,
                layer=layer,
            )


@rule
def same_cuda(e: Evidence) -> Iterator[Finding]:
    torch_cuda = numbers(e.torch.cuda)[:1]
    for package in audited(e):
        if package.module == "torch" or e.torch.hip:
            continue
        others = [binary for binary in package.binaries if binary.cuda and (binary.cuda,) != torch_cuda]
        parts = [] if torch_cuda else _faults(package, "library", about=_CUDA_PARTS)
        if not parts and not (others and (torch_cuda or _faults(package, "library", about="libcudart"))):
            continue
        row = LIBRARIES.get(package.module or "")
        refuses = (
            bool(row and (row.pyg_wheels or row.name == "torchvision")) and package.module != "pyg_lib"
        )  # on import
        fatal = (refuses or _faults(package, "library")) and not e.loaded(package)
        seen = [f"{binary.file} needs the CUDA {binary.cuda} runtime" for binary in others[:1]] or parts
        seen.append(f"torch {e.torch.version} is built for {f'CUDA {e.torch.cuda}' if torch_cuda else 'the CPU'}")
        summary = (
            f"{title(package)} is built for {'another CUDA than torch' if torch_cuda else 'CUDA, and torch is not'}."
        )
        yield OTHER_CUDA(
            summary, seen, fixes.reinstall(e, package), package=package.name, severity=None if fatal else "warning"
        )


def _allows(specifier: str, torch: tuple[int, ...]) -> bool:
    """Patch releases of torch share an ABI, so any of this minor version will do."""
    try:
        return any(
            SpecifierSet(specifier.partition("+")[0]).filter(f"{dotted(torch[:2])}.{patch}" for patch in range(4))
        )
    except InvalidSpecifier:
        return True


@rule
def same_torch(e: Evidence) -> Iterator[Finding]:
    """Every symbol can resolve in an extension that still crashes, so the recorded build counts too."""
    torch = numbers(e.torch.version)
    for package in audited(e):
        symbols = _faults(package, "symbol")
        recorded = torch and package.built_for and not package.shadows and not _allows(package.built_for, torch)
        if symbols or recorded:
            seen = [
                f"it was built for torch {package.built_for}; this is {e.torch.version}" if recorded else None,
                *symbols,
            ]
            summary = f"{title(package)} is built for another version of torch."
            yield OTHER_TORCH(
                summary,
                seen,
                fixes.reinstall(e, package),
                package=package.name,
                severity="warning" if e.loaded(package) else None,
            )
