"""Follows the requirements of torch and of what links to it, as `pip check` does for every distribution."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement

from ...model.install import UnmetRequirement
from ...model.packages import canonical
from .. import declared, imports
from ..binaries import audit
from ..distributions import Distribution
from .environment import Environment, release_of

#: A distribution that says nothing of torch is looked into only if it has as few binaries as an extension does.
_FEW_BINARIES = 8
_TELLING_NAME = re.compile(r"torch|-(gpu|cuda\d+x?|cu\d+)$")
#: Builds of one project that are published under several names, any of which meets a requirement on another.
_VARIANT = re.compile(r"^pytorch-(?=triton)|(-(contrib|headless|gpu|cpu|rocm|xpu|simd|nightly|binary|cu\d+))+(?=-|$)")


class Edge(NamedTuple):
    declared_by: Distribution
    requirement: Requirement
    needed_for: str


class Closure:
    """torch, the extensions, what is `required` by name, and all that they need."""

    def __init__(self, environment: Environment, required: Sequence[str] = ()) -> None:
        self.environment = environment
        #: For each installed distribution that matters, the first of torch and the extensions that needs it.
        self.needed_for: dict[str, str] = {}
        self._edges: dict[str, list[Edge]] = {}
        self._followed: set[tuple[str, str]] = set()
        if environment.torch:
            self.needed_for["torch"] = "torch"
            self._follow(environment.torch, "")
        others = [environment.get(name) for name in environment.copies if name not in self.needed_for]
        named = set(map(canonical, required))
        extensions = [each for each in others if each and (each.name in named or _is_extension(each))]
        self.needed_for.update({extension.name: extension.name for extension in extensions})
        for extension in extensions:
            self._follow(extension, "")

    def _follow(self, distribution: Distribution, extra: str) -> None:
        if (distribution.name, extra) in self._followed:
            return
        self._followed.add((distribution.name, extra))
        needed_for = self.needed_for[distribution.name]
        for requirement in declared.requirements(distribution, self.environment.survey.version, extra):
            name = canonical(requirement.name)
            if name == "torch":  # the audit compares each extension with torch, by what a mismatch really breaks
                continue
            self._edges.setdefault(name, []).append(Edge(distribution, requirement, needed_for))
            if installed := self.environment.get(name):
                self.needed_for.setdefault(name, needed_for)
                for wanted in ("", *sorted(requirement.extras)):
                    self._follow(installed, wanted)

    def unmet(self) -> Iterator[UnmetRequirement]:
        for name, edges in self._edges.items():
            installed = self.environment.get(name)
            if not installed and self._is_provided_otherwise(name):
                continue
            met = [edge for edge in edges if installed and declared.allows(edge.requirement, installed)]
            others_ask = tuple(dict.fromkeys(str(edge.requirement.specifier) for edge in met))
            pinned = any(edge.needed_for == "torch" and _is_pin(edge.requirement) for edge in met)
            for edge in edges:
                # conda goes by its own recipes, which often differ from the wheel's metadata on purpose.
                if edge not in met and edge.declared_by.installer != "conda":
                    yield UnmetRequirement(
                        name,
                        str(edge.requirement.specifier),
                        release_of(edge.declared_by),
                        edge.needed_for,
                        release_of(installed) if installed else None,
                        tuple(filter(None, others_ask)),
                        pinned,
                    )

    def _is_provided_otherwise(self, name: str) -> bool:
        if name in self.environment.copies or imports.locate(name.replace("-", "_"), self.environment.survey):
            return True
        if name.startswith("nvidia-"):  # their variants are for different versions of CUDA
            return False
        return any(_VARIANT.sub("", other) == _VARIANT.sub("", name) for other in self.environment.copies)


def _is_extension(distribution: Distribution) -> bool:
    """Compiled for torch or for CUDA."""
    if distribution.name == "torch" or distribution.name.startswith("nvidia-"):
        return False
    binaries = distribution.recorded_binaries
    if not binaries:
        return False
    if _TELLING_NAME.search(distribution.name) or distribution.requires_torch:
        return True
    return len(binaries) <= _FEW_BINARIES and any(map(audit.linkage, binaries))


def _is_pin(requirement: Requirement) -> bool:
    return any(specifier.operator in ("==", "~=") for specifier in requirement.specifier)
