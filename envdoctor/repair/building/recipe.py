"""A build from source, as commands that a reader can paste."""

import shlex
from collections.abc import Sequence

from ...gather import manifests
from ...model.facts import Card, Facts, Torch
from ...model.manifest import InstallInfo
from ..actions import Build
from ..shell import Installers, command, lines
from . import advice

_OWN_GPUS = (
    "Its setup.py has its own list of GPUs. If this one is not on it, add it in a clone, or take a later release."
)


def text(build: Build, facts: Facts, cards: Sequence[Card], torch: Torch) -> str:
    """`torch` is the one that the environment will have by then."""
    installers = Installers(facts)
    what = ["-e", build.source] if build.editable else [build.source]
    if not build.compiled:
        return installers.pip("install", *what)
    manifest = manifests.named(build.package)
    install = manifest.install if manifest else InstallInfo()
    variables = _variables(install, build.force, cards, torch)
    flags = ["--no-build-isolation", "--no-cache-dir"]
    if build.from_folder or facts.package(build.package):  # one that is not there yet also lacks its dependencies
        flags = ["--force-reinstall", "--no-deps", *flags]
    if build.editable and facts.python.installer != "uv":
        # Without it, an older pip hands an editable install back to setuptools, which then builds with no torch.
        flags.append("--use-pep517")
    clean = None
    if build.from_folder or build.source == ".":
        # Each line names the folder, so that none can act on the wrong one if another fails.
        cleaning = command(facts.python.executable, "setup.py", "clean", "--all", **variables).strip()
        clean = f"  (cd {shlex.quote(build.source)} && {cleaning})"
    elif "://" not in build.source:
        what = ["--no-binary", build.package, build.source]
    return lines(
        advice.before_building(facts, torch),
        _OWN_GPUS if install.lists_own_gpus and build.force else None,
        install.build_note,
        installers.pip("install", "setuptools", "wheel", "ninja", *install.build_requires),
        clean,
        installers.bare_pip("install", *flags, *what, **variables),
    )


def _variables(install: InstallInfo, force: bool, cards: Sequence[Card], torch: Torch) -> dict[str, str]:
    variables = {}
    if torch.cuda:
        capabilities = advice.arch_list(torch, cards)
        variables = {"TORCH_CUDA_ARCH_LIST": capabilities, "FORCE_CUDA": "1"}
        if install.gpus_variable:
            variables[install.gpus_variable] = capabilities.removesuffix("+PTX").replace(".", "")
    if force and install.force_build_variable:
        variables[install.force_build_variable] = "TRUE"
    return variables
