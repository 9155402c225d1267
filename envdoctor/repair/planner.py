"""Words each need as commands, with no index. It sees all of a report's needs, so that the fixes agree on one torch."""

import os
from collections.abc import Iterable, Sequence

from ..gather import manifests
from ..model import needs
from ..model.facts import Facts
from ..model.machine import Card
from ..model.manifest import Manifest
from ..model.options import Options
from ..model.packages import Package, canonical
from ..model.pins import allows_release
from ..model.units import dotted, listing, numbers
from ..tables import modules, projects
from . import offers, torch_wheels
from .actions import Build, CondaInstall, InstallWheels, Uninstall
from .building import advice
from .offers import FromConda, Offer, Offers, Published, Wanted
from .shell import Installers, command, export, lines, put_first_on_path

NEWER_LIBSTDCXX = "libstdcxx-ng>=13"
_BRINGS_ITS_OWN = "The torch that another finding calls for brings its own."


class Planner:
    def __init__(self, facts: Facts, cards: Sequence[Card], options: Options, everything: Iterable[needs.Need]) -> None:
        self.facts, self.cards, self.options, self.needs = facts, cards, options, list(everything)
        self.installers = Installers(facts)
        self.machine = torch_wheels.Machine(facts, cards, options.target_driver)
        self.changes_torch = needs.TorchForGpus() in self.needs
        self.new_torch = self._best_torch() if self.changes_torch else None
        self.build = self.new_torch or torch_wheels.installed(facts)
        self.torch = self.build.torch
        self.offers = Offers(facts, cards, self.build)

    def _best_torch(self) -> torch_wheels.TorchBuild | None:
        """One that the packages accept, or failing that any that runs here."""
        limits = [need.versions for need in self.needs if isinstance(need, needs.Install) and need.package == "torch"]
        libraries, versions = self.libraries(), ",".join(filter(None, limits))
        return next(iter(self.machine.builds(libraries, versions) or self.machine.builds(libraries)), None)

    def libraries(self) -> list[Manifest]:
        """The known libraries that the repaired environment will have."""
        names = [package.name for package in self.facts.packages]
        names += [need.package for need in self.needs if isinstance(need, needs.Install)]
        return list({each.module: each for each in filter(None, map(manifests.named, names))}.values())

    def package(self, name: str) -> Package:
        return self.facts.package(name) or offers.absent(name)

    def built_for_torch(self) -> list[Package]:
        """The installed packages that another torch may break."""
        linked = [each for each in self.facts.packages if any(binary.links != "cuda" for binary in each.binaries)]
        return [each for each in linked if each.module != "torch"]

    def fix(self, wanted: Iterable[needs.Need]) -> str:
        wanted = list(wanted)
        # One command, since a conda package and its libraries must be solved together.
        together = [need for need in wanted if isinstance(need, needs.Reinstall) and need.conda]
        texts = [self._meet(need) for need in wanted if need not in together]
        fix = lines(*texts, self.installers.text(conda_again(together)) if together else None)
        return lines(*dict.fromkeys(fix.split("\n")))  # two builds fetch their tools once

    def _build_commands(self, build: Build) -> str:
        from .building import recipe  # slow to import, and most checks word no build

        return recipe.text(build, self.facts, self.cards, self.torch)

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
                return self._matching_build(Wanted(self.package(name), gpu_code=gpu_code))
            case needs.SourceBuild(name):
                return self._after_torch(self.another_build(Wanted(self.package(name), from_source=True)))
            case needs.Install(unless_newer=str(other)):
                return lines(f"Take a later {other} if one accepts it. Otherwise:", self._install(need))
            case needs.Install():
                return self._install(need)
            case needs.ProvideModule(module):
                return self._install(needs.Install(module))
            case needs.InstallListed(requirements):
                left = [each for each in requirements if not self.comes_with_new_torch(name_of(each))]
                return self.installers.pip("install", *left) if left else _BRINGS_ITS_OWN
            case needs.Reinstall(name):
                return _BRINGS_ITS_OWN if self.comes_with_new_torch(name) else self.installers.text(wheel_again(need))
            case needs.Remove(name):
                return self.installers.text(Uninstall((name,)))
            case needs.OtherRelease(name, beside):
                return self._ask_an_index(f"which {name} works with {f'this {beside}' if beside else 'the rest'}")
            case needs.Ffmpeg():
                return self._ffmpeg(need)
            case needs.BuildFolder():
                text = self._build_commands(folder_build(need))
                return self._after_torch(text) if need.compiled else text
            case needs.SingleCopy(name):
                return self._single_copy(self.package(name))
            case needs.MatchingNumpy(name):
                if self.new_torch_takes_numpy_2(name, self.torch.version):
                    return f"Torch {self.torch.version}, which another finding calls for, works with NumPy 2."
                return self._install(needs.Install("numpy", "<2"))
            case needs.NewerLibstdcxx():
                if self.facts.python.conda:
                    return self.installers.conda(NEWER_LIBSTDCXX)
                return "Load the gcc module that it was built with, so that its libstdc++ is on LD_LIBRARY_PATH."
            case needs.MatchingToolkit(on_path):
                if on_path and self.facts.toolkit.selected:
                    return put_first_on_path(self.facts.toolkit.selected.origin)
                return self._after_torch(advice.matching_toolkit(self.facts, self.torch))
            case needs.HostCompiler():
                return advice.host_compiler(need)
            case needs.MatchingArchList():
                return export(TORCH_CUDA_ARCH_LIST=advice.arch_list(self.torch, self.cards))

    def comes_with_new_torch(self, name: str) -> bool:
        return bool(self.new_torch) and is_torchs_own(name)

    def new_torch_takes_numpy_2(self, name: str, version: str | None) -> bool:
        takes_it = manifests.everything()["torch"].takes_numpy_2(version, self.facts.system.windows)
        return name == "torch" and bool(self.new_torch) and takes_it

    def fix_command(self) -> str:
        """`envdoctor fix`, about the same environment and GPUs as this check."""
        options, words = self.options, ["envdoctor", "fix"]
        if self.facts.project:
            words.append(os.path.abspath(options.project or self.facts.project.folder))
        if options.python_given:
            words += ["--python", self.facts.python.executable]
        words += [word for target in options.targets for word in ("--target", target)]
        if options.target_driver:
            words += ["--target-driver", options.target_driver]
        return command(*words, *(word for name in options.require for word in ("--require", name)))

    def _ask_an_index(self, question: str) -> str:
        return lines(f"To look up {question}, run:", self.fix_command())

    def _after_torch(self, fix: str) -> str:
        """`envdoctor fix` installs torch itself."""
        if not self.new_torch or fix.endswith(self.fix_command()):
            return fix
        return lines(f"Once {self.new_torch.title} is installed:", fix)

    def _torch_for_gpus(self) -> str:
        if not self.facts.torch and not self.cards and not self.facts.project and not self.options.require:
            return self.installers.pip("install", "torch")
        if not self.new_torch:
            instead = self.machine.with_another_python() or "See pytorch.org/get-started."
            return f"No published torch wheel is known to fit this GPU, driver and Python. {instead}"
        if self.installers.from_conda("torch"):
            oldest = min(numbers(each.torch.version)[:2] for each in self.machine.builds())
            return self.installers.text(self.machine.from_conda(f">={dotted(oldest)}"))
        flags = ["--force-reinstall"] if self.facts.torch else []
        install = self.installers.pip("install", *flags, self.new_torch.requirement, *self.new_torch.index)
        with_findings = [need.package for need in self.needs if isinstance(need, needs.MatchingBuild)]
        wheel_commands, unknown = [], []
        for package in self.built_for_torch():
            known = [each for each in self.offers.of(Wanted(package)) if isinstance(each, Published) and each.known]
            if package.name in with_findings:
                continue
            if known:
                wheel_commands.append(self._offer(known[0], Wanted(package)))
            else:
                unknown.append(package.name)
        rest = self._ask_an_index(f"which {listing(unknown)} will go with it") if unknown else None
        return lines(f"Install {self.new_torch.title}:", install, *wheel_commands, rest)

    def _matching_build(self, wanted: Wanted) -> str:
        package = wanted.package
        if package.is_probe_file:
            return f"Rebuild what {package.name} calls for this torch and GPU. If it fails again, that code has a bug."
        if package.name != "torch":
            return self._after_torch(self.another_build(wanted))
        if self.new_torch:
            return self._torch_for_gpus()
        return self.installers.text(self.torch_again())

    def torch_again(self) -> InstallWheels | CondaInstall:
        version = dotted(numbers(self.torch.version))
        if self.installers.from_conda("torch"):
            parts = ("libtorch",) if numbers(version) >= (2, 2) else ()
            return CondaInstall((f"pytorch={version}", *parts), again=("pytorch", *parts), cuda=self.torch.cuda)
        return InstallWheels((f"torch=={version}" if version else "torch",), self.build.index, again=True, fresh=True)

    def another_build(self, wanted: Wanted) -> str:
        package, manifest = wanted.package, manifests.of(wanted.package)
        listed = list(self.offers.of(wanted))
        for offer in listed:
            if not isinstance(offer, Build) and offer.known and not wanted.from_source:
                return self._offer(offer, wanted)
        builds = [each for each in listed if isinstance(each, Build)]
        if builds and (manifest or builds == listed):
            page = manifest.install.builds_at if manifest and builds != listed else None
            where = f"Look for a build for this torch and GPU at {page}. Failing that:" if page else None
            return lines(where, self._offer(builds[0], wanted))
        if manifest and manifest.install.build_note:
            return self._offer(Build(package.name, os.curdir), wanted)
        if listed:
            return self._ask_an_index(f"which build of {package.name} fits this torch and GPU")
        if package.source:  # a wheel's URL or file
            return f"{package.name} came from no index. Get its build for this torch and GPU where this one came from."
        return lines("In its source folder:", self._offer(Build(package.name, os.curdir), wanted))

    def _offer(self, offer: Offer, wanted: Wanted) -> str:
        package = wanted.package
        name = offer.name if isinstance(offer, Published) else package.name
        rivals = offers.rivals(self.facts, package)
        clears_first = isinstance(offer, Published) and offer.names_torch and bool(package.location)
        removal = None
        if clears_first or set(rivals) - {name}:
            removal = self.installers.text(Uninstall(tuple(rivals or [package.name])))
        match offer:
            case Build():
                return lines(removal, self._build_commands(offer))
            case FromConda():
                specs = offer.name + wanted.versions, f"pytorch={dotted(numbers(self.torch.version)[:2])}"
                again = (offer.name,) if package.installer == "conda" and not wanted.versions else ()
                return lines(removal, self.installers.text(CondaInstall(specs, again)))
            case Published(names_torch=True):  # with torch held, the installer takes the newest wheel that accepts it
                held = [self.build.requirement] if self.torch.version else []
                words = ["--only-binary", name, name + offer.versions, *held, *offer.index]
                return lines(removal, self.installers.pip("install", *words))
            case Published() if package.version and not (removal or package.binaries or offer.index or offer.versions):
                # Another release would need other dependencies, and this command installs none.
                same = self.installers.text(InstallWheels((f"{name}=={package.version}",), again=True))
                return lines(same, self._ask_an_index(f"which {name} works here, if that does not help"))
            case Published():
                if package.location and not removal and (package.binaries or offer.index or not offer.versions):
                    return self.installers.text(InstallWheels((name + offer.versions,), offer.index, again=True))
                # One that is not there yet also lacks its dependencies, which a page of wheels does not have.
                index = [word for word in offer.index if word != "--no-index"]
                return lines(removal, self.installers.pip("install", name + offer.versions, *index))

    def _install(self, need: needs.Install) -> str:
        """A name is taken to an index only if it is known there. Any other could be a stranger's project."""
        name, versions = need.package, need.versions
        manifest = manifests.named(name)
        if self.comes_with_new_torch(name):
            return _BRINGS_ITS_OWN
        if need.conda or (versions and self.installers.from_conda(name)):
            conda_name = manifest.install.conda if manifest else None
            return self.installers.conda((conda_name or name) + versions)
        if name == "torch" and self.new_torch and allows_release(versions, numbers(self.torch.version)):
            return self._torch_for_gpus()
        if name == "torch":
            fitting = self.machine.builds(self.libraries(), versions) if self.facts.system.windows else []
            if fitting and fitting[0].index:  # PyPI would give it a CPU build
                return self.installers.pip("install", name + versions, *fitting[0].index)
            return self.installers.pip("install", name + versions)
        if manifest and (manifest.binaries or manifest.install.cuda_variants):
            return self._after_torch(self.another_build(Wanted(offers.absent(canonical(name)), versions)))
        if manifest:
            return self.installers.pip("install", offers.absent(canonical(name)).name + versions)
        if versions:
            return self.installers.pip("install", name + versions)
        if name in modules.DISTRIBUTIONS:
            return self.installers.pip("install", modules.DISTRIBUTIONS[name])
        return f"Install {name} into this environment, or name the right one with --python."

    def _ffmpeg(self, need: needs.Ffmpeg) -> str:
        if self.facts.python.conda:
            return self.installers.conda(ffmpeg_spec(need))
        versions = f" {need.newest} or earlier" if need.newest else ""
        return f"Install FFmpeg{versions} with its shared libraries, from the system's packages or as a module."

    def _single_copy(self, package: Package) -> str:
        names = dict.fromkeys([package.name, *(duplicate.split()[0] for duplicate in package.duplicates)])
        manifest = manifests.of(package)
        if manifest and manifest.install.cuda_variants and len(names) > 1:
            return self._after_torch(self.another_build(Wanted(package)))
        if package.binaries:
            again = self._matching_build(Wanted(package))
        else:
            again = self.installers.pip("install", f"{package.name}=={package.version}")
        return lines(
            "Uninstall until nothing is left to uninstall, then install one:",
            self.installers.text(Uninstall(tuple(names))),
            again,
        )


def is_torchs_own(name: str) -> bool:
    """Such as NVIDIA's wheels and triton, of which each build of torch has its own versions."""
    return bool(projects.FOUNDATIONS.fullmatch(name))


def name_of(requirement: str) -> str:
    """Empty for a bare URL."""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return canonical(Requirement(requirement).name)
    except InvalidRequirement:
        return ""


def wheel_again(need: needs.Reinstall) -> InstallWheels:
    # uv links its cache's files into the environment, so the cached copy may be the damaged one.
    return InstallWheels((f"{need.package}=={need.version}" if need.version else need.package,), again=True, fresh=True)


def conda_again(releases: Sequence[needs.Reinstall]) -> CondaInstall:
    specs = ["=".join(filter(None, [each.package, each.version, each.build])) for each in releases]
    return CondaInstall(tuple(specs), again=tuple(each.package for each in releases))


def folder_build(need: needs.BuildFolder) -> Build:
    name = need.package or canonical(os.path.basename(need.folder))
    return Build(name, need.folder, need.editable, need.compiled, force=False)


def ffmpeg_spec(need: needs.Ffmpeg) -> str:
    return f"ffmpeg<{need.newest + 1}" if need.newest else "ffmpeg"
