"""How to get a build of an extension for one torch: a published binary if one is known, else a clean build."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from ..gather import manifests
from ..model.facts import Card, Facts, Package, Torch
from ..model.manifest import InstallInfo, Manifest
from ..model.units import dotted, listing, numbers
from ..tables import wheels
from . import build_tools, torch_wheels
from .shell import Installers, command, lines

_REPLACE = ("--force-reinstall", "--no-deps")
_OWN_GPUS = (
    "Its setup.py has its own list of GPUs. If this one is not on it, add it in a clone, or take a later release."
)


class Extensions:
    def __init__(self, facts: Facts, cards: Sequence[Card], torch: Torch) -> None:
        """`torch` is the one that the environment will have once it is repaired."""
        self.facts, self.cards, self.torch = facts, cards, torch
        self.installers = Installers(facts)

    def matching_build(self, package: Package, gpu_code: bool = False) -> str:
        manifest = manifests.of(package)
        from_own_source = package.checkout or (package.source or "").startswith(("/", "git+"))
        if not manifest or from_own_source:
            return self.source_build(package)
        if manifest.install.resolved_from == "pypi" and not self.installers.from_conda(package.name):
            return self._resolved(package)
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
        return binary or lines(_where_published(manifest.install), self.source_build(package, force=gpu_code))

    def other_release(self, manifest: Manifest, name: str, versions: str) -> str:
        """A compiled library in a range of versions. Its other distributions share its files, so they go first."""
        rivals = [each.name for each in self.facts.packages if manifest.provided_by(each.name) and each.name != name]
        wanted = Package(name, module=manifest.module)
        return lines(
            f"Uninstall {listing(rivals)} first:" if rivals else None,
            self.installers.pip("uninstall", "-y", *rivals) if rivals else None,
            _where_published(manifest.install),
            self.source_build(wanted, force=False, versions=versions),
        )

    def _resolved(self, package: Package, *index: str) -> str:
        """With torch held where it is, the installer takes the newest wheel that accepts it."""
        version = numbers(self.torch.version)
        held = [f"torch=={dotted(version)}" if len(version) > 2 else f"torch=={dotted(version)}.*"] if version else []
        return lines(
            self.installers.pip("uninstall", "-y", package.name) if package.location else None,
            self.installers.pip("install", "--only-binary", package.name, package.name, *held, *index),
        )

    def _conda_build(self, package: Package, manifest: Manifest) -> str | None:
        if not self.facts.python.conda or not manifest.install.conda or package.name != manifest.distribution:
            return None
        minor_version = dotted(numbers(self.torch.version)[:2])
        if package.installer != "conda":
            return self.installers.conda(manifest.install.conda, f"pytorch={minor_version}")
        return self.installers.conda_reinstall(manifest.install.conda, keeping=[f"pytorch={minor_version}"])

    def _wheel(self, package: Package, install: InstallInfo, gpu_code: bool) -> str | None:
        version, build = numbers(self.torch.version), numbers(self.torch.cuda)
        release = wheels.TORCH.get(version[:2])
        if not release or (build and build not in release.cuda):
            return None
        if self.torch.hip or not torch_wheels.has_wheels(self.facts):
            return None
        if gpu_code and (package.version or "").endswith(wheels.tag(build)):
            return None  # that is the very wheel that lacks the code
        if install.resolved_from == "pytorch" and build and not gpu_code:
            return self._resolved(package, *torch_wheels.index_for(self.torch))
        page = install.wheel_page if build else install.cpu_wheel_page or install.wheel_page
        if page and numbers(install.wheel_page_oldest_torch) <= version[:2] <= numbers(install.wheel_page_newest_torch):
            minor = dotted(version[:2])
            page = page.format(torch=f"{minor}.0", torch_minor=minor, cuda=wheels.tag(build))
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

    def folder_build(self, folder: str, editable: bool) -> str:
        package = Package(folder, location=folder, source=folder)
        return self.source_build(replace(package, checkout=folder) if editable else package, force=False)

    def source_build(self, package: Package, force: bool = True, versions: str = "") -> str:
        """Without `force`, a setup.py that can download a wheel for this torch is left to do so."""
        manifest = manifests.of(package)
        install = manifest.install if manifest else InstallInfo()
        if not install.pip_can_build and not _own_folder(package):
            return f"Go back to a torch that {package.name} is published for, or build it as its manual says."
        variables = self._build_variables(install, force)
        flags = ["--no-build-isolation", "--no-cache-dir"]
        if package.location:  # one that is not there yet also lacks its own dependencies
            flags = [*_REPLACE, *flags]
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
            what = _published_source(package, versions)
        return lines(
            build_tools.before_building(self.facts, self.torch),
            _OWN_GPUS if install.lists_own_gpus and force else None,
            note,
            self.installers.pip("install", "setuptools", "wheel", "ninja", *install.build_requires),
            clean,
            self.installers.bare_pip("install", *flags, *what, **variables),
        )

    def _build_variables(self, install: InstallInfo, force: bool) -> dict[str, str]:
        variables = {}
        if self.torch.cuda:
            capabilities = build_tools.arch_list(self.torch, self.cards)
            variables = {"TORCH_CUDA_ARCH_LIST": capabilities, "FORCE_CUDA": "1"}
            if install.gpus_variable:
                variables[install.gpus_variable] = capabilities.removesuffix("+PTX").replace(".", "")
        if force and install.force_build_variable:
            variables[install.force_build_variable] = "TRUE"
        return variables


def _where_published(install: InstallInfo) -> str | None:
    return (
        f"Look for a build for this torch and GPU at {install.builds_at}. Failing that:" if install.builds_at else None
    )


def _own_folder(package: Package) -> str | None:
    origin = package.checkout or package.source
    return origin if origin and origin.startswith("/") else None


def _source_folder(package: Package) -> tuple[str | None, str | None]:
    """The folder to build in, if there is one, and what to tell the user first."""
    manifest = manifests.of(package)
    note = manifest.install.build_note if manifest else None
    origin = package.checkout or package.source
    if folder := _own_folder(package):
        return folder, note
    if note:
        return ".", note
    if not origin and not manifest and package.installer not in ("pip", "uv"):
        return ".", "In its source folder:"  # it came from no index, so a project of that name may be a stranger's
    return None, None


def _published_source(package: Package, versions: str) -> list[str]:
    if package.source and package.source.startswith("git+"):
        return [package.source]
    manifest = manifests.of(package)
    for source in manifest.install.sources if manifest else ():
        if source.releases.include(package):
            version = dotted(numbers(package.version))
            return [source.url.format(version=version) if version else source.url.partition("@")[0]]
    pin = f"=={package.version.partition('+')[0]}" if package.version else versions
    return ["--no-binary", package.name, package.name + pin]
