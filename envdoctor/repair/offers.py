"""Where a build of a package for one torch may come from, the best first.

`check` words the first offer that the tables vouch for. `fix` tries them in turn against the indexes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..gather import manifests
from ..gather.distributions import Distribution
from ..model.facts import Facts
from ..model.machine import Card
from ..model.manifest import InstallInfo, Manifest
from ..model.packages import Package
from ..model.units import dotted, numbers
from ..tables import projects, wheels
from . import torch_wheels
from .actions import Build, Index
from .torch_wheels import TorchBuild


@dataclass(frozen=True)
class Published:
    """The wheels of a distribution on one index."""

    name: str
    versions: str = ""
    index: Index = ()
    known: bool = False  # the tables say that one of them fits
    names_torch: bool = False  # each says which torch it is for, so the installer can choose


@dataclass(frozen=True)
class FromConda:
    name: str
    known: bool = False


Offer = Published | FromConda | Build


@dataclass(frozen=True)
class Wanted:
    """A package, installed or not, that needs another build."""

    package: Package
    versions: str = ""
    gpu_code: bool = False  # the one there lacks a GPU's code, so a setup.py must not download it again
    from_source: bool = False  # no published build is expected to do


def absent(name: str) -> Package:
    manifest = manifests.named(name)
    if manifest:
        return Package(name if manifest.provided_by(name) else manifest.distribution, module=manifest.module)
    return Package(name)


def is_from_an_index(package: Package | Distribution) -> bool:
    """Otherwise a project of that name on an index may be a stranger's."""
    return package.installer in ("pip", "uv") and not package.source and not package.checkout


def rivals(facts: Facts, package: Package) -> list[str]:
    """The installed distributions of its library. They share files, so all have to go before one is installed."""
    manifest = manifests.of(package)
    if not manifest:
        return []
    names = [each.name for each in facts.packages] + [duplicate.split()[0] for duplicate in package.duplicates]
    with_companions = bool(manifest.install.cuda_variants)  # they have a variant for each CUDA too
    found = [name for name in names if manifest.provided_by(name) or (with_companions and manifest.comes_with(name))]
    return list(dict.fromkeys(found))


class Offers:
    def __init__(self, facts: Facts, cards: Sequence[Card], build: TorchBuild) -> None:
        """`build` is the torch that the environment will have once it is repaired."""
        self.facts, self.cards, self.build, self.torch = facts, cards, build, build.torch

    def of(self, wanted: Wanted) -> Iterator[Offer]:
        package = wanted.package
        origin = package.checkout or package.source or ""
        if origin.startswith("git+") or (origin and "://" not in origin):
            yield Build(package.name, origin, editable=bool(package.checkout))
            return
        if manifest := manifests.of(package):
            yield from self._of_library(wanted, manifest)
        elif package.installer == "conda":
            yield FromConda(package.name)
        elif is_from_an_index(package) or not package.location:
            if sibling := self._named_for_this_cuda(package.name):
                yield Published(sibling, wanted.versions)
            yield Published(package.name, wanted.versions)
            if self.build.index and "+" in (package.version or ""):  # as on PyTorch's index
                yield Published(package.name, wanted.versions, self.build.index)
            if package.version and "+" not in package.version:
                yield Build(package.name, package.name + (wanted.versions or f"=={package.version}"))

    def _named_for_this_cuda(self, name: str) -> str | None:
        """cupy-cuda13x, for cupy-cuda12x."""
        named, major = projects.CUDA_IN_NAME.fullmatch(name), dotted(numbers(self.torch.cuda)[:1])
        if not named or not major or named["major"] == major:
            return None
        return name[: named.start("major")] + major + name[named.end("major") :]

    def _of_library(self, wanted: Wanted, manifest: Manifest) -> Iterator[Offer]:
        package, install = wanted.package, manifest.install
        torch = self.facts.package("torch")
        # Wheels are built for pip's torch, whose C++ ABI and CUDA libraries may differ from conda's.
        under_conda = bool(torch and torch.installer == "conda")
        is_condas = package.installer == "conda"
        if self.facts.python.conda and install.conda and (is_condas or (under_conda and manifest.binaries)):
            yield FromConda(install.conda, known=not wanted.gpu_code and package.name == manifest.distribution)
        if install.cuda_variants:
            yield from self._variants(wanted, manifest)
            return
        if not manifest.binaries or install.resolved_from == "pypi":
            yield Published(package.name, wanted.versions, known=True, names_torch=bool(manifest.binaries))
            return
        yield from self._own_indexes(wanted, manifest, vouched=not under_conda and not wanted.from_source)
        if not install.build_note and (is_from_an_index(package) or not install.sources):
            yield Published(package.name, wanted.versions)
        if install.pip_can_build and (source := _source(wanted, install)):
            yield Build(package.name, source, force=wanted.gpu_code or wanted.from_source)

    def _variants(self, wanted: Wanted, manifest: Manifest) -> Iterator[Published]:
        """For a library with a distribution for each CUDA."""
        fitting = []
        if self.torch.cuda:
            limit = min(filter(None, [numbers(self.torch.cuda), *(card.driver_cuda for card in self.cards)]))
            fitting = [build for build in map(numbers, manifest.install.cuda_variants) if build <= limit]
        names = [f"{manifest.distribution}-{wheels.tag(build)}" for build in sorted(fitting, reverse=True)[:3]]
        for name in names or [manifest.distribution]:
            yield Published(name, wanted.versions, known=True)

    def _own_indexes(self, wanted: Wanted, manifest: Manifest, vouched: bool) -> Iterator[Published]:
        package, install = wanted.package, manifest.install
        version, cuda = numbers(self.torch.version), numbers(self.torch.cuda)
        if not version or self.torch.hip or not torch_wheels.has_wheels(self.facts):
            return
        release = wheels.TORCH.get(version[:2])
        is_the_same_wheel = wanted.gpu_code and (package.version or "").endswith(wheels.tag(cuda))
        known = vouched and bool(release and (not cuda or cuda in release.cuda)) and not is_the_same_wheel
        if install.resolved_from == "pytorch" and cuda:
            known = known and not wanted.gpu_code
            yield Published(package.name, wanted.versions, self.build.index, known, names_torch=True)
        if page := (install.wheel_page if cuda else install.cpu_wheel_page or install.wheel_page):
            minor = dotted(version[:2])
            page = page.format(torch=f"{minor}.0", torch_minor=minor, cuda=wheels.tag(cuda))
            known = known and torch_wheels.has_page(manifest, version) and not install.wheel_page_has_gaps
            yield Published(package.name, wanted.versions, ("--no-index", "-f", page), known)
        if install.released_with_torch:
            fitting = install.release_for(version)
            versions = wanted.versions or (f"=={fitting}" if fitting else "")
            yield Published(package.name, versions, self.build.index, known and bool(fitting))


def _source(wanted: Wanted, install: InstallInfo) -> str | None:
    package = wanted.package
    for source in install.sources:
        if source.releases.include(package):
            version = dotted(numbers(package.version))
            return source.url.format(version=version) if version else source.url.partition("@")[0]
    if install.build_note:
        return None
    pin = f"=={package.version.partition('+')[0]}" if package.version else ""
    return package.name + (wanted.versions or pin)
