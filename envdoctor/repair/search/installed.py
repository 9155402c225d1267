"""The installed distributions: where each came from, and what each asks of the others."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from packaging.requirements import Requirement

from ...gather import declared, distributions
from ...gather.disk import names_in, read_text
from ...gather.distributions import Distribution
from ...gather.install import files
from ...model.packages import canonical
from ...probes.worker.results import Survey
from .. import offers

_DESCRIPTION = re.compile(
    r"^(?:Summary|Home-page|Author|Author-email|Maintainer-email|Project-URL): *(?:[^,\n]*, *(?=http))?(.+)",
    re.MULTILINE,
)


class Installed:
    def __init__(self, survey: Survey) -> None:
        names_in.cache_clear()  # an earlier round may have changed the environment
        self.survey = survey
        copies = distributions.copies_by_name(survey.path[1:])  # the first is the current folder
        self.by_name = {name: each[0] for name, each in copies.items()}

    def version(self, name: str) -> str | None:
        found = self.by_name.get(name)
        return found.version if found else None

    def requirements(self, distribution: Distribution) -> list[Requirement]:
        return list(declared.requirements(distribution, self.survey.version))

    def is_met(self, requirement: Requirement) -> bool:
        found = self.by_name.get(canonical(requirement.name))
        return bool(found and declared.allows(requirement, found))

    @cached_property
    def _met(self) -> list[tuple[str, Requirement]]:
        declarations = ((name, each) for name, owner in self.by_name.items() for each in self.requirements(owner))
        return [(name, each) for name, each in declarations if self.is_met(each)]

    def met_requirements(self, without: Collection[str] = ()) -> Iterator[tuple[str, Requirement]]:
        """Each with who declares it. A repair must not break these. `without` has those that are being replaced."""
        return ((name, each) for name, each in self._met if name not in without)

    def broken_by(self, versions: Mapping[str, str]) -> list[tuple[str, Requirement]]:
        """The requirements that hold now, and would not with these versions."""
        return [
            (owner, each)
            for owner, each in self.met_requirements(without=versions)
            if (version := versions.get(canonical(each.name))) and not each.specifier.contains(version, True)
        ]

    def unmet_below(self, name: str) -> list[str]:
        """The requirements of a package, and of what it depends on, that do not hold. torch's own are judged apart."""
        names, unmet = [name], []
        for each in names:
            for requirement in self.requirements(self.by_name[each]) if each in self.by_name else ():
                needed = canonical(requirement.name)
                if needed == "torch" or needed in names:
                    continue
                if self.is_met(requirement):
                    names.append(needed)
                else:
                    unmet.append(f"{needed}{requirement.specifier}")
        return unmet

    def has_lost_modules(self, name: str) -> bool:
        found = self.by_name.get(name)
        return bool(found and not found.checkout and any(files.missing_modules(found)))

    def is_from_an_index(self, name: str) -> bool:
        found = self.by_name.get(name)
        return bool(found and offers.is_from_an_index(found))

    def is_declared(self, name: str) -> bool:
        """Some installed distribution names it, if only in an extra."""
        pattern = re.compile(
            rf"^Requires-Dist: *{'[-_.]'.join(map(re.escape, name.split('-')))}(?![\w.-])", re.I | re.M
        )
        return any(pattern.search(each.metadata) for each in self.by_name.values())

    def conda_name(self, name: str) -> str | None:
        """Of the conda package that a distribution came with."""
        found = self.by_name.get(name)
        if not found or found.installer != "conda":
            return None
        meta, marker = os.path.join(self.survey.prefix, "conda-meta"), f"/{os.path.basename(found.folder)}"
        for entry in sorted(names_in(meta), key=lambda entry: name not in canonical(entry)):
            if entry.endswith(".json") and marker in (record := read_text(os.path.join(meta, entry))):
                return str(json.loads(record)["name"])
        return None

    def conda_spec(self, conda_name: str) -> str | None:
        """name=version=build of an installed conda package."""
        records = [entry.removesuffix(".json").rsplit("-", 2) for entry in names_in(f"{self.survey.prefix}/conda-meta")]
        return next(("=".join(parts) for parts in records if parts[0] == conda_name), None)


def description(distribution: Distribution) -> set[str]:
    """Its authors, pages and summary. Two releases of one project share some of these, and namesakes do not."""
    values = {value.strip().rstrip("/").lower() for value in _DESCRIPTION.findall(distribution.metadata)}
    return values - {"unknown", "none", ""}
