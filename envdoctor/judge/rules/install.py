"""Install hygiene, for torch and extensions alike: the right interpreter, the right copy, and only one."""

import os
from collections.abc import Iterator

from ... import wording
from ...gather import manifests
from ...model import steps
from ...model.facts import OLDEST_PYTHON
from ...model.needs import Advice, MatchingBuild, SingleCopy, TorchForGpus
from ...model.packages import Package
from ...model.report import Layer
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
        summary, fix = f"{python.executable} cannot be examined.", "Name a working Python 3 with --python."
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
        else:
            summary = f"{package.name} is installed more than once."
            yield DUPLICATE(summary, seen, need, package=package.name, layer=layer_of(package))
