"""Which published builds of torch fit the GPUs, the driver, Python and glibc, the most suitable first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..model.facts import Facts
from ..model.machine import Card
from ..model.manifest import Manifest
from ..model.packages import Torch
from ..model.pins import allows_release
from ..model.units import dotted, numbers
from ..probes.cuda.architectures import TEGRA
from ..tables import cuda, wheels
from ..tables.wheels import Version
from .actions import CondaInstall, Index

PYTORCH_INDEX = "https://download.pytorch.org/whl/"
_ANY_DRIVER = (99,)
_ALL_RELEASES = [*wheels.OLDER_TORCH, *wheels.TORCH]


@dataclass(frozen=True)
class TorchBuild:
    """A torch that is installed or could be, and the index that its companions' wheels are on."""

    torch: Torch
    index: Index = ()
    conda: str | None = None  # its exact spec, for one that conda is to install

    @property
    def requirement(self) -> str:
        version = numbers(self.torch.version)
        return f"torch=={dotted(version)}" if len(version) > 2 else f"torch=={dotted(version)}.*"

    @property
    def platform(self) -> str:
        return f"CUDA {self.torch.cuda}" if self.torch.cuda else "the CPU"

    @property
    def title(self) -> str:
        return f"torch {dotted(numbers(self.torch.version))} for {self.platform}"


def index_for(build: Version) -> Index:
    return "--index-url", PYTORCH_INDEX + wheels.tag(build)


def installed(facts: Facts) -> TorchBuild:
    """Only a wheel from PyTorch's own index has a tag such as +cu121 in its distribution's version."""
    torch, package = facts.torch or Torch(), facts.package("torch")
    build = numbers(torch.cuda)
    release = wheels.TORCH.get(numbers(torch.version)[:2])
    tagged = package and (package.version or "").endswith(f"+{wheels.tag(build)}")
    not_on_pypi = release and build != _on_pypi(facts, release) and "+" in (torch.version or "")
    return TorchBuild(torch, index_for(build) if (tagged or not_on_pypi) and not torch.hip else ())


def has_wheels(facts: Facts) -> bool:
    """The tables know this kind of machine."""
    return facts.system.machine in ("x86_64", None) and not facts.system.macos


def has_page(manifest: Manifest, version: Version) -> bool:
    install = manifest.install
    span = numbers(install.wheel_page_oldest_torch), numbers(install.wheel_page_newest_torch)
    return bool(install.wheel_page) and span[0] <= version[:2] <= span[1]


class Machine:
    """What a build of torch has to run on."""

    def __init__(self, facts: Facts, cards: Sequence[Card], target_driver: str | None) -> None:
        self.facts, self.cards, self._target_driver = facts, cards, target_driver
        drivers = [card.driver_cuda for card in cards if card.driver_cuda]
        if target_driver and (there := cuda.cuda_of_driver(target_driver)):
            drivers.append(there)
        self.driver = min(drivers, default=_ANY_DRIVER)
        self._version = numbers(facts.torch.version if facts.torch else None)
        self._cuda = numbers(facts.torch.cuda if facts.torch else None)

    def why_not(self, version: Version, build: Version) -> str | None:
        """What keeps this release, with this CUDA, from running here."""
        python, glibc = numbers(self.facts.python.version), numbers((self.facts.system.libc or "").split(" ")[-1])
        oldest_python, newest_python = _release(version).python
        if self.facts.system.windows:
            newest_python = wheels.NEWEST_PYTHON_ON_WINDOWS.get(version[:2], newest_python)
        if python and not oldest_python <= python[1] <= newest_python:
            return f"has no wheel for Python {dotted(python[:2])}"
        if glibc and glibc < wheels.oldest_glibc(version[:2], build):
            return f"needs a newer glibc than {dotted(glibc)}"
        for card in self.cards:
            if not build or not wheels.has_code_for(card.sm, version[:2], build):
                return f"has no code for {card.name}"
        if build[:1] > self.driver[:1]:
            return f"needs a driver for CUDA {build[0]}"
        return None

    def lacks_nvcc(self, build: Version) -> bool:
        """The project has extensions to compile, and this CUDA's nvcc is neither here nor on conda-forge."""
        project, toolkit = self.facts.project, self.facts.toolkit
        here = [numbers(each.version)[:1] for each in (toolkit.selected, *toolkit.others) if each and each.headers]
        return bool(project and project.compiles) and (0,) < build < (12,) and build[:1] not in here

    def builds(self, libraries: Sequence[Manifest] = (), versions: str = "") -> list[TorchBuild]:
        """Best is one that the project builds with and allows, that `libraries` have wheels for, and changes least."""
        if not has_wheels(self.facts) or any(card.sm in TEGRA for card in self.cards):
            return []
        project = self.facts.project
        pins = [each.versions for each in (project.demands if project else ()) if each.name == "torch"]
        chosen_cuda = numbers(project.cuda) if project and project.cuda else None
        compiles = bool(project and project.compiles)
        # A Linux machine with no GPU may be a cluster's login node.
        needs_no_gpu = self.facts.system.windows and not (self.facts.system.nvidia_cards or chosen_cuda or compiles)
        on_cpu = chosen_cuda == () or (not self._cuda and (bool(self._version) or needs_no_gpu))

        # Old code is likeliest to run on the torch nearest to its pin.
        pinned = [each for each in _ALL_RELEASES if pins and all(allows_release(pin, each) for pin in pins)]

        def merit(candidate: tuple[Version, Version]) -> tuple[object, ...]:
            version, build = candidate
            return (
                not self.lacks_nvcc(build),
                all(allows_release(pin, version) for pin in pins),
                -_distance(version, pinned),
                sum(has_page(each, version) for each in libraries),
                version == self._version[:2],
                (not build) == on_cpu,
                build == chosen_cuda,
                version < wheels.WITHOUT_TORCHSCRIPT,
                version,
                build <= self.driver,
                build == _release(version).on_pypi,
                build[:1],
                [-part for part in build],
            )

        releases = {*wheels.TORCH, *([self._version[:2]] if self._version[:2] > max(wheels.TORCH) else [])}
        fitting = [
            (version, build)
            for version in releases
            for build in (*_release(version).cuda, *([()] if on_cpu else []))
            if allows_release(versions, version) and not self.why_not(version, build)
        ]
        return [self._described(*each) for each in sorted(fitting, key=merit, reverse=True)]

    def with_another_python(self, versions: str = "") -> str | None:
        """Where no build fits this Python: the nearest one that has a build, and that build, as a sentence."""
        version = numbers(self.facts.python.version)[:2]
        if not version or self.builds(versions=versions):
            return None
        published = {minor for release in wheels.TORCH.values() for minor in release.python}
        for minor in sorted(range(min(published), max(published) + 1), key=lambda each: abs(each - version[1])):
            facts = replace(self.facts, python=replace(self.facts.python, version=f"3.{minor}"))
            if builds := Machine(facts, self.cards, self._target_driver).builds(versions=versions):
                return f"Make the environment again with Python 3.{minor}, which has {builds[0].title}."
        return None

    def _described(self, version: Version, build: Version) -> TorchBuild:
        archs = tuple(f"sm_{sm}" for sm in wheels.torch_targets(version, build)) if build else ()
        release = self._version if version == self._version[:2] else version
        index = () if build == _on_pypi(self.facts, _release(version)) else index_for(build)
        return TorchBuild(Torch(dotted(release), dotted(build) or None, archs=archs), index)

    def from_conda(self, versions: str) -> CondaInstall:
        """conda-forge has its own pairs of torch and CUDA, so this allows every CUDA that fits."""
        if not self.cards and not self._cuda:
            return CondaInstall((f"pytorch {versions or '*'}",))
        oldest = max((cuda.FIRST_RELEASE.get(card.sm, (11, 0)) for card in self.cards), default=(11, 0))
        # torch's builds for CUDA 12.8 and later leave out these GPUs.
        limit = (12, 8) if any(card.sm < 70 for card in self.cards) else (self.driver[0] + 1,)
        if any(card.sm < 75 for card in self.cards):
            limit = min(limit, (13,))
        fitting = [release for release in cuda.RELEASES if oldest <= release < limit] or [oldest]
        # A build for 12.6 accepts any cuda-version of 12, so only its build string says which GPUs it has code for.
        builds = "|".join(wheels.tag(release).removeprefix("cu") for release in fitting)
        spec = f"pytorch[version='{versions or '*'}',build='^cuda({builds})_.*$']"
        bounds = f"cuda-version>={dotted(oldest)},<{fitting[-1][0] + 1}"
        return CondaInstall((spec, bounds), cuda=None if self.facts.driver.cuda else f"{fitting[-1][0]}.9")


def _on_pypi(facts: Facts, release: wheels.Release) -> Version:
    """For Windows, PyPI has only the CPU build."""
    return () if facts.system.windows else release.on_pypi


def _distance(version: Version, pinned: list[Version]) -> int:
    """In releases."""
    if not pinned or version not in _ALL_RELEASES:
        return 0
    return min(abs(_ALL_RELEASES.index(version) - _ALL_RELEASES.index(each)) for each in pinned)


def _release(version: Version) -> wheels.Release:
    """One that is newer than the table may have dropped an older CUDA, so only PyPI's last is counted on."""
    newest = wheels.TORCH[max(wheels.TORCH)]
    return wheels.TORCH.get(version[:2]) or newest._replace(cuda=(newest.on_pypi,))
