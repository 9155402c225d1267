"""How each package that a check imports is imported, and what a required one depends on."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..model.facts import Package, Plugin, canonical
from ..probes.worker.results import Survey
from . import imports
from .distributions import Distribution

Installed = Mapping[str, Sequence[Distribution]]
#: Some wheels put these at the top level by mistake.
_NOT_THE_PACKAGE = ("test", "tests", "docs", "examples", "benchmarks", "scripts", "tools", "build")


def completed(
    packages: list[Package], wanted: Sequence[str], plugins: dict[str, Plugin], installed: Installed, survey: Survey
) -> tuple[Package, ...]:
    """`wanted` has the names given to --require."""
    required = set(map(canonical, wanted))
    packages = [described(each, installed, survey) if each.names & required else each for each in packages]
    for name in wanted:  # given by its import name, or installed with no metadata
        module = name.replace("-", "_")
        if not any(canonical(name) in each.names for each in packages) and (location := imports.locate(module, survey)):
            packages.append(Package(canonical(module), location=location, import_name=module))
    return tuple(packages)


def described(package: Package, installed: Installed, survey: Survey) -> Package:
    if package.name not in installed:
        return package
    distribution = installed[package.name][0]
    package = replace(package, depends_on=_dependencies(package.name, installed))
    if package.module:
        return package
    modules = _modules(distribution)
    if not modules:  # it has only dependencies or programs
        return package
    if imports.locate(modules[0], survey):
        return replace(package, import_name=modules[0])
    # What is left is a namespace package, which has no __init__.py and is shared with other distributions.
    own_files = [path for path in distribution.recorded_files if path.startswith(f"{modules[0]}/")]
    if any(os.path.exists(os.path.join(distribution.site, path)) for path in own_files):
        return package
    if distribution.checkout:  # its build tool serves it through a finder of its own
        return replace(package, import_name=modules[0], files_missing=not os.path.isdir(distribution.checkout))
    return replace(package, files_missing=True)


def _modules(distribution: Distribution) -> list[str]:
    """Its top-level import names, the likeliest first."""
    own_name = distribution.name.replace("-", "_")
    names = distribution.read("top_level.txt").split()
    code = [path for path in distribution.recorded_files if path.endswith((".py", ".so"))]
    if not distribution.checkout and code:
        names = [re.split(r"[/.]", path)[0] for path in code]
    names = [name for name in dict.fromkeys(names) if name.isidentifier() and not name.startswith("__")]
    has_other_contents = any("-info/" not in path for path in distribution.recorded_files) and not distribution.checkout
    if not names and not has_other_contents and not (distribution.recorded_files and distribution.requirements):
        names = [own_name]
    if not names and distribution.checkout:
        names = [own_name]
    return sorted(names, key=lambda name: (name.lower() != own_name, name in _NOT_THE_PACKAGE, name.startswith("_")))


def _dependencies(name: str, installed: Installed) -> tuple[str, ...]:
    found = [name]
    for each in found:
        needed = map(canonical, installed[each][0].requirements)
        found += [other for other in dict.fromkeys(needed) if other in installed and other not in found]
    return tuple(found[1:])
