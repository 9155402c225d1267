"""Install hygiene, for torch and extensions alike: the right interpreter, the right copy, and only one."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePath

from ... import wording
from ...gather import manifests
from ...model import steps
from ...model.facts import OLDEST_PYTHON
from ...model.needs import Advice, MatchingBuild, Need, SetVariable, SingleCopy, TorchForGpus
from ...model.packages import Package
from ...model.report import Layer
from ...model.steps import Step
from ...model.units import numbers
from ...probes.plurals import count
from ..evidence import Evidence
from ..registry import Detection, Kind, rule
from . import torch_copies

UNUSABLE = Kind("python-unusable", "error", "system", "The examined interpreter does not start, or is Python 2.")
OLD_PYTHON = Kind(
    "python-too-old",
    "warning",
    "system",
    "Below Python 3.8, torch and the libraries are audited but not run.",
    incomplete=True,
)
OTHER_PYTHON = Kind(
    "python-not-on-path", "warning", "system", "With no --python, `python` on PATH is not the interpreter examined."
)
MOVED = Kind(
    "environment-moved",
    "warning",
    "system",
    "The environment's own `pip` or `torchrun` starts another Python, because it was moved or copied.",
)
HALF_FIXED = Kind(
    "fix-interrupted",
    "error",
    "system",
    "A `fix` was killed, and left the environment half changed.",
)
NO_TORCH = Kind(
    "torch-missing", "error", "torch", "The examined environment has no torch. Most often the wrong one is active."
)
SHADOWED = Kind(
    "package-shadowed",
    "warning",
    "extension",
    "A folder or file is imported in place of the installed package. An error when it does not work.",
)
STANDARD_MODULE_HIDDEN = Kind(
    "standard-module-hidden",
    "error",
    "project",
    "An import fails because a file in the current folder or on PYTHONPATH is named like one of Python's own modules.",
)
NOT_BUILT = Kind(
    "package-not-built",
    "error",
    "extension",
    "A package has no compiled part for this Python. A warning if it imports all the same.",
    (SHADOWED,),
)
RIVALS = Kind(
    "package-rivals",
    "error",
    "extension",
    "Two variants of a library, which share files, are installed over each other.",
)
DUPLICATE = Kind(
    "package-duplicate", "warning", "extension", "Two versions of one package are installed.", (torch_copies.USER_SITE,)
)
UNVERIFIED = Kind(
    "request-unverified",
    "warning",
    "system",
    "What --require, --probe, --min-gpus, --min-free-memory or the scheduler asks for could not be verified.",
    incomplete=True,
)


def layer_of(package: Package) -> Layer:
    return "torch" if package.module == "torch" else "extension"


@rule
def half_fixed(e: Evidence) -> Iterator[Detection]:
    if e.facts.install.half_fixed:
        yield HALF_FIXED(
            "`envdoctor fix` was killed while it was changing this environment. Other faults may follow from that.",
            (),
            "Before you install anything, run `envdoctor fix` for this environment. It first puts it back as it was.",
        )


@rule
def interpreter(e: Evidence) -> Iterator[Detection]:
    python, start = e.facts.python, e.step(steps.START_PYTHON)
    if start.status in ("error", "crashed"):
        is_python_two = "No module named util" in start.trace  # of importlib, which the worker imports first
        summary = f"{python.executable} {'is Python 2' if is_python_two else 'cannot be examined'}."
        fix = "Name a working Python 3 with --python."
        yield UNUSABLE(summary, wording.step_failure(start), fix, cites=[start])
    elif () < numbers(python.version) < OLDEST_PYTHON and e.options.depth != "quick":
        summary = f"Python {python.version} is too old to run the probes of torch and its libraries."
        yield OLD_PYTHON(summary, (), "Use Python 3.8 or later.")
    if python.other_on_path and not e.options.python_given:
        yield OTHER_PYTHON(
            "`python` on PATH is not the interpreter that was examined.",
            [f"examined: {python.executable}", f"on PATH: {python.other_on_path}"],
            Advice(
                "If your job runs that one, examine it:", (("envdoctor", "check", "--python", python.other_on_path),)
            ),
        )


@rule
def moved(e: Evidence) -> Iterator[Detection]:
    if not (stray := e.facts.install.stray_commands):
        return
    seen = [
        f"{each.name} starts {each.python}, which {'has other packages' if each.python_exists else 'is not there'}"
        for each in stray
    ]
    yield MOVED(
        "This environment was moved or copied, and its commands still start the Python of its old place.",
        seen,
        f"Make the environment again where it is now. Until then, start {e.facts.python.executable} by its path, with "
        "`-m pip` for pip and `-m torch.distributed.run` for torchrun.",
    )


@rule
def torch_present(e: Evidence) -> Iterator[Detection]:
    if e.step(steps.SCAN_PACKAGES).passed and not e.facts.torch:
        yield NO_TORCH(
            "torch is not installed in this environment.",
            [f"examined: {e.facts.python.executable}"],
            "Activate the right environment, or name it with --python. To install torch in this one:",
            TorchForGpus(),
            package="torch",
        )


@rule
def right_copy(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if package.shadows:
            folder = os.path.dirname(package.location or "")
            yield SHADOWED(
                f"`import {package.module}` does not find the installed {package.name}.",
                [f"imported: {package.location}", f"installed: {package.shadows}"],
                f"Run from another folder, rename it, or take {folder} off PYTHONPATH.",
                package=package.name,
                layer=layer_of(package),
            )


def hidden_module_behind(e: Evidence, step: Step) -> str | None:
    """The user's file that a failed import ran into, in place of a standard module."""
    for path in e.facts.install.hiding_standard_modules:
        module = os.path.basename(path).removesuffix(".py")
        file = path if path.endswith(".py") else os.path.join(path, "__init__.py")
        if file in step.detail + step.trace or re.search(rf"(?:module|named) '{module}['.]", step.detail):
            return path
    return None


@rule
def standard_modules(e: Evidence) -> Iterator[Detection]:
    failed = [step for step in (e.step(steps.IMPORT_TORCH), *map(e.import_of, e.facts.packages)) if step.failed]
    for path in dict.fromkeys(filter(None, (hidden_module_behind(e, step) for step in failed))):
        summary = f"{path} has the name of one of Python's own modules, and is imported in its place."
        yield STANDARD_MODULE_HIDDEN(summary, (), "Rename it, or run from another folder.")


@rule
def built(e: Evidence) -> Iterator[Detection]:
    if not (e.facts.system.libc or e.facts.system.windows):  # the audit reads only their binaries
        return
    for package in e.facts.packages:
        # A package's own manifest is no proof that it should have a compiled part.
        manifest = manifests.of(package) if package.module and not package.plugin else None
        compiled = bool(manifest.binaries) if manifest else package.foreign_binaries > 0
        if compiled and not package.binaries and not (e.loaded(package) and manifest):
            seen = [f"{package.location} holds no compiled module for Python {e.facts.python.version}"]
            if package.foreign_binaries:
                seen.append(f"{count(package.foreign_binaries, 'file')} there built for another Python")
            summary = f"{package.title} is not built for this Python."
            yield NOT_BUILT(
                summary,
                seen,
                MatchingBuild(package.name),
                package=package.name,
                layer=layer_of(package),
                severity="warning" if e.loaded(package) else "error",
            )


@rule
def one_copy(e: Evidence) -> Iterator[Detection]:
    for package in e.facts.packages:
        if not package.duplicates:
            continue
        names = list(dict.fromkeys([package.name, *(duplicate.split()[0] for duplicate in package.duplicates)]))
        seen, need = [package.title, *package.duplicates], SingleCopy(package.name)
        if len(names) > 1:
            yield RIVALS(f"{' and '.join(names)} are installed over each other.", seen, need, package=package.name)
        elif leak := _leak(e, package):
            summary = f"{package.title}, from outside this environment, hides the environment's own."
            seen[0] = f"in use: {package.location}"
            yield DUPLICATE(summary, seen, *leak, package=package.name, layer=layer_of(package))
        else:
            summary = f"{package.name} is installed more than once."
            yield DUPLICATE(summary, seen, need, package=package.name, layer=layer_of(package))


def _leak(e: Evidence, package: Package) -> tuple[Need | str, ...]:
    """How to keep out a copy that comes from elsewhere. The environment's installer cannot remove it."""
    prefix, location = e.facts.python.prefix, package.location
    if not prefix or not location or PurePath(location).is_relative_to(prefix) or package.checkout:
        return ()
    if not all(PurePath(duplicate.partition(" in ")[2]).is_relative_to(prefix) for duplicate in package.duplicates):
        return ()
    for folder in filter(None, e.facts.environment.get("PYTHONPATH", "").split(os.pathsep)):
        if PurePath(location).is_relative_to(folder) or not (os.path.isabs(folder) or "site-packages" in location):
            return (f"Take {folder} off PYTHONPATH, or unload the module that sets it.",)
    if not e.facts.python.conda:  # with the system's Python, the user site is where the user's packages belong
        return ()
    return "Keep Python out of the user site, here and in job scripts:", SetVariable("PYTHONNOUSERSITE", "1")
