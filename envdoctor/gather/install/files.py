"""Compares what distributions list with what is on the disk. Only names and sizes are read, and never contents."""

import os
import re
from collections.abc import Iterator, Mapping

from ...model.install import DamagedFile
from ...model.packages import canonical
from ...platforms import layout
from .. import manifests
from ..binaries import audit
from ..disk import names_in, size_of
from ..distributions import Distribution
from .environment import CondaPackage, Environment, release_of

#: Of one distribution. More would say nothing new.
MOST_FILES = 20
_CONDA_FOUNDATIONS = re.compile(r"(lib)?(cu(dnn|blas|fft|rand|solver|sparse|sparselt)|nccl|nvjitlink|mkl)|cuda.*")
#: Small images leave these out, and nothing imports them.
_DISPENSABLE = re.compile(r"(^|/)(tests?|testing|examples?|docs?|benchmarks?)/|^\.\./")


def damaged(environment: Environment, needed_for: Mapping[str, str]) -> Iterator[DamagedFile]:
    for name, root in needed_for.items():
        distribution = environment.get(name)
        # conda edits binaries after their RECORD is written, and an editable install is built again in place.
        if distribution and not distribution.checkout and distribution.installer != "conda":
            found = list(_binaries(environment, distribution, needed_for))
            if name == root:
                found += missing_modules(distribution)
            yield from found[:MOST_FILES]
    if environment.torch and environment.torch.installer == "conda":
        for package in environment.conda_packages:
            if _CONDA_FOUNDATIONS.fullmatch(package.release.name):
                yield from list(_conda_binaries(package))[:MOST_FILES]
        yield from _gutted_libraries(environment)


def _gutted_libraries(environment: Environment) -> Iterator[DamagedFile]:
    """pip, in removing a wheel that it had put over conda's package, leaves the folder and takes its modules."""
    modules = {each.install.conda: each.module for each in manifests.everything().values()}
    for package in environment.conda_packages:
        module = modules.get(package.release.name)
        left = names_in(os.path.join(environment.torch_site, module)) if module else ()
        if module and left and "__init__.py" not in left:
            yield DamagedFile(f"{module}/__init__.py", "missing", package.release, canonical(module))


def _binaries(environment: Environment, owner: Distribution, needed_for: Mapping[str, str]) -> Iterator[DamagedFile]:
    root = needed_for[owner.name]
    for path, expected in owner.recorded_binaries.items():
        listed = layout.as_listed(path.removeprefix(owner.site + os.sep))
        if _DISPENSABLE.search(listed):
            continue
        size = size_of(path)
        if size is None:
            yield DamagedFile(listed, "missing", release_of(owner), root)
        elif expected is None or size == expected:
            continue
        elif writer := environment.wheel_of(path):
            if root == "torch" or needed_for.get(writer.name) != "torch":  # of two copies, torch's is the one to keep
                both_needed = needed_for.get(writer.name, writer.name) != writer.name
                yield DamagedFile(listed, "overwritten", release_of(owner), root, release_of(writer), both_needed)
        elif size < expected and audit.is_truncated(path):  # stripping a library also makes it smaller
            yield DamagedFile(listed, "cut short", release_of(owner), root)


def missing_modules(distribution: Distribution) -> Iterator[DamagedFile]:
    """Python files, by one listing of each folder. People edit them, so a size would prove nothing."""
    for row in distribution.record.splitlines():
        listed, is_module, _ = row.partition(".py,")
        if is_module and not listed.startswith('"'):
            folder, _, name = listed.rpartition("/")
            present = names_in(f"{distribution.site}/{folder}")
            if f"{name}.py" not in present and f"{name}.pyc" not in present and not _DISPENSABLE.search(listed):
                yield DamagedFile(f"{listed}.py", "missing", release_of(distribution), distribution.name)


def _conda_binaries(package: CondaPackage) -> Iterator[DamagedFile]:
    for listed, expected in package.binaries.items():
        path = os.path.join(package.prefix, listed)
        size = size_of(path)
        if size is None and not os.path.islink(path):  # a link may lead into a package that is optional
            yield DamagedFile(listed, "missing", package.release, "torch")
        elif size is not None and expected and size < expected and audit.is_truncated(path):
            yield DamagedFile(listed, "cut short", package.release, "torch")
