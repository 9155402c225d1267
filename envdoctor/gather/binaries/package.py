"""Audits the binaries of one package together, as the package itself would load them."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...model.packages import Binary, LoadFault, Role, Torch
from ...tables import dlls as known_dlls
from ..disk import names_in
from . import audit, dlls, python_code, variants
from .audit import AnyProcess
from .variants import Variant

#: NVIDIA's own libraries, which some wheels carry a copy of under a changed name.
_NVIDIA_COPY = re.compile(
    r"lib(cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp|nv)\w*[-.]"
    f"|{known_dlls.TOOLKIT.pattern}",
    re.IGNORECASE,
)
_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH")


@dataclass(frozen=True)
class Surroundings:
    """What a package is loaded into."""

    process: AnyProcess  # with torch in it
    torch: Torch
    sites: Sequence[str]


@dataclass(frozen=True)
class Contents:
    """A package's files, and what is known of it besides."""

    paths: Sequence[str]  # all of its binaries
    audited: Sequence[str]  # those to judge
    #: The binaries of the distributions that it requires. Asked for only when a library is not found.
    of_requirements: Callable[[], Iterable[str]] = tuple
    all_required: bool = False  # its manifest says that it cannot work without any of them
    requires_torch: bool = False
    named_for_gpu: bool = False  # as onnxruntime-gpu and cupy-cuda12x are


def worth_auditing(path: str) -> bool:
    return audit.linkage(path) is not None and not _NVIDIA_COPY.match(os.path.basename(path))


def binaries(contents: Contents, surroundings: Surroundings) -> tuple[Binary, ...]:
    """Of a family of variants, only those that would be loaded here are returned."""
    return _PackageAudit(contents, surroundings).run()


class _PackageAudit:
    def __init__(self, contents: Contents, surroundings: Surroundings) -> None:
        self.contents, self.process, self.torch = contents, surroundings.process, surroundings.torch
        self.sites = surroundings.sites
        self.families = variants.families(contents.paths)
        self.links = {path: audit.linkage(path) for path in contents.audited}
        self._faults: dict[str, tuple[LoadFault, ...]] = {}

    def run(self) -> tuple[Binary, ...]:
        chosen: dict[Variant, Binary] = {}
        for family in self.families:
            if not any(variant.path in self.links for variant in family):
                continue
            choice = variants.choose(family, self.torch, self.loads)
            for variant in choice.variants:
                faults = self.faults_with(variant, choice.fault)
                binary = audit.describe(variant.path, os.path.basename(variant.path), faults)
                chosen[variant] = replace(binary, one_for_each_torch=len({each.torch for each in family}) > 1)
        required = self.required(chosen)
        return tuple(
            replace(
                binary,
                faults=binary.faults + _inherited(variant, chosen),
                role="required" if variant.path in required else self.role(variant, binary),
            )
            for variant, binary in chosen.items()
        )

    def faults_with(self, variant: Variant, none_named: LoadFault | None) -> tuple[LoadFault, ...]:
        if not none_named:
            return self.faults(variant)
        if none_named.subject == "torch":
            return (none_named,)  # a file for another torch is never tried, so its own faults do not matter
        if self.loads(variant) and not self.uses_torch:
            return self.faults(variant)  # it may choose by the driver, or by the libraries that it finds
        return (none_named, *self.faults(variant))

    def loads(self, variant: Variant) -> bool:
        return not any(fault.stops_loading for fault in self.faults(variant))

    def faults(self, variant: Variant) -> tuple[LoadFault, ...]:
        if variant.path not in self._faults:
            faults = audit.faults(variant.path, self.process.copy())
            if faults:
                faults = audit.faults(variant.path, self.after_preloading(variant))
            self._faults[variant.path] = faults
        return self._faults[variant.path]

    def after_preloading(self, variant: Variant) -> AnyProcess:
        """The process once the package has done all that it might to help this file load."""
        process = self.process.copy()
        process.preloaded = dict(self.brought_in)
        process.last_resort = dict(self.of_requirements)
        widens_search = isinstance(process, dlls.DllProcess) and self.widens_dll_search
        if widens_search:
            process.last_resort = {**dlls.within_reach(), **process.last_resort}
        if widens_search or self.loads_libraries:
            siblings = [each for family in self.families for each in family if _go_together(each, variant)]
            process.preloaded.update(audit.by_library_name(each.path for each in siblings))
            process.last_resort.update(_toolkit_libraries())
            process.exporters = [each.path for each in siblings if each.family != variant.family]
        return process

    @cached_property
    def brought_in(self) -> dict[str, str]:
        """The package's own libraries that one of its files finds unaided, and so loads for all the rest."""
        own = set(map(os.path.realpath, self.contents.paths))
        found: dict[str, str] = {}
        for family in self.families:
            if len(family) == 1:
                for name, path in audit.dependencies(family[0].path, self.process.copy()).items():
                    if os.path.realpath(path) in own:
                        found[name] = path
        return found

    @cached_property
    def of_requirements(self) -> dict[str, str]:
        return {os.path.normcase(os.path.basename(path)): path for path in self.contents.of_requirements()}

    @cached_property
    def packages(self) -> set[str]:
        return set(filter(None, (python_code.top_package(path, self.sites) for path in self.contents.paths)))

    @cached_property
    def loads_libraries(self) -> bool:
        return any(map(python_code.loads_libraries, self.packages))

    @cached_property
    def widens_dll_search(self) -> bool:
        return any(python_code.mentions(package, python_code.WIDENS_DLL_SEARCH) for package in self.packages)

    def required(self, chosen: dict[Variant, Binary]) -> set[str]:
        if self.contents.all_required:
            return {variant.path for variant in chosen if not variant.for_one_gpu}
        if not any(binary.refusals or variant.for_one_gpu for variant, binary in chosen.items()):
            return set()  # nothing hangs on the answer, which takes time to find
        return self.always_loaded

    @cached_property
    def always_loaded(self) -> set[str]:
        return {path for package in self.packages for path in python_code.always_loaded(package, self.contents.paths)}

    @cached_property
    def links_to_torch(self) -> bool:
        return "torch" in self.links.values()

    @property
    def uses_torch(self) -> bool:
        return self.links_to_torch or self.contents.requires_torch

    def role(self, variant: Variant, binary: Binary) -> Role:
        if variant.torch and binary.has("variant") and (insists := python_code.insists_on(variant.path)) is not None:
            return "required" if insists else "optional"
        if variant.for_one_gpu:
            return "one-gpu"
        if binary.refusals and self.is_plug_in_for_torch(variant):
            return "optional"
        all_need_cuda = all(self.links.get(path) == "toolkit" for path in self.contents.paths)
        if not (self.uses_torch or self.contents.named_for_gpu or all_need_cuda):
            return "optional"  # such as xgboost, which most people use on the CPU
        if binary.refusals and any(python_code.only_tries(package, variant.path) for package in self.packages):
            return "tried"
        return "ordinary"

    def is_plug_in_for_torch(self, variant: Variant) -> bool:
        """It is named for torch, in a package that is not, and whose import loads a core that needs no torch."""
        names = map(os.path.basename, self.packages)
        if "torch" not in os.path.basename(variant.path) or any("torch" in name for name in names):
            return False
        cores = [path for path in self.always_loaded if self.links.get(path) != "torch"]
        return bool(cores) and not self.contents.requires_torch


def _go_together(one: Variant, other: Variant) -> bool:
    """They are not for different versions of torch or CUDA."""
    pairs = ((one.torch, other.torch), (one.cuda, other.cuda))
    return all(first == second for first, second in pairs if first and second)


def _inherited(variant: Variant, chosen: dict[Variant, Binary]) -> tuple[LoadFault, ...]:
    """A file cannot load if a sibling that it needs is built for another torch."""
    needed = audit.needed(variant.path)
    siblings = [binary for binary in chosen.values() if os.path.normcase(binary.file) in needed]
    return tuple(fault for binary in siblings for fault in binary.faults if fault.kind in ("symbol", "abi"))


def _toolkit_libraries() -> dict[str, str]:
    """Where code that opens NVIDIA's libraries by their paths looks for them."""
    homes = ["/usr/local/cuda", *filter(None, map(os.environ.get, _TOOLKIT_VARIABLES))]
    folders = [os.path.join(home, name) for home in homes for name in ("lib", "lib64")]
    return {
        name: os.path.join(folder, name) for folder in folders for name in names_in(folder) if _NVIDIA_COPY.match(name)
    }
