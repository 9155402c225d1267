"""For findings about a distribution that others rest on: whether an error points at it, and how to put it back."""

import re
from collections.abc import Iterable

from ..model.install import DamagedFile, Provider, UnmetRequirement
from ..model.needs import MatchingBuild, Need, Reinstall
from ..model.packages import canonical
from ..model.report import Layer
from ..tables import modules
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
    others = [name.lower() for name, provider in modules.DISTRIBUTIONS.items() if canonical(provider) == distribution]
    return any(re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text) for name in (module, *others))


def reinstall(release: Provider) -> Reinstall:
    return Reinstall(release.name, release.version, release.conda, release.build)


def put_back(e: Evidence, owner: Provider) -> Need:
    """For damaged files. An index may have another build of torch or of an extension under the same version."""
    package = e.facts.package(owner.name)
    if package and package.binaries and (package.module or package.source or package.checkout):
        return MatchingBuild(package.name)
    return reinstall(owner)


def layer_of(faults: Iterable[DamagedFile | UnmetRequirement]) -> Layer:
    return "torch" if any(fault.needed_for == "torch" for fault in faults) else "extension"
