"""Compares what a project lists with what is installed."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace

from ...model.graphs import reachable
from ...model.packages import canonical
from ...model.pins import allows
from ...model.project import Demand, Necessity
from ...probes.worker.results import Survey
from ...tables import projects
from .. import distributions, imports, manifests
from ..disk import names_in
from ..distributions import Distribution
from .lists import repository_of, without_login
from .tree import ENOUGH_CODE, Tree

#: A list with more exact pins than this is a record of somebody's whole environment.
_MOST_CHOSEN_PINS = 40


def _module_of(name: str) -> str:
    manifest, plain = manifests.named(name), projects.VARIANT.sub("", name)
    return manifest.module if manifest else projects.MODULES.get(plain, plain.replace("-", "_"))


class Installed:
    def __init__(self, survey: Survey, tree: Tree) -> None:
        self.survey, self.tree = survey, tree
        self.needed = {name.lower() for name in tree.graph.at_start}
        everything = distributions.copies_by_name(survey.path)
        self.by_name = {name: distributions.real_ones(copies)[0] for name, copies in everything.items()}
        self.variants = {projects.VARIANT.sub("", name): each for name, each in self.by_name.items()}
        records = [name.rsplit("-", 2) for name in names_in(os.path.join(survey.prefix, "conda-meta"))]
        self.from_conda = {canonical(parts[0]): parts[1] for parts in records if len(parts) == 3}

    def compare(self, demands: list[Demand]) -> list[Demand]:
        wanted = [
            each
            for each in demands
            if not projects.TOOLS.fullmatch(each.name) and not projects.FOUNDATIONS.fullmatch(each.name)
        ]
        is_record = sum(each.versions.startswith("==") for each in demands) > _MOST_CHOSEN_PINS
        return [self._compared(replace(each, necessity=self._necessity(each, is_record))) for each in wanted]

    def is_imported_at_start(self, demand: Demand) -> bool:
        return bool(self._likely_modules(demand) & self.needed)

    def _likely_modules(self, demand: Demand) -> set[str]:
        module = _module_of(demand.name).lower()
        guesses = {module}
        stem = module.partition("_")[0]  # such as hydra, from hydra-core
        if stem != "torch" and not imports.locate(stem, self.survey):
            guesses.add(stem)
        return guesses

    def _necessity(self, demand: Demand, is_record: bool) -> Necessity:
        guesses = self._likely_modules(demand)
        if demand.name in ("python", "torch"):
            return "certain"
        if demand.necessity == "likely" and demand.origin != "conda":  # its very name is a guess
            return "likely"
        if guesses & self.needed:
            return "certain"
        if self.tree.code_files >= ENOUGH_CODE:
            return "optional" if is_record and not guesses & self.tree.imported else "likely"
        if demand.name in projects.BUILD_TOOLS:
            return "likely"
        return "certain" if manifests.named(demand.name) else demand.necessity

    def _compared(self, demand: Demand) -> Demand:
        found = self._find(demand.name)
        if demand.repository:
            wanted = repository_of(demand.repository)
            clones = [each for each in self.by_name.values() if repository_of(each.source or "") == wanted]
            if not clones and found and (found.source or "").startswith("git+"):
                demand = replace(demand, other_repository=without_login(found.source or ""))
            found = found or next(iter(clones), None)
        if demand.name == "python":
            version: str | None = self.survey.version
        elif found:
            version = found.version
        elif demand.name in self.from_conda:
            version = self.from_conda[demand.name]
        else:
            return replace(demand, present=self._can_be_imported(demand))
        return replace(demand, present=True, version=version, fits=allows(demand.versions, version))

    def _can_be_imported(self, demand: Demand) -> bool:
        modules = [_module_of(demand.name)]
        if demand.repository:  # such as ocnn, from ocnn-pytorch
            modules.append(demand.name.removesuffix("-pytorch").removeprefix("pytorch-").replace("-", "_"))
        in_project = os.path.isfile(os.path.join(self.tree.files.root, modules[0], "__init__.py"))
        return in_project or any(imports.locate(module, self.survey) for module in modules)

    def absent_imports(self, built_here: set[str]) -> list[Demand]:
        """For a project that lists nothing. `built_here` has the modules that its own packages provide."""
        known = {*sys.stdlib_module_names, *self.tree.local_names, *built_here}
        known.update(module for each in self.by_name.values() for module in each.modules)
        return [
            Demand(module, place=path, necessity="likely", origin="import")
            for module, path in self.tree.graph.at_start.items()
            if module not in known and not imports.locate(module, self.survey)
        ]

    def used(self, listed: Iterable[str]) -> tuple[str, ...]:
        """Those of the listed and the imported packages that are installed, and all that they depend on."""
        imported = self.tree.imported
        starts = [*listed, *(module for module in imported if manifests.named(module))]
        for name, each in self.by_name.items():
            if imported.intersection(module.lower() for module in (*each.modules, _module_of(name))):
                starts.append(name)
        names = reachable(map(canonical, starts), self._leads_to)
        return tuple(sorted(name for name in names if self._find(name) or manifests.named(name)))

    def _leads_to(self, name: str) -> list[str]:
        distribution = self._find(name)
        return [distribution.name, *distribution.requirements] if distribution else []

    def _find(self, name: str) -> Distribution | None:
        """Itself, or another build of the same project."""
        return self.by_name.get(name) or self.variants.get(projects.VARIANT.sub("", name))
