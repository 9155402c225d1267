"""Is each extension built for this torch, its CUDA and its C++ ABI?"""

from collections.abc import Iterable, Iterator

from packaging.specifiers import InvalidSpecifier

from ...gather import manifests
from ...model.needs import MatchingBuild
from ...model.packages import Binary, Package
from ...model.pins import allows_release
from ...model.report import Severity
from ...model.units import numbers
from ...tables.libraries import TOOLKIT_LIBRARY
from ...tables.projects import CUDA_IN_NAME
from ..binary_faults import all_faults, audited, first_fault, serious_failure, serious_failures
from ..evidence import Evidence
from ..registry import Detection, rule
from . import foundations
from .loading import OTHER_ABI, OTHER_CUDA, OTHER_TORCH, TRUNCATED, WRONG_COPY, shadows_behind

_MINOR_VERSIONS = [(major, minor) for major in (1, 2, 3) for minor in range(30)]
_TORCH_FOR_CUDA = r"(lib)?(c10|torch)_cuda"


@rule
def same_abi(e: Evidence) -> Iterator[Detection]:
    for package, severity in serious_failures(e):
        if not first_fault(package, "variant") and (seen := first_fault(package, "abi")):
            yield OTHER_ABI(
                f"{package.title} and this torch are built for different C++ ABIs.",
                [*seen, f"torch is built with _GLIBCXX_USE_CXX11_ABI={int(bool(e.torch.cxx11_abi))}"],
                MatchingBuild(package.name),
                package=package.name,
                severity=severity,
                follows=(*WRONG_COPY, *shadows_behind(e, package, seen), OTHER_CUDA),
            )


def _other_runtime(e: Evidence, binaries: Iterable[Binary]) -> list[str]:
    others = [binary for binary in binaries if binary.cuda and (binary.cuda,) != numbers(e.torch.cuda)[:1]]
    return [f"{binary.file} needs the CUDA {binary.cuda} runtime" for binary in others[:1]]


def _other_cuda(e: Evidence, package: Package) -> tuple[list[str], Severity]:
    """The evidence that it is built for another CUDA than a CUDA torch, if there is any."""
    failing, severity = serious_failure(e, package)
    if seen := first_fault(failing, "variant", about="CUDA"):
        return seen, severity
    named = CUDA_IN_NAME.fullmatch(package.name)
    lacking = first_fault(package, "library", about=TOOLKIT_LIBRARY)
    if named and lacking and not failing.binaries and (int(named["major"]),) != numbers(e.torch.cuda)[:1]:
        return [f"it is named for CUDA {named['major']}", *lacking], "warning"
    if first_fault(failing, "library", about=TOOLKIT_LIBRARY) and (seen := _other_runtime(e, failing.binaries)):
        return seen, severity
    # Two runtimes can share a process. That is a risk only for a file that also shares torch's streams and memory.
    beside_torch = [each for each in package.binaries if each.links != "cuda" and not each.refusals]
    manifest = manifests.of(package)
    refuses = manifest and manifest.refuses_other_cuda and not e.loaded(package)
    seen = _other_runtime(e, [*beside_torch, *(each for each in failing.binaries if each.links != "cuda")])
    return seen, "error" if refuses else "warning"


def _cuda_beside_cpu_torch(e: Evidence, package: Package) -> tuple[list[str], Severity]:
    """A CUDA build is in trouble only if it lacks what a CUDA torch would bring."""
    failing, severity = serious_failure(e, package)
    lacking = first_fault(failing, "library", about=f"{_TORCH_FOR_CUDA}|(lib)?cudart")
    if not lacking:
        return [], severity
    return _other_runtime(e, failing.binaries) or lacking, severity


@rule
def same_cuda(e: Evidence) -> Iterator[Detection]:
    if e.torch.hip:
        return
    for package in audited(e):
        if package.module == "torch":
            continue
        if e.torch.cuda:
            seen, severity = _other_cuda(e, package)
            summary = f"{package.title} and torch are built for different CUDA versions."
            torch_build = f"CUDA {e.torch.cuda}"
        else:
            seen, severity = _cuda_beside_cpu_torch(e, package)
            summary, torch_build = f"{package.title} is built for CUDA, and torch is not.", "the CPU"
        if seen:
            yield OTHER_CUDA(
                summary,
                [*seen, f"torch {e.torch.version} is built for {torch_build}"],
                MatchingBuild(package.name),
                package=package.name,
                severity=severity,
                follows=(*WRONG_COPY, *foundations.behind(e, package, ())),
            )


def _allows(specifier: str, torch: tuple[int, ...]) -> bool:
    try:
        return allows_release(specifier, torch)
    except InvalidSpecifier:
        return True


def _is_tied_to_one_torch(package: Package) -> bool:
    """A wide range of versions is mere caution. One version, with torch's C++ interface, is how it was built."""
    allowed = [minor for minor in _MINOR_VERSIONS if _allows(package.built_for or "", minor)]
    uses_cxx = any(each.links == "torch" and each.is_main for each in package.binaries)
    return len(allowed) <= 1 and uses_cxx


def _records_other_torch(e: Evidence, package: Package) -> bool:
    torch = numbers(e.torch.version)
    if not torch or not package.built_for or package.shadows or all(each.links == "cuda" for each in package.binaries):
        return False
    return not _allows(package.built_for, torch)


@rule
def same_torch(e: Evidence) -> Iterator[Detection]:
    """Every symbol can resolve in an extension that still crashes, so the recorded build counts too."""
    for package in audited(e):
        failing, severity = serious_failure(e, package)
        lacking = [fault.detail for fault in all_faults(failing, "variant") if fault.subject == "torch"]
        seen = lacking[:3] or first_fault(failing, "symbol")
        if not seen:
            severity = "warning"
        if _records_other_torch(e, package):
            if (seen or _is_tied_to_one_torch(package)) and not e.loaded(package):
                severity = "error"
            seen.insert(0, f"it was built for torch {package.built_for}; this is {e.torch.version}")
        if not seen:
            continue
        summary = f"{package.title} is built for another version of torch."
        if lacking:
            summary = f"{package.title} has no binary for this version of torch."
        yield OTHER_TORCH(
            summary,
            seen,
            MatchingBuild(package.name),
            package=package.name,
            severity=severity,
            follows=(*WRONG_COPY, TRUNCATED, *shadows_behind(e, package, seen), OTHER_CUDA, OTHER_ABI),
        )
