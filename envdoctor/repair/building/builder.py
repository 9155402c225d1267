"""Builds a package from source once, and installs the result in the rehearsal's copy and in the real environment."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...model.facts import Facts, Python
from ...model.machine import Card
from ...model.packages import Torch
from ..actions import Build
from ..installers.answers import NoSolution, Unreachable
from ..installers.wheels import WheelInstaller
from ..tools import ToolFailed, Tools
from . import built as wheels
from . import recipe as recipes
from .built import Built, Variant
from .downloads import Download
from .failure import BuildFailed, explained
from .recipe import Recipe, Recipes
from .relocation import Relocation, only_wheel
from .source_tree import SourceTree
from .sources import Source, Sources
from .toolchain import Obstacle

__all__ = ["Assessment", "BuildFailed", "Builder", "Built"]

#: Calls a hook of PEP 517 or 660. Its arguments are the hook, the wheel's folder, the back end and that one's path.
_CALL_THE_BACK_END = """\
import importlib, os, sys
hook, folder, name, *path = sys.argv[1:]
sys.path[:] = [*map(os.path.abspath, path), *filter(None, sys.path)]
module, _, member = name.partition(":")
backend = importlib.import_module(module)
getattr(getattr(backend, member) if member else backend, hook)(folder)
"""
_SITE_PACKAGES = "import sysconfig; print(sysconfig.get_path('purelib'), sysconfig.get_path('platlib'), sep='\\n')"
#: Each would put another nvcc or another package in the place of the chosen one.
_UNSET = {"PYTORCH_NVCC": None, "CUDA_PATH": None, "CUDA_INC_PATH": None, "NVCC_CCBIN": None, "PYTHONHOME": None}


@dataclass(frozen=True)
class Assessment:
    obstacle: str | None = None  # why it cannot be built here, and what the user can do
    unreachable: str | None = None  # a host that could not be asked
    toolchain: str = ""  # empty for pure Python
    commands: str = ""  # that do the same by hand


class Builder:
    """`torch` is the one that the environment will have when the builds run."""

    def __init__(
        self, facts: Facts, cards: Sequence[Card], torch: Torch, tools: Tools, installer: WheelInstaller
    ) -> None:
        self.facts, self.cards, self.torch, self.tools, self.installer = facts, cards, torch, tools, installer
        self._recipes, self._sources = Recipes(facts, cards, torch), Sources(facts, installer)
        self._assessed: dict[Build, Assessment] = {}
        self._verified: dict[Download, NoSolution | Unreachable | None] = {}

    def assess(self, build: Build) -> Assessment:
        """Runs none of the package's code, and installs nothing."""
        if build not in self._assessed:
            self._assessed[build] = self._assess(recipes.with_tag(build, self.torch))
        return self._assessed[build]

    def build(self, build: Build, python: Python) -> Built:
        """Raises BuildFailed. It writes only in the scratch folder and the user's cache."""
        build = recipes.with_tag(build, self.torch)
        try:
            source = self._sources.get(build)
            recipe = self._choose(build, source.folder)
            for download in recipe.downloads:
                download.get(self.installer)
            return self._compile(recipe, source, python)
        except ToolFailed as failure:
            raise explained(build.package, failure) from None
        except Unreachable as host:
            raise BuildFailed(build.package, f"{host} could not be reached.") from None
        except Obstacle as obstacle:
            raise BuildFailed(build.package, str(obstacle)) from None
        except OSError as error:
            raise BuildFailed(build.package, str(error)) from None

    def install(self, built: Built, python: Python, protect: Callable[[str], None], rehearsal: bool) -> None:
        """Without its dependencies. `protect` hears of each path in the user's folder first. Raises ToolFailed."""
        variant, label = built.rehearsal if rehearsal else built.real, f"Installing {built.name}"
        words = ["--force-reinstall", "--no-deps", "--no-index", "--no-cache-dir", variant.wheel]
        self.installer.run(label, python.executable, "install", *words)
        sites = self.tools.run(label, [python.executable, "-I", "-X", "utf8", "-c", _SITE_PACKAGES]).splitlines()[-2:]
        places = [Path(site, wheels.dist_info(variant.wheel)) for site in sites]
        wheels.record_origin(next(place for place in places if place.exists()), variant.origin)
        wheels.put_in_place(variant.in_place, protect)

    def copy_of(self, folder: str) -> str:
        """Where a folder of the user's was built, or the folder itself if no build has needed a copy of it."""
        return self._sources.copy_of(folder)

    def _assess(self, build: Build) -> Assessment:
        folder, unreachable = build.source if build.from_folder else None, None
        try:
            try:
                folder = self._sources.verify(build)
            except Unreachable as host:
                unreachable = str(host)
            try:
                recipe = self._choose(build, folder)
            except Unreachable as host:
                recipe, unreachable = next(self._recipes.of(build, folder)), unreachable or str(host)
        except Obstacle as obstacle:
            commands = recipes.text(build, self.facts, self.cards, self.torch)
            return Assessment(str(obstacle), unreachable, commands=commands.removeprefix(f"{obstacle}\nThen:\n"))
        return Assessment(None, unreachable, recipe.title, recipe.text(self.facts))

    def _choose(self, build: Build, folder: str | None) -> Recipe:
        """The first recipe whose tools can all be had. Raises Obstacle or Unreachable."""
        problems: list[Obstacle | Unreachable] = []
        for recipe in self._recipes.of(build, folder):
            lacking = next((each for each in recipe.downloads if self._problem(each)), None)
            if not lacking:
                return recipe
            problem = self._problem(lacking)
            if isinstance(problem, Unreachable):
                problems.insert(0, problem)
            else:
                problems.append(Obstacle(f"The build needs {' '.join(lacking.specs)}, which cannot be had: {problem}"))
        raise problems[0]

    def _problem(self, download: Download) -> NoSolution | Unreachable | None:
        if download not in self._verified:
            try:
                download.verify(self.installer)
                self._verified[download] = None
            except (NoSolution, Unreachable) as problem:
                self._verified[download] = problem
        return self._verified[download]

    def _compile(self, recipe: Recipe, source: Source, python: Python) -> Built:
        build, output = recipe.build, tempfile.mkdtemp(dir=self.tools.scratch)
        # A submodule that is empty in the user's folder has nothing to be imported from.
        editable = (
            build.editable and build.from_folder and os.path.isdir(build.source) and bool(os.listdir(build.source))
        )
        before = {path: os.lstat(path).st_mtime_ns for path in wheels.files_in(source.folder)} if editable else {}
        hook = "build_editable" if editable else "build_wheel"
        words = [python.executable, "-c", _CALL_THE_BACK_END, hook, output, *SourceTree(source.folder).backend]
        variables = {**_UNSET, **recipe.variables, "PYTHONNOUSERSITE": "1", "TMPDIR": self.tools.scratch}
        self.tools.run(f"Building {build.package}", words, variables, source.folder)
        wheel = only_wheel(output)

        relocation = Relocation(self._moves(recipe, python), self.installer, recipe.python_tools)
        if not build.from_folder:
            real = Variant(relocation.wheel(wheel), source.origin)
            return Built(wheels.name_of(wheel), Variant(wheel, source.origin), real)
        in_place = self._products(source.folder, before, build.source) if editable else {}
        relocation.binaries(in_place.values())
        rehearsal = Variant(wheel, wheels.folder_origin(source.folder, editable))
        real = Variant(relocation.wheel(wheel), wheels.folder_origin(build.source, editable), in_place)
        return Built(wheels.name_of(wheel), rehearsal, real)

    def _products(self, copy: str, before: dict[str, int], folder: str) -> dict[str, str]:
        """What a build in place has added to the copy, set aside, by its path in the user's folder."""
        products = {}
        for path in wheels.files_in(copy):
            if path not in before or (wheels.is_shared_library(path) and os.lstat(path).st_mtime_ns != before[path]):
                holder = tempfile.mkdtemp(dir=self.tools.scratch)
                products[os.path.join(folder, os.path.relpath(path, copy))] = shutil.copy(path, holder)
        return products

    def _moves(self, recipe: Recipe, python: Python) -> dict[str, str | None]:
        moves: dict[str, str | None] = {copy: root for root, copy in self._sources.copies.items()}
        if python.prefix and python.prefix != self.facts.python.prefix:
            moves[python.prefix] = self.facts.python.prefix
        moves[self.tools.scratch] = None
        return moves | {each.folder: None for each in recipe.downloads if each != recipe.libraries}
