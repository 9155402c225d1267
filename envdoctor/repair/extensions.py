"""How to get a build of an extension for one torch: a published binary if one is known, else a clean build."""

import shlex
from collections.abc import Sequence

from ..gather import manifests
from ..model.facts import Card, Facts, Package, Torch
from ..model.manifest import InstallInfo, Manifest
from ..model.units import dotted, numbers
from ..tables import wheels
from . import build_tools, torch_wheels
from .shell import Installers, command, lines

_REPLACE = ("--force-reinstall", "--no-deps")


class Extensions:
    def __init__(self, facts: Facts, cards: Sequence[Card], torch: Torch) -> None:
        """`torch` is the one that the environment will have once it is repaired."""
        self.facts, self.cards, self.torch = facts, cards, torch
        self.installers = Installers(facts)

    def matching_build(self, package: Package, gpu_code: bool = False) -> str:
        manifest = manifests.of(package) if package.module else None
        from_own_source = package.checkout or (package.source or "").startswith(("/", "git+"))
        if not manifest or from_own_source:
            return self.source_build(package)
        if manifest.install.cuda_variants:
            return self.one_variant(package, manifest)
        # A package that is not there yet also lacks its own dependencies.
        flags = _REPLACE if package.location else ()
        if not manifest.binaries:
            return self.installers.pip("install", *flags, package.name)
        torch = self.facts.package("torch")
        if torch and torch.installer == "conda":
            # Wheels are built for pip's torch, whose C++ ABI and CUDA libraries may differ from conda's.
            binary = None if gpu_code else self._conda_build(package, manifest)
        else:
            binary = self._wheel(package, manifest.install, gpu_code)
        return binary or self.source_build(package)

    def _conda_build(self, package: Package, manifest: Manifest) -> str | None:
        if not self.facts.python.conda or not manifest.install.conda or package.name != manifest.distribution:
            return None
        minor_version = dotted(numbers(self.torch.version)[:2])
        return self.installers.conda("--force-reinstall", manifest.install.conda, f"pytorch={minor_version}")

    def _wheel(self, package: Package, install: InstallInfo, gpu_code: bool) -> str | None:
        version, build = numbers(self.torch.version), numbers(self.torch.cuda)
        release = wheels.TORCH.get(version[:2])
        if not release or (build and build not in release.cuda):
            return None
        if self.torch.hip or not torch_wheels.has_wheels(self.facts):
            return None
        if gpu_code and (package.version or "").endswith(wheels.tag(build)):
            return None  # that is the very wheel that lacks the code
        if install.wheel_page and version[:2] <= numbers(install.wheel_page_newest_torch):
            page = install.wheel_page.format(torch=f"{dotted(version[:2])}.0", cuda=wheels.tag(build))
            return self.installers.pip("install", *_REPLACE, "--no-index", package.name, "-f", page)
        if first := numbers(install.released_with_torch.get(dotted(version[:2]))):
            patch = str(first[2] + version[2]) if len(version) > 2 else "*"
            wanted = f"{package.name}=={dotted(first[:2])}.{patch}"
            return self.installers.pip("install", *_REPLACE, wanted, *torch_wheels.index_for(self.torch))
        return None

    def one_variant(self, package: Package, manifest: Manifest) -> str:
        """For a library with a distribution for each CUDA. They share files, so all of them have to go first."""
        installed = [each.name for each in self.facts.packages]
        installed += [duplicate.split()[0] for duplicate in package.duplicates]
        present = [name for name in installed if manifest.provided_by(name) or manifest.comes_with(name)]
        wanted = manifest.distribution
        if self.torch.cuda:
            limit = min(filter(None, [numbers(self.torch.cuda), *(card.driver_cuda for card in self.cards)]))
            fitting = [build for build in map(numbers, manifest.install.cuda_variants) if build <= limit]
            if fitting:
                wanted += f"-{wheels.tag(max(fitting))}"
        uninstall = self.installers.pip("uninstall", "-y", *dict.fromkeys(present)) if present else None
        return lines(uninstall, self.installers.pip("install", wanted))

    def source_build(self, package: Package) -> str:
        variables = {}
        if self.torch.cuda:
            variables = {"TORCH_CUDA_ARCH_LIST": build_tools.arch_list(self.torch, self.cards), "FORCE_CUDA": "1"}
        flags = [*_REPLACE, "--no-build-isolation", "--no-cache-dir"]
        if package.checkout and self.facts.python.installer != "uv":
            # Without it, an older pip hands an editable install back to setuptools, which then builds with no torch.
            flags.append("--use-pep517")
        folder, note = _source_folder(package)
        clean = None
        if folder:
            # Each line names the folder, so that none can act on the wrong one if another fails.
            cleaning = command(self.facts.python.executable, "setup.py", "clean", "--all", **variables).strip()
            clean = f"  (cd {shlex.quote(folder)} && {cleaning})"
            what = ["-e", folder] if package.checkout else [folder]
        else:
            what = _published_source(package)
        return lines(
            build_tools.before_building(self.facts, self.torch),
            note,
            self.installers.pip("install", "setuptools", "wheel", "ninja"),
            clean,
            self.installers.bare_pip("install", *flags, *what, **variables),
        )


def _source_folder(package: Package) -> tuple[str | None, str | None]:
    """The folder to build in, if there is one, and what to tell the user first."""
    manifest = manifests.of(package)
    note = manifest.install.build_note if manifest else None
    origin = package.checkout or package.source
    if origin and origin.startswith("/"):
        return origin, note
    if note:
        return ".", note
    if not origin and not manifest and package.installer not in ("pip", "uv"):
        return ".", "In its source folder:"  # it came from no index, so a project of that name may be a stranger's
    return None, None


def _published_source(package: Package) -> list[str]:
    if package.source and package.source.startswith("git+"):
        return [package.source]
    manifest = manifests.of(package)
    for source in manifest.install.sources if manifest else ():
        if source.releases.include(package):
            version = dotted(numbers(package.version))
            return [source.url.format(version=version) if version else source.url.partition("@")[0]]
    pin = f"=={package.version.partition('+')[0]}" if package.version else ""
    return ["--no-binary", package.name, package.name + pin]
