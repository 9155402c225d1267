"""The requirements that a distribution declares, for the examined Python."""

import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from ..model.facts import canonical
from ..model.units import dotted, numbers
from .distributions import Distribution


def requirements(distribution: Distribution, python: str, extra: str = "") -> Iterator[Requirement]:
    """Those of one extra, or with none the plain ones. Parsing is slow, so the others are passed over first."""
    markers = {"python_version": dotted(numbers(python)[:2]), "python_full_version": python, "extra": extra}
    for line in re.findall(r"^Requires-Dist: *(.*\S)", distribution.metadata, re.MULTILINE):
        extras = re.findall(r"""extra *== *['"]([^'"]*)""", line) or [""]
        if canonical(extra) not in map(canonical, extras):
            continue
        try:
            requirement = Requirement(line)
            if not requirement.marker or requirement.marker.evaluate(markers):
                yield requirement
        except ValueError:  # old metadata that today's rules refuse
            continue


def allows(requirement: Requirement, installed: Distribution) -> bool:
    try:
        return requirement.specifier.contains(Version(installed.version or ""), prereleases=True)
    except InvalidVersion:
        return True
