"""For findings about a distribution that others rest on: whether an error points at it, and how to put it back."""

import re
import shlex
from collections.abc import Iterable

from ..model.facts import canonical
from ..model.install import DamagedFile, Provider, UnmetRequirement
from ..model.needs import Advice, MatchingBuild, Need
from ..model.report import Layer
from ..repair.shell import Installers
from ..tables import wheels
from .evidence import Evidence

#: The wheels whose libraries are not named after them.
_LIBRARY_OF = {"runtime": "cudart", "nvtx": "nvtoolsext"}


def essence(said: Iterable[str]) -> str:
    """The messages, and the innermost frame of each traceback. The other frames were only passed through."""
    kept = []
    for text in said:
        lines = text.splitlines()
        kept += [line for line in lines if not line.startswith(" ")]
        kept += [line for line in lines if line.lstrip().startswith("File ")][-1:]
    return "\n".join(kept).lower()


def points_at(text: str, distribution: str) -> bool:
    """Whether the essence of an error names the distribution's module, library or symbols."""
    if nvidia := re.fullmatch(r"nvidia-(?:cuda-)?(.+?)(?:-cu\d+)?", distribution):
        stem = _LIBRARY_OF.get(nvidia[1], nvidia[1])
        return bool(re.search(rf"(?:(?<![a-z])|(?<=lib)){re.escape(stem)}", text))
    module = distribution.removeprefix("pytorch-").replace("-", "_")
    others = [name.lower() for name, provider in wheels.COMMON_IMPORTS.items() if canonical(provider) == distribution]
    return any(re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text) for name in (module, *others))


def _advice(text: str, commands: str) -> Advice:
    return Advice(text, tuple(tuple(shlex.split(line)) for line in commands.splitlines()))


def pip(e: Evidence, text: str, verb: str, *words: str) -> Advice:
    return _advice(text, Installers(e.facts).pip(verb, *words))


def conda(e: Evidence, text: str, *words: str) -> Advice:
    return _advice(text, Installers(e.facts).conda(*words))


def conda_reinstall(e: Evidence, text: str, *releases: Provider) -> Advice:
    """The same builds: on a login node, the solver would choose those for the CPU."""
    wanted = ["=".join(filter(None, [release.name, release.version, release.build])) for release in releases]
    return _advice(text, Installers(e.facts).conda_reinstall(*wanted))


def reinstall(e: Evidence, text: str, release: Provider) -> Advice:
    """That one distribution, from the index that the user's installer is set to."""
    if release.conda:
        return conda_reinstall(e, text, release)
    wanted = f"{release.name}=={release.version}" if release.version else release.name
    # uv links its cache's files into the environment, so the cached copy may be the damaged one.
    return pip(e, text, "install", "--force-reinstall", "--no-deps", "--no-cache-dir", wanted)


def put_back(e: Evidence, text: str, owner: Provider) -> Need:
    """For damaged files. An index may have another build of torch or of an extension under the same version."""
    package = e.facts.package(owner.name)
    if package and package.binaries and (package.module or package.source or package.checkout):
        return MatchingBuild(package.name)
    return reinstall(e, text, owner)


def layer_of(faults: Iterable[DamagedFile | UnmetRequirement]) -> Layer:
    return "torch" if any(fault.needed_for == "torch" for fault in faults) else "extension"
