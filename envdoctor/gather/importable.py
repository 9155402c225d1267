"""How each package that a check imports is imported, and what a required one depends on."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..model.graphs import reachable
from ..model.packages import Package, Plugin, canonical
from ..probes.worker.results import Survey
from . import imports
from .distributions import Distribution

Installed = Mapping[str, Sequence[Distribution]]
#: Some wheels put these at the top level by mistake.
_NOT_THE_PACKAGE = ("test", "tests", "docs", "examples", "benchmarks", "scripts", "tools", "build")
#: A library in a folder such as torchvision.libs is no module, and nor is a bare libfoo.so at the top level.
_MODULE_FILE = re.compile(r"(\w+/)+[^/]+\.(py|so|pyd)|\w+\.py|(?!lib\w+\.so)\w+(\.[\w-]+)?\.(so|pyd)")


def completed(
    packages: list[Package], wanted: Sequence[str], plugins: dict[str, Plugin], installed: Installed, survey: Survey
) -> tuple[Package, ...]:
    """`wanted` has the names given to --require."""
    required = set(map(canonical, wanted))
    packages = [_named_if_imported(each, required, installed, survey) for each in packages]
    for name in wanted:  # given by its import name, or installed with no metadata
        if not any(canonical(name) in each.names for each in packages):
            packages = _with_module(packages, name.replace("-", "_"), installed, survey)
    for module, plugin in plugins.items():
        if not any(each.imported_as == module for each in packages):
            packages = _with_module(packages, module, installed, survey)
        packages = [replace(each, plugin=plugin) if each.imported_as == module else each for each in packages]
    return tuple(
        replace(each, depends_on=_dependencies(each.name, installed))
        if each.names & required and each.name in installed
        else each
        for each in packages
    )


def has_lost_a_binary(distribution: Distribution) -> bool:
    """An extension of torch's, which then has nothing to audit."""
    return not all(map(os.path.exists, distribution.recorded_binaries)) and distribution.requires_torch


def _named_if_imported(package: Package, required: set[str], installed: Installed, survey: Survey) -> Package:
    if package.module or package.name not in installed:
        return package
    distribution = installed[package.name][0]
    if package.names & required:
        return _with_import_name(package, distribution, _modules(distribution), survey)
    if package.binaries or package.foreign_binaries or has_lost_a_binary(distribution):
        # Nobody has asked for a file of the user's to be run, which merely has the name of one of its modules.
        own = [module for module in _modules(distribution) if not _is_hidden(module, distribution, survey)]
        return _with_import_name(package, distribution, own, survey)
    return package


def _is_hidden(module: str, distribution: Distribution, survey: Survey) -> bool:
    location = imports.locate(module, survey)
    if distribution.checkout or not location:
        return False
    return os.path.realpath(os.path.dirname(location)) != os.path.realpath(distribution.site)


def _with_module(packages: list[Package], module: str, installed: Installed, survey: Survey) -> list[Package]:
    """Adds whatever `import module` finds. If that belongs to a listed package with no import name yet, names that."""
    location = imports.locate(module.partition(".")[0], survey)  # it may be a submodule, such as e3nn.o3
    if not location:
        return packages
    for at, package in enumerate(packages):
        if not package.imported_as and package.name in installed and module in _modules(installed[package.name][0]):
            return [*packages[:at], replace(package, import_name=module), *packages[at + 1 :]]
    return [*packages, Package(canonical(module), location=location, import_name=module)]


def _with_import_name(package: Package, distribution: Distribution, modules: list[str], survey: Survey) -> Package:
    if not modules:  # it has only dependencies or programs
        return package
    if imports.locate(modules[0], survey):
        return replace(package, import_name=_own_part(modules[0], distribution))
    # What is left is a namespace package, which has no __init__.py and is shared with other distributions.
    part = _own_part(modules[0], distribution)
    home = os.path.join(distribution.site, *part.split("."))
    if any(os.path.exists(home + ending) for ending in ("/__init__.py", ".py", *survey.suffixes)):
        return replace(package, import_name=part)
    if distribution.checkout and os.path.isdir(distribution.checkout):  # its build tool has a finder for it
        return replace(package, import_name=modules[0])
    if not distribution.checkout and part == modules[0] and _has_only_libraries(part, distribution):
        return package
    return replace(package, files_missing=True)


def _own_part(module: str, distribution: Distribution) -> str:
    """Its outermost package or module under that name: `nvidia.dali`, where others also put theirs in `nvidia`."""
    if f"\n{module}/__init__.py," in distribution.record:
        return module
    pattern = re.compile(
        rf"({module}(?:/\w+)*?)(?:/__init__\.py|\.py|\.(?:cpython-[\w-]+|abi3)\.so|(?:\.cp[\w-]+)?\.pyd)"
    )
    parts = [found[1] for found in map(pattern.fullmatch, distribution.recorded_files) if found]
    return min(parts, key=lambda part: part.count("/"), default=module).replace("/", ".")


def _has_only_libraries(module: str, distribution: Distribution) -> bool:
    """Its folder holds shared libraries for others to load, and nothing to import."""
    own = [path for path in distribution.recorded_files if path.startswith(f"{module}/")]
    present = any(os.path.exists(os.path.join(distribution.site, path)) for path in own)
    return present and not any(path.endswith(".py") for path in own)


def _modules(distribution: Distribution) -> list[str]:
    """Its top-level import names, the likeliest first."""
    own_name = distribution.name.replace("-", "_")
    names = distribution.read("top_level.txt").split()
    code = list(filter(_MODULE_FILE.fullmatch, distribution.recorded_files))
    if not distribution.checkout and code:
        names = [path.partition("/")[0].partition(".")[0] for path in code]
    binaries = {path.partition(".")[0] for path in code if path.endswith((".so", ".pyd"))}
    files = Counter(name for name in names if name.isidentifier() and not name.startswith("__"))
    has_other_contents = any("-info/" not in path for path in distribution.recorded_files) and not distribution.checkout
    only_dependencies = distribution.recorded_files and distribution.requirements
    if not files and (distribution.checkout or not (has_other_contents or only_dependencies)):
        return [own_name]

    def unlikeliness(name: str) -> tuple[int, ...]:
        like_its_name = f"{own_name}_".startswith(f"{name.lower()}_")  # cupy, of cupy-cuda12x
        is_binary = name in binaries and name[0] != "_"
        return (
            name.lower() != own_name,
            not like_its_name,
            not is_binary,
            name in _NOT_THE_PACKAGE,
            name[0] == "_",
            -files[name],
        )

    return sorted(files, key=unlikeliness)


def _dependencies(name: str, installed: Installed) -> tuple[str, ...]:
    def required_by(user: str) -> list[str]:
        return [other for other in installed[user][0].requirements if other in installed]

    return tuple(reachable([name], required_by)[1:])
