"""The binary audit's findings: reasons why torch or an extension would not load."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...model.install import Provider
from ...model.needs import Ffmpeg, MatchingBuild, Need, NewerLibstdcxx, SetVariable, SourceBuild, TorchForGpus
from ...model.packages import Package
from ...model.report import Severity
from ...probes.cuda import codes
from ...tables import dlls
from ...tables.libraries import FFMPEG_LIBRARY, TORCH_LIBRARY
from .. import load_failures, suspects
from ..binary_faults import all_faults, audited, file_names, first_fault, serious_failures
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
FEATURE_LOST = Kind(
    "extension-feature-unavailable",
    "info",
    "extension",
    "One of a package's files cannot load here, or is for newer GPUs. That costs its feature, and nothing else.",
)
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

_FRAGILE = re.compile(f"{TORCH_LIBRARY.pattern}|libcudnn|libnccl")
#: Since FFmpeg 4, each major release has raised these libraries' versions by one.
_AHEAD_OF_FFMPEG = {"avutil": 52, "avcodec": 54}


def shadows_behind(e: Evidence, package: Package, said: Iterable[str]) -> Causes:
    """A shadowed library explains a failure if it lacks a symbol, is torch's own, or is named in what was said."""
    said = list(said)
    text = " ".join(said).lower()
    causes = []
    for user in filter(None, [package, e.facts.package("torch")]):
        for fault in all_faults(user, "shadowed", "shadowed-symbol"):
            stem = fault.subject.partition(".")[0].removeprefix("lib").lower()
            fatal = fault.kind == "shadowed-symbol" and not e.loaded(user)
            if fatal or TORCH_LIBRARY.match(fault.subject) or stem in text:
                causes.append(LIBRARY_SHADOWED.of(user.name))
    return (*causes, *foundations.behind(e, package, said))


def cannot_load(e: Evidence, package: Package, said: Iterable[str]) -> Causes:
    """What the audit may have found that would explain this error or crash."""
    return (*WRONG_COPY, TRUNCATED, *shadows_behind(e, package, said), *WRONG_BUILD, *_UNLOADABLE)


def _main_part(package: Package) -> Package:
    return replace(package, binaries=tuple(binary for binary in package.binaries if binary.is_main))


@rule
def shadowing(e: Evidence) -> Iterator[Detection]:
    for package in audited(e):
        severity: Severity
        if not e.loaded(package) and (seen := first_fault(_main_part(package), "shadowed-symbol")):
            severity = "error"
        elif seen := first_fault(package, "shadowed", "shadowed-symbol", about=_FRAGILE):
            severity = "warning"
        elif seen := first_fault(package, "shadowed", "shadowed-symbol"):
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
        if (seen := first_fault(package, "stub")) and e.facts.driver.init_code != codes.STUB_LIBRARY:
            summary = f"{package.name} loads a stub in place of the driver's libcuda."
            fix = "Link it again with no stubs folder in its RPATH."
            yield driver.STUB_LOADED(summary, seen, fix, package=package.name, severity="warning")


@rule
def whole_files(e: Evidence) -> Iterator[Detection]:
    for package in audited(e):
        name, layer = package.name, layer_of(package)
        if unknown := [f"{binary.file}: {binary.unknown}" for binary in package.binaries if binary.unknown]:
            yield UNREADABLE(f"Part of {name} could not be audited.", unknown[:2], package=name, layer=layer)
        if seen := first_fault(package, "truncated"):
            summary, check = f"A file of {package.title} is cut short.", "Check that the disk is not full."
            follows = (*WRONG_COPY, *foundations.behind(e, package, seen))
            again = suspects.put_back(e, Provider(name, package.version, package.installer == "conda"))
            yield TRUNCATED(summary, seen, check, again, package=name, layer=layer, follows=follows)


def _to_get_libraries(package: Package) -> Need | str:
    if first_fault(package, "library", "version", about=dlls.VISUAL_CXX):
        return f"Install the latest Microsoft Visual C++ runtime, from {dlls.VISUAL_CXX_INSTALLER}"
    if not first_fault(package, "library", about=FFMPEG_LIBRARY):
        return MatchingBuild(package.name)
    for fault in all_faults(package, "library"):
        if found := re.search(r"(avutil|avcodec)(?:\.so\.|-)(\d+)", fault.subject):
            return Ffmpeg(package.name, int(found[2]) - _AHEAD_OF_FFMPEG[found[1]])
    return Ffmpeg(package.name)


@rule
def optional_files(e: Evidence) -> Iterator[Detection]:
    for whole in audited(e):
        failure = load_failures.of(e, whole)
        if not failure or failure.severity != "info":
            continue
        package = failure.package
        advice = [_to_get_libraries(package)] if first_fault(package, "library", about=FFMPEG_LIBRARY) else []
        yield FEATURE_LOST(
            f"{package.title} has to do without {file_names(package.binaries)}. Its other features are not affected.",
            [binary.refusals[0].detail for binary in package.binaries][:3],
            *advice,
            package=package.name,
            follows=[OTHER_CUDA],
        )


@rule
def system_libraries(e: Evidence) -> Iterator[Detection]:
    for package, severity in serious_failures(e):
        if seen := first_fault(package, "version", about="GLIBC_"):
            needs: list[Need | str] = [SourceBuild(package.name)]
            if package.module == "torch":
                needs = ["Use a container with a newer system, or an older torch:", TorchForGpus()]
            summary = f"{package.title} is built for a newer system than this one."
            yield GLIBC(summary, seen, *needs, package=package.name, severity=severity)
        if seen := first_fault(package, "version", about="GLIBCXX_|CXXABI_"):
            summary = f"{package.title} needs a newer libstdc++ than the one that loads."
            follows = (GLIBC, *foundations.behind(e, package, ()))
            yield LIBSTDCXX(summary, seen, NewerLibstdcxx(), package=package.name, severity=severity, follows=follows)


@rule
def needed_libraries(e: Evidence) -> Iterator[Detection]:
    for package, severity in serious_failures(e):
        if seen := first_fault(package, "library") or first_fault(package, "version", about=r"lib|GOMP|OMP|.*\.dll"):
            yield LIBRARY_MISSING(
                f"{package.title} needs a shared library that is missing or too old.",
                seen,
                _to_get_libraries(package),
                package=package.name,
                severity=severity,
                layer=layer_of(package),
                follows=(*WRONG_COPY, TRUNCATED, *shadows_behind(e, package, seen), OTHER_CUDA, OTHER_TORCH),
            )
