"""Finds the distribution at fault in a failed import, which is often not the one that was imported.

The module whose top-level code was running is the suspect: a function that it called only reports the trouble. If it
asked another package for something that is not there, the two do not fit. A requirement may say which is wrong.
"""

import os
import re
from collections.abc import Sequence

from ..model.packages import Blame, canonical
from ..platforms import layout
from ..probes.worker.results import Survey
from . import declared, distributions, imports
from .distributions import Distribution
from .install.environment import release_of

_LACKING = re.compile(
    r"No module named '(?P<a>[\w.]+)'|cannot import name '\w+' from '(?P<b>[\w.]+)'|module '(?P<c>[\w.]+)' has no attr"
)
_MADE_FOR_OLD_NUMPY = re.compile(
    r"numpy\.core\.\w+ failed to import|_ARRAY_API not found|numpy\.dtype size changed"
    r"|removed in the NumPy 2"
)
_BINARY = re.compile(r"Error: (/[^:]+\.so[.\d]*): undefined symbol")


def find(survey: Survey, imported: str, cause: str, modules: Sequence[str]) -> Blame | None:
    """`modules` has the files that were being imported, the outermost first. `cause` is the first error."""
    owners = _Owners(survey)
    files = [*modules, *_BINARY.findall(cause)]
    chain = list(filter(None, [owners.by_name.get(imported), *map(owners.of_file, files)]))
    if not chain:
        return None
    suspect = chain[-1]
    other = _other_party(owners, suspect, cause)
    users = [*reversed(chain), *filter(None, [owners.by_name.get("torch")])]
    for wrong in filter(None, [other, suspect]):
        for user in users:
            if wanted := _unmet_requirement(user, wrong, survey):
                return Blame(release_of(wrong), release_of(user), wanted)
    if other and suspect.name == "torch":  # everything else is chosen to fit torch
        suspect, other = other, suspect
    return Blame(release_of(suspect), release_of(other) if other else None)


class _Owners:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.by_name = {name: copies[0] for name, copies in distributions.copies_by_name(survey.path).items()}

    def of_file(self, path: str) -> Distribution | None:
        for distribution in self.by_name.values():
            inner = path.removeprefix(distribution.site + os.sep)
            if inner != path and f"\n{layout.as_listed(inner)}," in distribution.record:
                return distribution
        # Eggs and checkouts have no list of their files.
        for distribution in self.by_name.values():
            if distribution.checkout or not distribution.record.strip():
                locations = filter(None, (imports.locate(module, self.survey) for module in distribution.modules))
                if any(path == location or path.startswith(location + os.sep) for location in locations):
                    return distribution
        return None

    def of_module(self, module: str) -> Distribution | None:
        """Of its innermost part that exists, since several distributions may share the outer ones."""
        parts = module.split(".")
        for depth in range(len(parts), 0, -1):
            stems = [os.path.join(site, *parts[:depth]) for site in self.survey.path]
            files = [
                stem + ending for stem in stems for ending in (f"{os.sep}__init__.py", ".py", *self.survey.suffixes)
            ]
            if file := next(filter(os.path.exists, files), None):
                return self.of_file(file)
        location = imports.locate(parts[0], self.survey)
        return self.of_file(location) if location else None


def _other_party(owners: _Owners, suspect: Distribution, cause: str) -> Distribution | None:
    """Another installed distribution that the error is about."""
    other = None
    if _MADE_FOR_OLD_NUMPY.search(cause):
        other = owners.by_name.get("numpy")
    elif lacking := _LACKING.search(cause):
        other = owners.of_module(lacking[lacking.lastgroup or 0])
    else:  # as in "MMCV==2.1.0 is used but incompatible"
        words = {canonical(word.rstrip(".")) for word in re.findall(r"[\w.-]+", cause)}
        named = [each for each in owners.by_name.values() if each.name in words and each is not suspect]
        ruled_out = [each for each in named if _unmet_requirement(suspect, each, owners.survey)]
        other = next(iter(ruled_out or [each for each in named if canonical(each.version or "") in words]), None)
    return None if other is suspect else other


def _unmet_requirement(user: Distribution, used: Distribution, survey: Survey) -> str | None:
    """The versions of `used` that `user` asks for, if the installed one is not among them. torch is taken as given."""
    if used.name == "torch":
        return None
    for requirement in declared.requirements(user, survey.version):
        if canonical(requirement.name) == used.name and not declared.allows(requirement, used):
            return str(requirement.specifier)
    return None
