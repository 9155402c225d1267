"""The inventory: torch, every package that links to it, and those whose versions matter. Nothing is imported."""

import fnmatch
import os
import re
from dataclasses import replace
from typing import Any

from ..model import codec
from ..model.facts import Binary, Inventory, Package, Torch, canonical
from ..model.units import numbers
from ..probes.catalog import LIBRARIES
from . import distributions, imports
from .binaries import audit
from .binaries.elf import DAMAGE
from .binaries.loader import Process, names_in
from .distributions import Distribution
from .interpreter import Survey

#: Listed by version only. Their binaries are many, and never link to torch.
_COMPANIONS = re.compile(
    r"numpy|scipy|(pytorch-)?triton|nvidia-.*|cuda-.*|cumm(-cu\d+)?|mkl.*|intel-.*|optree|onnx.*|mmengine|mmdet.*"
)
#: Not looked into, for the same reason.
_UNRELATED = re.compile(
    r"pandas|scikit-.*|matplotlib|pillow|opencv-.*|pyarrow|h5py|numba|llvmlite|tensorflow.*|jax.*|cupy.*|vtk|av"
    r"|py(qt|side)\d.*|statsmodels|astropy|grpcio|lxml|cython|mypy|black|spacy|pycryptodomex?|rdkit.*|shapely"
)
#: Distributions that provide a library under another name.
_VARIANTS = {"mmcv": r"mmcv(-full|-lite)?", "spconv": r"spconv(-cu\d+)?"}


def read(described: dict[str, Any], required: list[str]) -> Inventory:
    return _Scan(described, required).run()


def audit_file(described: dict[str, Any], path: str) -> Binary:
    """Audit one more extension against the installed torch."""
    scan = _Scan(described, [])
    if found := scan.library("torch"):
        scan.torch(found[0])
    return audit.audit(path, os.path.basename(path), scan.process)


class _Scan:
    def __init__(self, described: dict[str, Any], required: list[str]) -> None:
        survey = codec.load(Survey, described)
        self.survey = survey = replace(survey, path=tuple(dict.fromkeys(survey.path)))
        self.required = set(map(canonical, required))
        self.copies: dict[str, list[Distribution]] = {}
        for distribution in distributions.installed(survey.path):
            self.copies.setdefault(distribution.name, []).append(distribution)
        bundled = [f"{site}/nvidia/{name}/lib" for site in survey.path for name in sorted(names_in(f"{site}/nvidia"))]
        self.process = Process(survey.executable, survey.libraries, bundled)

    def run(self) -> Inventory:
        torch, packages = None, []
        if found := self.library("torch"):
            torch, package = self.torch(found[0])
            packages.append(package)
        for module, row in LIBRARIES.items():
            if found := self.library(module):
                package, distribution = found
                if package.name == "mmcv-lite" or (package.name == "mmcv" and numbers(package.version)[:1] == (1,)):
                    packages.append(replace(package, module=None))  # these come without compiled operations
                    continue
                paths = set(imports.binaries_under(package.location or "")) if row.binaries else set()
                if row.binaries and distribution and not package.shadows:
                    paths.update(filter(os.path.exists, distribution.recorded_binaries or ()))
                core = [path for path in paths if any(fnmatch.fnmatch(os.path.basename(path), p) for p in row.binaries)]
                packages.append(self.with_binaries(package, core, known=True))
        packages += filter(None, map(self.other, self.copies.values()))
        listed = {canonical(name or "") for package in packages for name in (package.name, package.module)}
        for name in sorted(self.required - listed):  # given by its import name, or installed with no metadata
            if location := imports.locate(name.replace("-", "_"), self.survey):
                packages.append(Package(name, location=location))
        return Inventory(torch, tuple(packages))

    def describe(self, copies: list[Distribution]) -> tuple[Package, Distribution]:
        # Building in a checkout leaves an egg-info there, which is no install if there is a real one.
        real = [copy for copy in copies if not (copy.is_egg and copy.checkout)] or copies
        first, *rest = real
        outside = not first.site.startswith(self.survey.prefix)
        rivals = [
            f"{other.name} {other.version} in {other.site}"
            for other in rest
            if (other.name, other.version) != (first.name, first.version)
            and (other.site == first.site or other.name != first.name or (outside and not first.checkout))
        ]
        package = Package(first.name, first.version, None, first.site, first.installer, duplicates=tuple(rivals))
        return package, first

    def library(self, module: str) -> tuple[Package, Distribution | None] | None:
        """torch or a catalogued library, as an import would find it."""
        pattern = re.compile(_VARIANTS.get(module, canonical(module)))
        copies = [copy for name in list(filter(pattern.fullmatch, self.copies)) for copy in self.copies.pop(name)]
        location = imports.locate(module, self.survey)
        if location is None:
            return None
        if not copies:
            checkout = None if os.path.dirname(location).endswith("-packages") else os.path.dirname(location)
            return Package(canonical(module), module=module, location=location, checkout=checkout), None
        package, distribution = self.describe(copies)
        home = os.path.join(distribution.site, module)
        if distribution.checkout:
            home = self.survey.editable.get(module) or (location if _within(location, distribution.checkout) else home)
        shadows = home if os.path.exists(home) and not os.path.samefile(home, location) else None
        return replace(
            self.with_origin(package, distribution), module=module, location=location, shadows=shadows
        ), distribution

    def with_origin(self, package: Package, distribution: Distribution) -> Package:
        return replace(
            package, source=distribution.source, checkout=distribution.checkout, built_for=distribution.built_for
        )

    def torch(self, package: Package) -> tuple[Torch, Package]:
        folder = package.location or ""
        text = distributions.read_text(os.path.join(folder, "version.py"))
        written = dict(re.findall(r"""^(\w+)(?::[^=\n]+)? = ['"]?([^'"\n]*)""", text, re.MULTILINE))
        values = {name: None if value == "None" else value for name, value in written.items()}
        files = [name for name in sorted(names_in(folder)) if name.startswith("_C.") and name.endswith(".so")]
        own = [name for name in files if not imports.is_foreign(name, self.survey)]
        libraries = names_in(os.path.join(folder, "lib"))
        kernels = [name for name in ("libtorch_cuda_cu.so", "libtorch_cuda.so") if name in libraries][:1]

        def load(names: list[str]) -> list[Binary]:
            return [audit.audit(os.path.join(folder, name), name, self.process, torch_itself=True) for name in names]

        binaries = load(["lib/libtorch_global_deps.so"] * ("libtorch_global_deps.so" in libraries))
        if self.process.library_path:
            source = distributions.read_text(os.path.join(folder, "__init__.py"))
            self.process.preloads_bundled = bool(re.search(r"_preload_cuda_deps\((required=False)?\)", source))
        binaries += load(own + [f"lib/{name}" for name in kernels])
        try:
            abi = audit.cxx11_abi(self.process)
        except DAMAGE:
            abi = None
        torch = Torch(
            version=values.get("__version__") or (None if package.shadows else package.version),
            cuda=values.get("cuda"),
            hip=values.get("hip"),
            debug=values["debug"] == "True" if "debug" in values else None,
            git=values.get("git_version"),
            archs=(binaries[-1].targets or ()) if kernels else (),
            cxx11_abi=abi,
        )
        return torch, replace(package, binaries=tuple(binaries), foreign_binaries=len(files) - len(own), built_for=None)

    def other(self, copies: list[Distribution]) -> Package | None:
        """Any other distribution, if it links to torch, matters to it or was asked for."""
        name, paths = copies[0].name, []
        wanted = name in self.required or _COMPANIONS.fullmatch(name) or "torch" in name
        if not _COMPANIONS.fullmatch(name) and not _UNRELATED.fullmatch(name):
            first = next((copy for copy in copies if not copy.is_egg), copies[0])
            if first.checkout or first.recorded_binaries is None:
                locations = filter(None, (imports.locate(module, self.survey) for module in first.modules))
                paths = [path for location in locations for path in imports.binaries_under(location)]
            else:
                paths = first.recorded_binaries
            linked = list(filter(audit.links_to_torch, paths))
            # A file that is cut short cannot say what it links to. Its package can.
            suspects = [path for path in paths if path not in linked] if paths else []
            if suspects and (linked or audit.is_truncated(suspects[0])):
                needs_torch = linked or re.search(r"^Requires-Dist: torch\b(?![-_])", first.metadata, re.MULTILINE)
                linked += filter(audit.is_truncated, suspects if needs_torch else [])
            paths = linked
        if not paths and not wanted:
            return None
        package, distribution = self.describe(copies)
        return self.with_binaries(self.with_origin(package, distribution), paths, known=False) if paths else package

    def with_binaries(self, package: Package, paths: list[str], known: bool) -> Package:
        own = sorted(path for path in paths if not imports.is_foreign(path, self.survey))
        # PyG's extensions ship both, and load only the CUDA one.
        used = [path for path in own if not (known and path.replace("_cpu.", "_cuda.") in set(own) - {path})]
        binaries = [audit.audit(path, os.path.basename(path), self.process.copy()) for path in used]
        return replace(package, binaries=tuple(binaries), foreign_binaries=len(paths) - len(own))


def _within(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(os.path.realpath(folder) + os.sep)
