"""What it costs a package that some of its binaries would not load: everything, perhaps everything, or one feature."""

from dataclasses import replace
from typing import NamedTuple

from ..model.packages import Binary, Package
from ..model.report import Severity
from ..tables.libraries import TOOLKIT_LIBRARY, TORCH_LIBRARY
from .causes import SEVERITIES
from .evidence import Evidence


class LoadFailure(NamedTuple):
    """`package` is cut down to the binaries that cost it most. `info` means that only a feature is lost."""

    package: Package
    severity: Severity


def of(e: Evidence, package: Package) -> LoadFailure | None:
    if package.module == "torch" and e.loaded(package):
        return None
    binaries = [
        replace(each, faults=()) if each.unique_name in package.loaded_files else each for each in package.binaries
    ]
    costs = {binary: _cost(e, package, binary, binaries) for binary in binaries if binary.refusals}
    if not costs:
        return None
    worst = min(costs.values(), key=SEVERITIES.index)
    return LoadFailure(replace(package, binaries=tuple(each for each in costs if costs[each] == worst)), worst)


def _cost(e: Evidence, package: Package, binary: Binary, binaries: list[Binary]) -> Severity:
    if package.module == "torch" or _seen_to_fail(e, package, binary):
        return "error"
    predicted = _predicted(binary, binaries)
    if predicted == "error" and binary.role == "tried":
        predicted = "warning"
    if binary.links == "cuda" and (binary.role != "required" or e.loaded(package)):
        # Such a file is loaded only once there is a GPU, so an import says nothing about it.
        return "warning" if predicted == "error" and not e.cards else predicted
    if not e.loaded(package):
        return predicted
    tried = any(failed.file == binary.unique_name for failed in package.failed_loads)
    if predicted == "info" or (binary.has("variant") and not tried):
        return "info"
    return "warning"


def _seen_to_fail(e: Evidence, package: Package, binary: Binary) -> bool:
    """The import or a probe failed, in words that name this file or a library that it lacks."""
    step = e.import_of(package)
    said = [probe.detail for probe in e.failures(package)]
    if step.failed:
        said.append(step.detail)
    names = [binary.file, *(fault.subject for fault in binary.refusals if fault.kind == "library")]
    return any(name in text for name in names for text in said)


def _predicted(binary: Binary, binaries: list[Binary]) -> Severity:
    if binary.role == "required" and _is_certain(binary):
        return "error"
    main = [each for each in binaries if each.is_main]
    main = [each for each in main if each.links != "cuda"] or main
    if binary not in main:
        return "info"
    if _are_plug_ins(main):
        return "warning"
    if all(each.refusals for each in main) and (binary.role == "required" or all(map(_is_certain, main))):
        return "error"
    # Files are built together, so a fault of the build that most of them have is the package's.
    misbuilt = [each for each in main if _is_misbuilt(each)]
    if binary in misbuilt and 2 * len(misbuilt) > len(main):
        return "error"
    return "info" if all(fault.kind == "library" for fault in binary.refusals) else "warning"


def _are_plug_ins(binaries: list[Binary]) -> bool:
    """Each lacks libraries, but none is lacked by all: one is for TensorFlow, say, and another for MPI."""
    lacking = [{fault.subject for fault in each.refusals if fault.kind == "library"} for each in binaries]
    if not all(lacking) or set.intersection(*lacking):
        return False
    return not any(TOOLKIT_LIBRARY.match(name) or TORCH_LIBRARY.match(name) for name in set.union(*lacking))


def _is_misbuilt(binary: Binary) -> bool:
    lacks_cuda = any(fault.kind == "library" and TOOLKIT_LIBRARY.match(fault.subject) for fault in binary.faults)
    return binary.has("symbol", "abi", "version") or (binary.links == "cuda" and lacks_cuda)


def _is_certain(binary: Binary) -> bool:
    """A variant that is named for another torch may load all the same, or may not be needed."""
    return any(fault.kind != "variant" for fault in binary.refusals)
