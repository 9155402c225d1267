"""Words each need as commands. It sees all the needs of a report at once, so that the fixes agree on one torch."""

from collections.abc import Iterable, Sequence

from ..gather import manifests
from ..model import needs
from ..model.facts import Card, Facts, Package, Torch, canonical
from ..model.manifest import reached
from ..model.units import dotted, numbers
from ..tables import wheels
from . import build_tools, torch_wheels
from .extensions import Extensions
from .shell import Installers, command, export, lines


class Planner:
    def __init__(
        self, facts: Facts, cards: Sequence[Card], target_driver: str | None, everything: Iterable[needs.Need]
    ) -> None:
        self.facts, self.cards = facts, cards
        self.installers = Installers(facts)
        self.fitting_torch = torch_wheels.choose(facts, cards, target_driver)
        self.new_torch = self.fitting_torch if needs.TorchForGpus() in everything else None
        self.torch = self.new_torch or facts.torch or Torch()
        self.extensions = Extensions(facts, cards, self.torch)

    def fix(self, wanted: Iterable[needs.Need]) -> str:
        return lines(*map(self._meet, wanted))

    def _meet(self, need: needs.Need) -> str:
        match need:
            case needs.Advice(text, commands):
                return lines(text, *(command(*words) for words in commands))
            case needs.NodeRepair(text):
                if self.facts.job and self.facts.job.scheduled:
                    return f"{text} Until then, keep jobs off this node with sbatch --exclude."
                return text
            case needs.SetVariable(variable, value):
                return command("unset", variable) if value is None else export(**{variable: value})
            case needs.TorchForGpus():
                return self._torch_for_gpus()
            case needs.MatchingBuild(name, gpu_code):
                return self._matching_build(self._package(name), gpu_code)
            case needs.SourceBuild(name):
                return self._after_torch(self.extensions.source_build(self._package(name)))
            case needs.Install(name, versions):
                return self._install(name, versions)
            case needs.InstallListed(requirements):
                return self.installers.pip("install", *requirements)
            case needs.BuildFolder(folder, editable, compiled=False):
                return self.installers.pip("install", *(["-e", folder] if editable else [folder]))
            case needs.BuildFolder(folder, editable):
                return self._after_torch(self.extensions.folder_build(folder, editable))
            case needs.SingleCopy(name):
                return self._single_copy(self._package(name))
            case needs.MatchingNumpy(name):
                return self._matching_numpy(name)
            case needs.NewerLibstdcxx():
                if self.facts.python.conda:
                    return self.installers.conda("libstdcxx-ng>=13")
                return "Load the gcc module that it was built with, so that its libstdc++ is on LD_LIBRARY_PATH."
            case needs.MatchingToolkit(on_path):
                if on_path and self.facts.toolkit.selected:
                    return f'  export PATH="${self.facts.toolkit.selected.origin}/bin:$PATH"'
                return self._after_torch(build_tools.matching_toolkit(self.facts, self.torch))
            case needs.HostCompiler():
                return build_tools.host_compiler(need)
            case needs.MatchingArchList():
                return export(TORCH_CUDA_ARCH_LIST=build_tools.arch_list(self.torch, self.cards))

    def _package(self, name: str) -> Package:
        return self.facts.package(name) or Package(name, module=name.replace("-", "_"))

    def _after_torch(self, fix: str) -> str:
        if not self.new_torch:
            return fix
        return lines(f"Once torch {self.new_torch.version} for CUDA {self.new_torch.cuda} is installed:", fix)

    def _torch_for_gpus(self) -> str:
        torch = self.fitting_torch
        if not torch:
            return "No published torch wheel is known to fit this GPU, driver and Python. See pytorch.org/get-started."
        version = numbers(torch.version)
        if self.installers.from_conda("torch"):
            next_major = numbers(torch.cuda)[0] + 1
            install = self.installers.conda(f"pytorch={dotted(version[:2])}.*=cuda*", f"cuda-version<{next_major}")
        else:
            wanted = f"torch=={torch.version}" if len(version) > 2 else f"torch=={torch.version}.*"
            install = self.installers.pip("install", "--force-reinstall", wanted, *torch_wheels.index_for(torch))
        if any(package.binaries and package.module != "torch" for package in self.facts.packages):
            return lines(install, "Then run envdoctor again: the compiled packages have to match the new torch.")
        return install

    def _matching_build(self, package: Package, gpu_code: bool) -> str:
        if package.is_probe_file:
            return f"Rebuild what {package.name} calls for this torch and GPU. If it fails again, that code has a bug."
        if package.module != "torch":
            return self._after_torch(self.extensions.matching_build(package, gpu_code))
        if self.new_torch:
            return self._torch_for_gpus()
        version = dotted(numbers(self.torch.version))
        if self.installers.from_conda("torch"):
            parts = ["libtorch"] if numbers(version) >= (2, 2) else []
            return self.installers.conda_reinstall(f"pytorch={version}", *parts)
        words = ["--force-reinstall", "--no-cache-dir", f"torch=={version}" if version else "torch"]
        if "+" in (self.torch.version or "") and not self.torch.hip:
            words += torch_wheels.index_for(self.torch)
        return self.installers.pip("install", *words)

    def _install(self, name: str, versions: str) -> str:
        """A name is taken to an index only if it is known there. Any other could be a stranger's project."""
        manifest = manifests.named(name)
        if versions and self.installers.from_conda(name):
            conda_name = manifest.install.conda if manifest else None
            return self.installers.conda((conda_name or name) + versions)
        if versions and manifest and manifest.install.builds_at:  # so the index has no wheel of it
            return self._after_torch(self.extensions.other_release(manifest, name, versions))
        if versions or name == "torch":
            return self.installers.pip("install", name + versions)
        if name in wheels.COMMON_IMPORTS:
            return self.installers.pip("install", wheels.COMMON_IMPORTS[name])
        if manifest:
            absent = Package(canonical(name), module=manifest.module)
            return self._after_torch(self.extensions.matching_build(absent))
        return f"Install {name} into this environment, or name the right one with --python."

    def _single_copy(self, package: Package) -> str:
        names = dict.fromkeys([package.name, *(duplicate.split()[0] for duplicate in package.duplicates)])
        manifest = manifests.of(package)
        if manifest and manifest.install.cuda_variants and len(names) > 1:
            return self._after_torch(self.extensions.one_variant(package, manifest))
        if package.binaries:
            again = self._matching_build(package, gpu_code=False)
        else:
            again = self.installers.pip("install", f"{package.name}=={package.version}")
        return lines(
            "Uninstall until nothing is left to uninstall, then install one:",
            self.installers.pip("uninstall", "-y", *names),
            again,
        )

    def _matching_numpy(self, name: str) -> str:
        since = manifests.everything()["torch"].numpy_2_since
        if name == "torch" and self.new_torch and reached(self.new_torch.version, since):
            return f"Torch {self.new_torch.version}, which another finding calls for, works with NumPy 2."
        return self._install("numpy", "<2")
