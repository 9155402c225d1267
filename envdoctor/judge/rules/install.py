"""Install hygiene, for torch and extensions alike: the right interpreter, the right copy, and only one."""

import os
from collections.abc import Iterator

from ... import wording
from ...checking.plan import OLDEST_PYTHON
from ...model.facts import Package
from ...model.report import Finding, Layer
from ...model.units import numbers
from ...probes.catalog import LIBRARIES
from ...probes.plurals import count
from ...repair import commands as fixes
from ...repair.commands import command, lines
from ..evidence import Evidence
from ..registry import Kind, rule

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
SHADOWED = Kind(
    "package-shadowed",
    "warning",
    "extension",
    "A folder or file is imported in place of the installed package. An error when it does not work.",
)
NOT_BUILT = Kind(
    "package-not-built", "error", "extension", "A package has no compiled part for this Python.", (SHADOWED,)
)
RIVALS = Kind("package-rivals", "error", "extension", "Two variants of mmcv or spconv are installed over each other.")
DUPLICATE = Kind("package-duplicate", "warning", "extension", "Two versions of one package are installed.")
REQUIRED = Kind("package-missing", "error", "extension", "A package named with --require is not installed.")


def layer_of(package: Package) -> Layer:
    return "torch" if package.module == "torch" else "extension"


def title(package: Package) -> str:
    return f"{package.name} {package.version}" if package.version and not package.shadows else package.name


@rule
def interpreter(e: Evidence) -> Iterator[Finding]:
    python, start = e.facts.python, e.step("start Python")
    if start.status in ("error", "crashed"):
        yield UNUSABLE(
            f"{python.executable} cannot be examined.",
            wording.step_failure(start),
            "Name a working Python 3 with --python.",
        )
    elif () < numbers(python.version) < OLDEST_PYTHON and e.options.depth != "quick":
        yield OLD_PYTHON(
            f"Python {python.version} is too old to run the probes of torch and its libraries.",
            fix="Use Python 3.8 or later.",
        )
    if python.other_on_path and not e.options.python_given:
        yield OTHER_PYTHON(
            "`python` on PATH is not the interpreter that was examined.",
            [f"examined: {python.executable}", f"on PATH: {python.other_on_path}"],
            lines(
                "If your job runs that one, examine it:",
                command("envdoctor", "check", "--python", python.other_on_path),
            ),
        )


@rule
def right_copy(e: Evidence) -> Iterator[Finding]:
    for package in e.facts.packages:
        row, layer = LIBRARIES.get(package.module or ""), layer_of(package)
        if package.shadows:
            seen = [f"imported: {package.location}", f"installed: {package.shadows}"]
            fix = (
                f"Run from another folder, rename it, or take {os.path.dirname(package.location or '')} off PYTHONPATH."
            )
            yield SHADOWED(
                f"`import {package.module}` does not find the installed {package.name}.",
                seen,
                fix,
                package=package.name,
                layer=layer,
            )
        compiled = bool(row.binaries) if row else package.module == "torch" or package.foreign_binaries > 0
        if compiled and not package.binaries and not e.loaded(package) and e.facts.system.libc:
            foreign = (
                f"{count(package.foreign_binaries, 'file')} there built for another Python"
                if package.foreign_binaries
                else None
            )
            seen = [
                f"{package.location} holds no compiled module for Python {e.facts.python.version}",
                *filter(None, [foreign]),
            ]
            yield NOT_BUILT(
                f"{title(package)} is not built for this Python.",
                seen,
                fixes.reinstall(e, package),
                package=package.name,
                layer=layer,
            )


@rule
def one_copy(e: Evidence) -> Iterator[Finding]:
    for package in e.facts.packages:
        if not package.duplicates:
            continue
        names = list(dict.fromkeys([package.name, *(duplicate.split()[0] for duplicate in package.duplicates)]))
        seen = [title(package), *package.duplicates]
        again = (
            fixes.reinstall(e, package)
            if package.binaries
            else fixes.pip(e, "install", f"{package.name}=={package.version}")
        )
        fix = lines(
            "Uninstall until nothing is left to uninstall, then install one:",
            fixes.pip(e, "uninstall", "-y", *names),
            again,
        )
        if len(names) > 1:
            fix = fixes.spconv_for_torch(e, package) if package.module == "spconv" else fix
            yield RIVALS(f"{' and '.join(names)} are installed over each other.", seen, fix, package=package.name)
        else:
            yield DUPLICATE(
                f"{package.name} is installed more than once.", seen, fix, package=package.name, layer=layer_of(package)
            )


def fix_for_absent(e: Evidence, name: str) -> str:
    row = LIBRARIES.get(name.lower().replace("-", "_"))
    if row:
        return fixes.reinstall(e, Package(row.name.replace("_", "-"), module=row.name))
    return f"Install {name} into this environment, or name the right one with --python."


@rule
def required(e: Evidence) -> Iterator[Finding]:
    for name in e.options.require:
        if e.step("scan packages").status == "passed" and not e.facts.package(name) and name != "torch":
            yield REQUIRED(
                f"{name} is required, and not installed.",
                [f"examined: {e.facts.python.executable}"],
                fix_for_absent(e, name),
                package=name,
            )
