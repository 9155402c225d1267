"""What importing torch and the libraries showed. The audit's findings say why, where they can."""

import re
from collections.abc import Iterator

from ... import wording
from ...gather import manifests
from ...model import steps
from ...model.install import Provider
from ...model.needs import Advice, Install, MatchingBuild, MatchingNumpy, Need, OtherRelease, ProvideModule
from ...model.packages import Blame, Package
from ...model.steps import Step
from ...model.units import listing, numbers
from .. import removed_names, suspects
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import companions, foundations, install, loading, pairs

TORCH_IMPORT = Kind("torch-import-failed", "error", "torch", "`import torch` raised or crashed.")
IMPORT = Kind(
    "extension-import-failed",
    "error",
    "extension",
    "Importing a library raised or crashed. It names the distribution at fault, which may be another.",
)
#: The releases of setuptools that supply each of these modules.
_FROM_SETUPTOOLS = {"pkg_resources": "<81", "distutils": ">=68"}


def _absent_module(step: Step, package: Package | None) -> str | None:
    """Another package, which the import needed and did not find."""
    found = re.match(r"ModuleNotFoundError: No module named '(\w+)'", step.detail)
    if not found or not package:
        return None
    own = found[1] == package.imported_as or found[1].startswith(("_", f"{package.imported_as}_"))
    return None if own else found[1]


def _import_failure(e: Evidence, package: Package | None, step: Step) -> tuple[Need, Causes]:
    name = package.name if package else "torch"
    if install.hidden_module_behind(e, step):
        return Advice("Rename the file that hides it."), (install.STANDARD_MODULE_HIDDEN,)
    absent = _absent_module(step, package)
    if absent not in _FROM_SETUPTOOLS and (left_out := removed_names.left_out_of_this_python(e, step)):
        return left_out, ()
    if package and absent:
        need = Install("setuptools", _FROM_SETUPTOOLS[absent]) if absent in _FROM_SETUPTOOLS else ProvideModule(absent)
        return need, (*loading.WRONG_COPY, *foundations.behind(e, package, [step.detail]))
    if not package:
        return MatchingBuild(name), (install.NO_TORCH,)
    said = [step.detail, step.trace]
    return MatchingBuild(name), (*loading.cannot_load(e, package, said), *companions.numpy_behind(step.detail))


def broken_dependencies(e: Evidence, package: Package) -> Causes:
    """The other libraries whose failed import would take this one's with it."""
    manifest, own = manifests.of(package), e.import_of(package)
    if not manifest:
        return ()
    causes = []
    for module in (*manifest.needs, *(backend.module for backend in manifest.backends)):
        other, step = e.facts.package(module), e.step(steps.importing(module))
        if not other or not step.failed:
            continue
        # A library survives an exception in one that it merely uses, but never a crash.
        same_failure = step.detail == own.detail or step.status == own.status == "crashed"
        if same_failure or (module in manifest.needs and not own.failed):
            causes.append(IMPORT.of(other.name))
    return tuple(causes)


@rule
def torch_imports(e: Evidence) -> Iterator[Detection]:
    for step in map(e.step, (steps.IMPORT_TORCH, steps.DESCRIBE_TORCH)):
        if step.status in ("error", "crashed"):
            need, follows = _import_failure(e, e.facts.package("torch"), step)
            summary = "`import torch` crashes." if step.status == "crashed" else "`import torch` fails."
            yield TORCH_IMPORT(
                summary, wording.step_failure(step), need, package="torch", follows=follows, cites=[step]
            )


@rule
def libraries_import(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        step = e.import_of(package)
        if package.module != "torch" and step.status in ("error", "crashed"):
            yield _failed_import(e, package, step)


def at_fault(e: Evidence, imported: Package) -> Package:
    """The package to blame for its failed import. One that the report does not list has a name and a version only."""
    if not imported.blame or imported.shadows:
        return imported
    culprit = imported.blame.culprit
    return e.facts.package(culprit.name) or Package(culprit.name, culprit.version)


def _failed_import(e: Evidence, imported: Package, step: Step) -> Detection:
    package = at_fault(e, imported)
    blame = imported.blame or Blame(Provider(package.name))
    seen = wording.step_failure(step)
    if package is not imported:
        seen = [*seen, f"this stops `import {imported.imported_as}`"]
    need, follows = _import_failure(e, package, step)
    summary = f"Importing {package.title} {'crashes' if step.status == 'crashed' else 'fails'}."
    is_hidden = install.hidden_module_behind(e, step)
    if "null bytes" in step.detail and package.version and not package.checkout:  # a file's blocks were never written
        need = suspects.put_back(e, Provider(package.name, package.version, package.installer == "conda"))
    elif not is_hidden and not isinstance(need, Install) and (why := removed_names.of_another_python(e, step)):
        summary = f"{package.title} does not work with Python {e.facts.python.version}."
        seen, need = [*seen, why], OtherRelease(package.name)
    elif blame.other and not is_hidden:
        summary = f"{package.title} does not work with {blame.other.title}."
        need = removed_names.torch_that_has_it(package, blame.other, step) or _need_for_the_pair(package, blame.other)
        if blame.wanted:
            seen = [f"{blame.other.title} requires {package.name}{blame.wanted}", *seen]
            summary, need = _for_all_its_users(e, package)
    elif isinstance(need, MatchingBuild) and not (package.binaries or package.foreign_binaries or package.module):
        need = OtherRelease(package.name)
    elif isinstance(need, MatchingBuild) and package.is_probe_file:
        need = Advice(f"Correct {package.name}.")
    return IMPORT(
        summary,
        seen,
        need,
        package=package.name,
        layer=install.layer_of(package),
        follows=(pairs.MISMATCH.of(imported.name), *broken_dependencies(e, package), *follows),
        cites=[step],
    )


def _for_all_its_users(e: Evidence, package: Package) -> tuple[str, Need]:
    """One wrong version is one finding, however many imports it stops."""
    blames = [each.blame for each in e.facts.packages if each.blame and each.blame.culprit.name == package.name]
    wanted = {blame.other.title: blame.wanted for blame in blames if blame.other and blame.wanted}
    summary = f"{package.title} does not work with {listing(list(wanted))}."
    return summary, Install(package.name, ",".join(dict.fromkeys(wanted.values())))


def _need_for_the_pair(package: Package, other: Provider) -> Need:
    if other.name == "numpy" and numbers(other.version) >= (2,):
        return MatchingNumpy(package.name)
    if other.name == "torch" and package.binaries:
        return MatchingBuild(package.name)
    return OtherRelease(package.name, beside=other.name)
