"""The inventory, with no import: torch, every package that links to it or to CUDA, and those whose versions matter."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model.graphs import reachable
from ..model.manifest import Manifest
from ..model.packages import Binary, Inventory, Package, Torch, canonical
from ..probes.worker.results import Survey
from ..tables.projects import CUDA_IN_NAME
from . import asserted_versions, distributions, importable, imports, manifests, plugins, torch_files
from .binaries import audit
from .binaries import package as package_audit
from .disk import is_within
from .distributions import Distribution

#: Not looked into: their binaries are many, and never link to torch.
_UNRELATED = re.compile(
    r"pandas|scikit-.*|matplotlib|pillow|opencv-.*|pyarrow|h5py|numba|llvmlite|tensorflow.*|jax.*|vtk|av|numpy|scipy"
    r"|py(qt|side)\d.*|statsmodels|astropy|grpcio|lxml|cython|mypy|black|spacy|pycryptodomex?|rdkit.*|shapely"
)
#: What torch itself is built on. A healthy copy of these has gaps in its GPU code, and plug-ins that cannot load.
#: The same goes for those of NVIDIA's wheels that hold no Python module.
_FOUNDATIONS = re.compile(r"cuda-.*|(pytorch-)?triton|mkl.*|intel-.*")
_NAMED_FOR_GPU = re.compile(r"(^|-)(gpu|cuda|cu\d)")


def read(
    survey: Survey, wanted: Sequence[str], built: Sequence[Sequence[str]] = (), users_of_torch: bool = False
) -> Inventory:
    """`wanted` has the names given to --require. Each of `built` is a project's package: name, folder and binaries."""
    scan = _Scan(survey, wanted)
    if users_of_torch:
        scan.required = {name: name for name in scan.users_of_torch()} | scan.required
    inventory = scan.run()
    listed = {name for package in inventory.packages for name in package.names}
    for name, folder, *paths in built:
        if name not in listed and (audited := _worth_auditing(paths, needs_torch=False)):
            package = Package(name, location=folder, source=folder, checkout=folder)
            inventory = replace(
                inventory, packages=(*inventory.packages, scan.with_binaries(package, None, paths, audited))
            )
    return inventory


def audit_file(survey: Survey, path: str) -> Binary:
    """Audit one more extension against the installed torch."""
    scan = _Scan(survey, [])
    if found := scan.locate(manifests.everything()["torch"]):
        torch_files.read(found[0], scan.survey, scan.process)
    return audit.audit(path, os.path.basename(path), scan.process)


class _Scan:
    def __init__(self, survey: Survey, wanted: Sequence[str]) -> None:
        self.survey = survey = survey._replace(path=list(dict.fromkeys(survey.path)))
        self.required = {canonical(name): name for name in wanted}
        self.installed = distributions.copies_by_name(survey.path)
        self.unclaimed = dict(self.installed)  # by any library that we probe
        patterns = [pattern for manifest in manifests.everything().values() for pattern in manifest.companions]
        self.companions = re.compile("|".join(patterns))  # these are listed by version only
        self.process = audit.process_of(survey)
        self.build = Torch()

    def run(self) -> Inventory:
        torch, packages = None, []
        if found := self.locate(manifests.everything()["torch"]):
            torch, package = torch_files.read(found[0], self.survey, self.process)
            packages.append(package)
            self.build = torch
        shipped = plugins.installed((copies[0] for copies in self.installed.values()), self.survey)
        usable = {module: plugin for module, plugin in shipped.items() if not plugin.error}
        known = {**manifests.everything(), **{name: manifests.parse(name, it.manifest) for name, it in usable.items()}}
        for module, manifest in known.items():
            if manifest.probe and module != "torch" and (found := self.locate(manifest)):
                packages.append(replace(self.library(manifest, *found), plugin=usable.get(module)))
        packages += filter(None, map(self.other, self.unclaimed.values()))
        packages = [asserted_versions.added_to(package, self.survey) for package in packages]
        wanted = list(self.required.values())
        return Inventory(torch, importable.completed(packages, wanted, shipped, self.installed, self.survey))

    def users_of_torch(self) -> Iterator[str]:
        """Those that name it, if only in an extra."""
        for name, copies in self.installed.items():
            if "torch" in copies[0].requirements_with_extras and name != "envdoctor":
                yield name

    def library(self, manifest: Manifest, package: Package, distribution: Distribution | None) -> Package:
        if package.version and any(releases.include(package) for releases in manifest.pure_python):
            return replace(package, module=None)
        paths = set(imports.binaries_under(package.location or ""))
        if manifest.binaries_beside and package.location:
            beside = os.path.join(os.path.dirname(package.location), manifest.binaries_beside)
            paths.update(imports.binaries_under(beside))
        if distribution and not package.shadows:
            paths.update(filter(os.path.exists, distribution.recorded_binaries))
        if manifest.prefers_cuda_binaries:
            paths -= {path.replace("_cuda.", "_cpu.") for path in paths if "_cuda." in os.path.basename(path)}
        named = [path for path in paths if any(fnmatch.fnmatch(os.path.basename(path), p) for p in manifest.binaries)]
        if manifest.binaries and "*" not in manifest.binaries:
            return self.with_binaries(package, distribution, list(paths), named, all_required=True)
        audited = _worth_auditing(list(paths), needs_torch=True) or named
        return self.with_binaries(package, distribution, list(paths), audited, manifest.prefers_cuda_binaries)

    def describe(self, copies: list[Distribution]) -> tuple[Package, Distribution]:
        first, *rest = distributions.real_ones(copies)
        outside = not first.site.startswith(self.survey.prefix)
        rivals = [
            f"{other.name} {other.version} in {other.site}"
            for other in rest
            if (other.name, other.version) != (first.name, first.version)
            and (other.site == first.site or other.name != first.name or (outside and not first.checkout))
        ]
        package = Package(first.name, first.version, None, first.site, first.installer, duplicates=tuple(rivals))
        return package, first

    def locate(self, manifest: Manifest) -> tuple[Package, Distribution | None] | None:
        """A library as an import would find it."""
        module = manifest.module
        names = list(filter(manifest.provided_by, self.unclaimed))
        copies = [copy for name in names for copy in self.unclaimed.pop(name)]
        location = imports.locate(module, self.survey)
        if location is None:
            return None
        if not copies and module != "torch":
            copies = self.claim_owner_of(location)
        if not copies:
            checkout = None if os.path.dirname(location).endswith("-packages") else os.path.dirname(location)
            return Package(canonical(module), module=module, location=location, checkout=checkout), None
        package, distribution = self.describe(copies)
        home = os.path.join(distribution.site, module)
        if distribution.checkout:
            if is_within(location, distribution.checkout):
                home = location
            home = self.survey.editable.get(module) or home
        shadows = home if os.path.exists(home) and not os.path.samefile(home, location) else None
        return replace(
            self.with_origin(package, distribution), module=module, location=location, shadows=shadows
        ), distribution

    def claim_owner_of(self, location: str) -> list[Distribution]:
        """A library may have been published again under another name."""
        for name, copies in self.unclaimed.items():
            if any(path.startswith(location + os.sep) for path in copies[0].recorded_binaries):
                return self.unclaimed.pop(name)
        return []

    def with_origin(self, package: Package, distribution: Distribution) -> Package:
        return replace(
            package, source=distribution.source, checkout=distribution.checkout, built_for=distribution.built_for
        )

    def other(self, copies: list[Distribution]) -> Package | None:
        """Any other distribution, if it links to torch or to CUDA, matters to torch or was asked for."""
        first = next((copy for copy in copies if not copy.is_egg), copies[0])
        paths = self.binaries_of(first)
        audited = _worth_auditing(paths, needs_torch=False)
        if paths and not audited and audit.is_truncated(paths[0]) and first.requires_torch:
            audited = _worth_auditing(paths, needs_torch=True)
        name = first.name
        known = self.companions.fullmatch(name) or manifests.named(name) or "torch" in name
        if not (audited or known or name in self.required or (paths and importable.has_lost_a_binary(first))):
            return None
        package, distribution = self.describe(copies)
        if not audited:
            return package
        return self.with_binaries(self.with_origin(package, distribution), distribution, paths, audited)

    def binaries_of(self, distribution: Distribution) -> list[str]:
        name = distribution.name
        if _UNRELATED.fullmatch(name) or self.is_spare_variant(distribution) or _FOUNDATIONS.fullmatch(name):
            return []
        if name.startswith("nvidia-") and not any(map(_is_python_module, distribution.recorded_binaries)):
            return []
        if distribution.checkout or not distribution.lists_its_files:
            locations = filter(None, (imports.locate(module, self.survey) for module in distribution.modules))
            return [path for location in locations for path in imports.binaries_under(location)]
        return list(distribution.recorded_binaries)

    def is_spare_variant(self, distribution: Distribution) -> bool:
        """nixl installs both nixl-cu12 and nixl-cu13, and loads the one for torch's CUDA."""
        tagged, wanted = CUDA_IN_NAME.fullmatch(distribution.name), (self.build.cuda or "").partition(".")[0]
        if not tagged or tagged["major"] == wanted:
            return False
        for other in filter(None, map(CUDA_IN_NAME.fullmatch, self.installed)):
            if (other["project"], other["major"]) == (tagged["project"], wanted):
                fitting = self.installed[other[0]][0].recorded_binaries
                return set(fitting).isdisjoint(distribution.recorded_binaries)
        return False

    def libraries_required_by(self, distribution: Distribution | None) -> Iterator[str]:
        """The binaries of what it or its extras require, at any depth. torch's are in the process already."""

        def required_by(user: Distribution) -> list[Distribution]:
            names = [name for name in user.requirements_with_extras if name != "torch" and name in self.installed]
            return [self.installed[name][0] for name in names]

        for each in reachable([distribution], required_by)[1:] if distribution else ():
            yield from each.recorded_binaries

    def with_binaries(
        self,
        package: Package,
        distribution: Distribution | None,
        paths: list[str],
        audited: list[str],
        all_required: bool = False,
    ) -> Package:
        foreign = {path for path in paths if imports.is_foreign(path, self.survey)}
        contents = package_audit.Contents(
            paths=[path for path in paths if path not in foreign],
            audited=[path for path in audited if path not in foreign],
            of_requirements=lambda: self.libraries_required_by(distribution),
            all_required=all_required,
            requires_torch=bool(distribution and distribution.requires_torch),
            named_for_gpu=bool(_NAMED_FOR_GPU.search(package.name)),
        )
        surroundings = package_audit.Surroundings(self.process, self.build, self.survey.path)
        binaries = package_audit.binaries(contents, surroundings)
        return replace(package, binaries=binaries, foreign_binaries=len(foreign.intersection(audited)))


def _worth_auditing(paths: list[str], needs_torch: bool) -> list[str]:
    """A file that is cut short cannot say what it links to. It counts if the rest of its package does."""
    found = list(filter(package_audit.worth_auditing, paths))
    if found or needs_torch:
        found += [path for path in paths if path not in found and audit.is_truncated(path)]
    return found


def _is_python_module(path: str) -> bool:
    return ".cpython-" in path or ".abi3." in path or path.endswith(".pyd")
