"""The binary audit's findings: reasons why torch or an extension would not load."""

from collections.abc import Iterable, Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ...gather import manifests
from ...model.facts import FaultKind, LoadFault, Package
from ...model.needs import MatchingBuild, Need, NewerLibstdcxx, SetVariable, SourceBuild
from ...model.report import Severity
from ...model.units import dotted, numbers
from ...probes.cuda import codes
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import driver, foundations, install
from .install import layer_of

WRONG_COPY = (install.SHADOWED, install.RIVALS)

TRUNCATED = Kind(
    "binary-truncated",
    "error",
    "extension",
    "A shared library is cut short, as by a full disk or a broken download.",
    WRONG_COPY,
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
OTHER_CUDA = Kind(
    "extension-cuda-mismatch",
    "error",
    "extension",
    "An extension is built for another major version of CUDA than torch, or for CUDA beside a CPU torch.",
    WRONG_COPY,
)
OTHER_ABI = Kind("extension-abi-mismatch", "error", "extension", "An extension and torch use different C++ ABIs.")
OTHER_TORCH = Kind(
    "extension-torch-mismatch",
    "error",
    "extension",
    "An extension needs symbols that this torch lacks, or records that it was built for another torch.",
)
LIBRARY_MISSING = Kind("library-missing", "error", "extension", "A library that a binary needs is absent, or too old.")
UNREADABLE = Kind(
    "binary-unreadable",
    "info",
    "extension",
    "The audit could not make sense of a file, so nothing is claimed about it.",
)
#: The package is not the build that this environment needs. It may then fail in any way at all.
WRONG_BUILD = (*WRONG_COPY, OTHER_CUDA, OTHER_ABI, OTHER_TORCH)
#: These keep a binary from loading. They give errors and crashes, and never a wrong answer.
_UNLOADABLE = (TRUNCATED, install.NOT_BUILT, GLIBC, LIBSTDCXX, LIBRARY_MISSING)

_TORCH_LIBRARIES = ("libtorch", "libc10")
_FRAGILE = (*_TORCH_LIBRARIES, "libcudnn", "libnccl")
_CUDA_PARTS = ("libc10_cuda", "libtorch_cuda")
_NEVER_OPTIONAL = (*_TORCH_LIBRARIES, "libcu", "libnv")


def _all_faults(package: Package, *kinds: FaultKind) -> list[LoadFault]:
    return [fault for binary in package.binaries for fault in binary.faults if fault.kind in kinds]


def _faults(package: Package, *kinds: FaultKind, about: str | tuple[str, ...] = "") -> list[str]:
    """The first such fault, as a line of evidence. A package's other files nearly always have the same."""
    for fault in _all_faults(package, *kinds):
        if fault.subject.startswith(about):
            return [f"{fault.subject}: {fault.detail}" if fault.kind == "truncated" else fault.detail]
    return []


def shadows_behind(e: Evidence, package: Package, said: Iterable[str]) -> Causes:
    """A shadowed library explains a failure if it lacks a symbol, is torch's own, or is named in what was said."""
    said = list(said)
    text = " ".join(said).lower()
    causes = []
    for user in filter(None, [package, e.facts.package("torch")]):
        for fault in _all_faults(user, "shadowed", "shadowed-symbol"):
            stem = fault.subject.partition(".")[0].removeprefix("lib").lower()
            fatal = fault.kind == "shadowed-symbol" and not e.loaded(user)
            if fatal or fault.subject.startswith(_TORCH_LIBRARIES) or stem in text:
                causes.append(LIBRARY_SHADOWED.of(user.name))
    return (*causes, *foundations.behind(e, package, said))


def cannot_load(e: Evidence, package: Package, said: Iterable[str]) -> Causes:
    """What the audit may have found that would explain this error or crash."""
    return (*WRONG_COPY, TRUNCATED, *shadows_behind(e, package, said), *WRONG_BUILD, *_UNLOADABLE)


def audited(e: Evidence) -> list[Package]:
    """With torch itself absent or damaged, every extension would look broken too."""
    torch = e.facts.package("torch")
    if not torch or not torch.binaries:
        return []
    if _faults(torch, "truncated", "library") and not e.loaded(torch):
        return [torch]
    return [package for package in e.facts.packages if package.binaries]


@rule
def shadowing(e: Evidence) -> Iterator[Detection]:
    for package in audited(e):
        severity: Severity
        if not e.loaded(package) and (seen := _faults(package, "shadowed-symbol")):
            severity = "error"
        elif seen := _faults(package, "shadowed", "shadowed-symbol", about=_FRAGILE):
            severity = "warning"
        elif seen := _faults(package, "shadowed", "shadowed-symbol"):
            severity = "info"
        else:
            continue
        yield LIBRARY_SHADOWED(
            f"LD_LIBRARY_PATH gives {package.name} a library that is not the environment's own.",
            seen,
            "Unload the module that sets it, or for this shell:",
            SetVariable("LD_LIBRARY_PATH", None),
            package=package.name,
            severity=severity,
        )


@rule
def stubs(e: Evidence) -> Iterator[Detection]:
    for package in audited(e):
        if (seen := _faults(package, "stub")) and e.facts.driver.init_code != codes.STUB_LIBRARY:
            summary = f"{package.name} loads a stub in place of the driver's libcuda."
            fix = "Link it again with no stubs folder in its RPATH."
            yield driver.STUB_LOADED(summary, seen, fix, package=package.name, severity="warning")


@rule
def whole_files(e: Evidence) -> Iterator[Detection]:
    for package in audited(e):
        name, layer = package.name, layer_of(package)
        if unknown := [f"{binary.file}: {binary.unknown}" for binary in package.binaries if binary.unknown]:
            yield UNREADABLE(f"Part of {name} could not be audited.", unknown[:2], package=name, layer=layer)
        if seen := _faults(package, "truncated"):
            summary, check = f"A file of {package.title} is cut short.", "Check that the disk is not full."
            yield TRUNCATED(summary, seen, check, MatchingBuild(name), package=name, layer=layer)


def _in_doubt(e: Evidence) -> list[Package]:
    """An import that worked overrules the audit, where it must have loaded every binary."""
    return [
        package
        for package in audited(e)
        if not (e.loaded(package) and (package.module == "torch" or len(package.binaries) == 1))
    ]


@rule
def system_libraries(e: Evidence) -> Iterator[Detection]:
    for package in _in_doubt(e):
        if seen := _faults(package, "version", about="GLIBC_"):
            need: Need | str = SourceBuild(package.name)
            if package.module == "torch":
                need = "Use an older torch, or a container with a newer system."
            yield GLIBC(f"{package.title} is built for a newer system than this one.", seen, need, package=package.name)
        if seen := _faults(package, "version", about=("GLIBCXX_", "CXXABI_")):
            summary = f"{package.title} needs a newer libstdc++ than the one that loads."
            yield LIBSTDCXX(summary, seen, NewerLibstdcxx(), package=package.name)


@rule
def needed_libraries(e: Evidence) -> Iterator[Detection]:
    for package in _in_doubt(e):
        # A package that we do not know may carry plug-ins for libraries that are optional.
        lacking = [any(fault.kind == "library" for fault in binary.faults) for binary in package.binaries]
        seen = _faults(package, "library", about="" if package.module or all(lacking) else _NEVER_OPTIONAL)
        seen = seen or _faults(package, "version", about=("lib", "GOMP", "OMP"))
        if seen:
            yield LIBRARY_MISSING(
                f"{package.title} needs a library that is not there.",
                seen,
                MatchingBuild(package.name),
                package=package.name,
                layer=layer_of(package),
                follows=(*WRONG_COPY, TRUNCATED, *shadows_behind(e, package, seen), OTHER_CUDA, OTHER_TORCH),
            )


@rule
def same_abi(e: Evidence) -> Iterator[Detection]:
    for package in _in_doubt(e):
        if seen := _faults(package, "abi"):
            yield OTHER_ABI(
                f"{package.title} is built for another C++ ABI than this torch.",
                [*seen, f"torch is built with _GLIBCXX_USE_CXX11_ABI={int(bool(e.torch.cxx11_abi))}"],
                MatchingBuild(package.name),
                package=package.name,
                follows=(*WRONG_COPY, *shadows_behind(e, package, seen), OTHER_CUDA),
            )


@rule
def same_cuda(e: Evidence) -> Iterator[Detection]:
    if e.torch.hip:
        return
    for package in audited(e):
        if package.module == "torch":
            continue
        others = [binary for binary in package.binaries if binary.cuda and (binary.cuda,) != numbers(e.torch.cuda)[:1]]
        seen = [f"{binary.file} needs the CUDA {binary.cuda} runtime" for binary in others[:1]]
        if e.torch.cuda:
            summary, torch_build = f"{package.title} is built for another CUDA than torch.", f"CUDA {e.torch.cuda}"
        else:
            # Beside a CPU torch, a CUDA build is in trouble only if it lacks what a CUDA torch would bring.
            lacking = _faults(package, "library", about=_CUDA_PARTS)
            if not lacking and not _faults(package, "library", about="libcudart"):
                continue
            seen = seen or lacking
            summary, torch_build = f"{package.title} is built for CUDA, and torch is not.", "the CPU"
        if seen:
            manifest = manifests.of(package)
            fatal = (manifest and manifest.refuses_other_cuda) or _faults(package, "library")
            yield OTHER_CUDA(
                summary,
                [*seen, f"torch {e.torch.version} is built for {torch_build}"],
                MatchingBuild(package.name),
                package=package.name,
                severity="error" if fatal and not e.loaded(package) else "warning",
            )


def _allows(specifier: str, torch: tuple[int, ...]) -> bool:
    """Patch releases of torch share an ABI, so any of this minor version will do."""
    try:
        wanted = SpecifierSet(specifier.partition("+")[0])
    except InvalidSpecifier:
        return True
    return any(wanted.filter(f"{dotted(torch[:2])}.{patch}" for patch in range(4)))


@rule
def same_torch(e: Evidence) -> Iterator[Detection]:
    """Every symbol can resolve in an extension that still crashes, so the recorded build counts too."""
    torch = numbers(e.torch.version)
    for package in audited(e):
        seen = _faults(package, "symbol")
        if torch and package.built_for and not package.shadows and not _allows(package.built_for, torch):
            seen.insert(0, f"it was built for torch {package.built_for}; this is {e.torch.version}")
        if seen:
            yield OTHER_TORCH(
                f"{package.title} is built for another version of torch.",
                seen,
                MatchingBuild(package.name),
                package=package.name,
                severity="warning" if e.loaded(package) else "error",
                follows=(*WRONG_COPY, TRUNCATED, *shadows_behind(e, package, seen), OTHER_CUDA, OTHER_ABI),
            )
