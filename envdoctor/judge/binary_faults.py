"""What several rules ask of the binary audit: which packages to judge, and their faults as lines of evidence."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..model.packages import Binary, FaultKind, LoadFault, Package
from ..model.units import listing
from . import load_failures
from .evidence import Evidence
from .load_failures import LoadFailure


def all_faults(package: Package, *kinds: FaultKind) -> list[LoadFault]:
    return [fault for binary in package.binaries for fault in binary.faults if fault.kind in kinds]


def first_fault(package: Package, *kinds: FaultKind, about: str | re.Pattern[str] = "") -> list[str]:
    """The first such fault whose subject matches, as a line of evidence. Other files nearly always have the same."""
    for fault in all_faults(package, *kinds):
        if re.match(about, fault.subject):
            return [f"{fault.subject}: {fault.detail}" if fault.kind == "truncated" else fault.detail]
    return []


def audited(e: Evidence) -> list[Package]:
    """With torch itself absent or damaged, every extension would look broken too."""
    torch = e.facts.package("torch")
    if not torch or not torch.binaries:
        return []
    if first_fault(torch, "truncated", "library") and not e.loaded(torch):
        return [torch]
    return [package for package in e.facts.packages if package.binaries]


def serious_failures(e: Evidence) -> Iterator[LoadFailure]:
    return (serious_failure(e, package) for package in audited(e))


def serious_failure(e: Evidence, package: Package) -> LoadFailure:
    """One that may cost more than a feature. If there is none, the package is left with no binaries."""
    failure = load_failures.of(e, package)
    if failure and failure.severity != "info":
        return failure
    return LoadFailure(replace(package, binaries=()), "warning")


def file_names(binaries: Iterable[Binary]) -> str:
    return listing(
        list(dict.fromkeys(re.split(r"\.(?:so|abi3|cpython|cp3|pyd|dll)", each.file)[0] for each in binaries)), 4
    )
