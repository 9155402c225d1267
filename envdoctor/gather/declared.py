"""The requirements that a distribution declares, for the examined Python."""

import functools
import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from ..model.packages import canonical
from ..model.units import dotted, numbers
from .distributions import Distribution

_EXTRA = re.compile(r"""extra *== *['"]([^'"]*)""")
_parse = functools.cache(Requirement)  # many distributions declare the same line


def marker_variables(python: str, extra: str = "") -> dict[str, str]:
    """Those in which the examined Python may differ from the doctor's."""
    return {"python_version": dotted(numbers(python)[:2]), "python_full_version": python, "extra": extra}


def requirements(distribution: Distribution, python: str, extra: str = "") -> Iterator[Requirement]:
    """Those of one extra, or with none the plain ones. Parsing is slow, so the others are passed over first."""
    variables = marker_variables(python, extra)
    for line in distribution.requirement_lines:
        extras = _EXTRA.findall(line) or [""]
        if canonical(extra) not in map(canonical, extras):
            continue
        try:
            requirement = _parse(line.rstrip())
            if not requirement.marker or requirement.marker.evaluate(variables):
                yield requirement
        except ValueError:  # old metadata that today's rules refuse
            continue


def allows(requirement: Requirement, installed: Distribution) -> bool:
    try:
        return requirement.specifier.contains(Version(installed.version or ""), prereleases=True)
    except InvalidVersion:
        return True
