"""All that one build is given. `fix` carries it out, and `check` words it as commands. Nothing here runs a program."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import InvalidRequirement, Requirement

from ...gather import manifests
from ...model.facts import Facts
from ...model.machine import Card, System
from ...model.manifest import InstallInfo
from ...model.packages import Torch, canonical
from ...model.units import GIB, dotted, listing, numbers
from ...platforms import layout
from ...tables import projects
from ..actions import Build
from ..shell import Installers, command, in_folder, lines, on_success
from . import toolchain
from .downloads import Download, conda_tool
from .source_tree import LIBRARY_HEADERS, SourceTree
from .toolchain import Cuda, HostCompiler, Obstacle

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_OF_THE_ENVIRONMENT = ("numpy", "oldest-supported-numpy", "torchaudio")
_NO_PYTHON_HEADERS = (
    "This Python has no Python.h, which every extension includes. Install the system's python3-dev or python3-devel "
    "package, or make the environment from a Python that has its headers, as conda's and uv's do."
)


@dataclass(frozen=True)
class Recipe:
    build: Build
    python_tools: Download
    variables: dict[str, str]
    toolkit: Cuda | None = None
    compiler: HostCompiler | None = None
    libraries: Download | None = None

    @property
    def downloads(self) -> list[Download]:
        compilers = [each.download for each in (self.toolkit, self.compiler) if each]
        return [each for each in (*compilers, self.libraries, self.python_tools) if each]

    @property
    def title(self) -> str:
        return listing([each.title for each in (self.toolkit, self.compiler) if each])

    def text(self, facts: Facts) -> str:
        build, installers = self.build, Installers(facts)
        what = ["-e", build.source] if build.editable else [build.source]
        if not build.compiled:
            return lines(*_submodule_commands(build), installers.pip("install", *what))
        flags = ["--force-reinstall", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        if build.editable and facts.python.installer != "uv":
            # Without it, an older pip hands an editable install back to setuptools, which then builds with no torch.
            flags.append("--use-pep517")
        clean, is_folder = None, build.from_folder or build.source == os.curdir
        if is_folder:
            # Each line names the folder, so that none can act on the wrong one if another fails.
            cleaning = command(facts.python.executable, "setup.py", "clean", "--all", **self.variables)
            has_old_objects = all(os.path.exists(os.path.join(build.source, name)) for name in ("setup.py", "build"))
            if has_old_objects or not build.from_folder:
                clean = in_folder(build.source, cleaning)
        elif "://" not in build.source:
            what = ["--no-binary", build.package, build.source]
        install = installers.bare_pip("install", *flags, *what, **self.variables)
        if not is_folder and not facts.package(build.package):  # one that is not there yet also lacks its dependencies
            install = on_success(install, installers.bare_pip("install", build.package))
        downloads = [each.text(installers) for each in self.downloads]
        return lines(*_submodule_commands(build), *downloads, clean, install)


class Recipes:
    """`torch` is the one that the environment will have when the build runs."""

    def __init__(self, facts: Facts, cards: Sequence[Card], torch: Torch) -> None:
        self.facts, self.cards, self.torch = facts, cards, torch

    def of(self, build: Build, folder: str | None = None) -> Iterator[Recipe]:
        """One for each toolkit, the best first. `folder` has the source, if that is at hand. Raises Obstacle."""
        facts, torch = self.facts, self.torch
        tree = SourceTree(folder) if folder else None
        if not build.compiled:
            yield self.bare(build, tree)
            return
        if facts.python.headers is False:
            raise Obstacle(_NO_PYTHON_HEADERS)
        python_tools, libraries = self._python_tools(build, tree), self._libraries(build, tree)
        toolkits: list[Cuda | None] = [None]
        if torch.cuda:
            uses_cmake = any(spec.startswith("cmake") for spec in python_tools.specs)  # which looks for every library
            needed = toolchain.ALL_LIBRARIES if uses_cmake else toolchain.not_beside_torch(facts, torch)
            toolkits = list(toolchain.toolkits(facts, torch, toolchain.architectures(torch, self.cards), needed))
        obstacle = Obstacle(toolchain.without_a_toolkit(facts, torch))
        found = False
        for toolkit in toolkits:
            try:
                compiler = toolchain.host_compiler(facts, torch, toolkit)
            except Obstacle as error:
                obstacle = error
                continue
            found = True
            variables = self._variables(build, python_tools) | _compiler_variables(facts, toolkit, compiler, libraries)
            yield Recipe(build, python_tools, variables, toolkit, compiler, libraries)
        if not found:
            raise obstacle

    def bare(self, build: Build, tree: SourceTree | None) -> Recipe:
        """With no compiler chosen."""
        python_tools = self._python_tools(build, tree)
        return Recipe(build, python_tools, self._variables(build, python_tools))

    def _python_tools(self, build: Build, tree: SourceTree | None) -> Download:
        # 82 dropped pkg_resources, which many a setup.py imports. 70 dropped the part of it that an old torch imports.
        too_new = 70 if numbers(self.torch.version or "99") < (2, 3) else 82
        wanted = [*_install_info(build).build_requires, *(tree.requirements if tree else ())]
        specs = ["wheel", "packaging", "ninja"]
        if build.compiled and not self.facts.package("numpy"):
            specs.append("numpy")
        if build.editable and tree and not tree.backend[0].startswith("setuptools"):
            specs.append("editables")  # which hatchling and others ask for only once they run
        setuptools = f"setuptools<{too_new}"
        for requirement in _parsed(wanted):
            name = canonical(requirement.name)
            if name == "setuptools":
                if not requirement.specifier.contains(f"{too_new - 1}.0"):
                    setuptools = str(requirement)
            elif not _is_the_environments(name):
                specs.append(str(requirement))
        name = f"python-{dotted(numbers(self.facts.python.version)[:2])}-tools"
        return Download(name, (setuptools, *dict.fromkeys(specs)), self.facts.system.machine or "")

    def _libraries(self, build: Build, tree: SourceTree | None) -> Download | None:
        certain = _install_info(build).build_libraries
        if self.facts.system.windows:  # where a module cannot be told the folder of a DLL that was downloaded
            _require_on_include_path(build.package, certain)
            return None
        wanted = tuple(sorted({*certain, *(tree.libraries if tree else ())}))
        if wanted and (tool := conda_tool(self.facts.python)):
            return Download("-".join(wanted), wanted, self.facts.system.machine or "", tool)
        for library in certain:
            header = LIBRARY_HEADERS.get(library)
            if header and not any(os.path.exists(f"{root}/include/{header}") for root in ("/usr", "/usr/local")):
                raise Obstacle(
                    f"{build.package} includes <{header}>. Install the system's development package of {library}, or "
                    "put micromamba, mamba or conda on PATH, so that it can be taken from conda-forge."
                )
        return None

    def _variables(self, build: Build, python_tools: Download) -> dict[str, str]:
        install, variables = _install_info(build), {}
        if self.torch.cuda and build.compiled:
            variables = {"TORCH_CUDA_ARCH_LIST": toolchain.arch_list(self.torch, self.cards), "FORCE_CUDA": "1"}
            if install.only_cuda_variable:
                variables[install.only_cuda_variable] = "1"
            if install.gpus_variable:
                variables[install.gpus_variable] = ";".join(map(str, toolchain.architectures(self.torch, self.cards)))
        if build.compiled and install.ops_variable:
            variables[install.ops_variable] = "1"
        if build.force and install.force_build_variable:
            variables[install.force_build_variable] = "TRUE"
        variables["MAX_JOBS"] = str(jobs(self.facts.system, install.gib_per_job * GIB))
        variables["PYTHONPATH"] = os.pathsep.join([_STARTUP, python_tools.folder])
        return variables


def text(build: Build, facts: Facts, cards: Sequence[Card], torch: Torch) -> str:
    """`torch` is the one that the environment will have by then."""
    build = with_tag(build, torch)
    recipes, folder = Recipes(facts, cards, torch), build.source if build.from_folder else None
    note = None if build.from_folder else _install_info(build).build_note
    try:
        return lines(note, next(recipes.of(build, folder)).text(facts))
    except Obstacle as obstacle:
        rest = recipes.bare(build, SourceTree(folder) if folder else None)
        return lines(str(obstacle), note or "Then:", rest.text(facts))


def with_tag(build: Build, torch: Torch) -> Build:
    """For a library whose newest source does not build with every torch."""
    install = _install_info(build)
    if not install.tag_since_torch or build.source not in (source.url for source in install.sources):
        return build
    tags = {numbers(since): tag for since, tag in install.tag_since_torch.items()}
    return replace(build, source=f"{build.source}@{toolchain.entry_for(tags, numbers(torch.version))}")


def jobs(system: System, per_job: int) -> int:
    """As many compilers as there are cores and memory for, and no more than the user has asked for."""
    memory = min(filter(None, [system.memory_available or system.memory_total, system.memory_limit]), default=0)
    asked = numbers(os.environ.get("MAX_JOBS"))[:1]
    return max(1, min(system.cpus or 1, memory // per_job, *asked))


def _install_info(build: Build) -> InstallInfo:
    manifest = manifests.named(build.package)
    return manifest.install if manifest else InstallInfo()


def _is_the_environments(name: str) -> bool:
    """Whatever a pyproject.toml asks for, a build must see the torch, and what goes with it, that it will run with."""
    return bool(name in _OF_THE_ENVIRONMENT or manifests.named(name) or projects.FOUNDATIONS.fullmatch(name))


def _parsed(requirements: Sequence[str]) -> Iterator[Requirement]:
    for each in requirements:
        try:
            yield Requirement(each)
        except InvalidRequirement:
            continue


def _require_on_include_path(package: str, libraries: Sequence[str]) -> None:
    for library in libraries:
        header = LIBRARY_HEADERS.get(library)
        if header and not any(os.path.exists(os.path.join(each, header)) for each in layout.folders_in("INCLUDE")):
            raise Obstacle(
                f"{package} includes <{header}>. Install {library}, and add the folder of its headers to INCLUDE."
            )


def _compiler_variables(
    facts: Facts, toolkit: Cuda | None, compiler: HostCompiler, libraries: Download | None
) -> dict[str, str]:
    variables = toolchain.selecting(facts, toolkit) if toolkit else {}
    if not facts.system.windows:  # there setuptools and torch find MSVC by themselves
        variables |= {"CC": compiler.c, "CXX": compiler.cxx}
    if libraries:
        variables["ENVDOCTOR_LIBRARIES"] = libraries.folder
    return variables


def _submodule_commands(build: Build) -> Iterator[str]:
    for clone, folder in SourceTree(build.source).empty_submodules(build.clone) if build.clone else ():
        yield command("git", "-C", clone, "submodule", "update", "--init", "--recursive", "--", folder)
