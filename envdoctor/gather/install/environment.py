"""The installed distributions and conda packages, and which of them a file came from."""

import json
import os
from functools import cached_property

from ...model.install import Provider
from ...platforms import layout
from ...probes.worker.results import Survey
from .. import distributions
from ..disk import names_in, read_text, size_of
from ..distributions import Distribution


def release_of(distribution: Distribution) -> Provider:
    return Provider(distribution.name, distribution.version, distribution.installer == "conda")


class CondaPackage:
    """A record in conda-meta."""

    def __init__(self, record: str) -> None:
        self.record = record
        self.prefix = os.path.dirname(os.path.dirname(record))
        name, version, build = os.path.basename(record).removesuffix(".json").rsplit("-", 2)
        self.release = Provider(name, version, conda=True, build=build)

    @cached_property
    def binaries(self) -> dict[str, int | None]:
        """The size of each, by its path from the prefix. A link has no size of its own."""
        try:
            record = json.loads(read_text(self.record))
            sizes: dict[str, int | None] = dict.fromkeys(filter(distributions.is_binary, record["files"]))
            for entry in record.get("paths_data", {}).get("paths", ()):
                if entry["_path"] in sizes and entry.get("path_type") == "hardlink":
                    sizes[entry["_path"]] = entry.get("size_in_bytes")
        except (ValueError, KeyError, TypeError, AttributeError):
            return {}
        return sizes


class Environment:
    def __init__(self, survey: Survey, torch_folder: str) -> None:
        self.survey, self.torch_folder = survey, torch_folder
        self.torch_site = os.path.dirname(torch_folder)
        self.copies = distributions.copies_by_name(survey.path)

    def get(self, name: str) -> Distribution | None:
        """The copy that an import finds. None too if its folder has several, since any of them may be stale."""
        copies = self.copies.get(name, [])
        versions = {copy.version for copy in copies if copy.site == copies[0].site}
        return copies[0] if len(versions) == 1 else None

    @cached_property
    def torch(self) -> Distribution | None:
        """The distribution of the torch that an import finds."""
        torch = self.get("torch")
        return torch if torch and torch.site == self.torch_site else None

    @cached_property
    def conda_packages(self) -> list[CondaPackage]:
        """Those of the environment that torch is in."""
        meta = os.path.join(layout.prefix_of(self.torch_site), "conda-meta")
        records = [name for name in sorted(names_in(meta)) if name.endswith(".json") and name.count("-") >= 2]
        return [CondaPackage(os.path.join(meta, name)) for name in records]

    def wheel_of(self, path: str, named: str = "") -> Distribution | None:
        """The distribution that lists this binary at its present size. Where two list it, that one wrote it last."""
        size = size_of(path)
        if size is None:
            return None
        for name, copies in self.copies.items():
            for copy in copies if named in name else ():
                if copy.recorded_binaries.get(path) == size:
                    return copy
        return None

    def provider_of(self, path: str, named: str = "") -> Provider | None:
        """Only those with `named` in their names are asked, which saves reading every list of files."""
        if wheel := self.wheel_of(path, named):
            return release_of(wheel)
        for package in self.conda_packages:
            if named in package.release.name:
                listed = os.path.relpath(os.path.realpath(path), os.path.realpath(package.prefix))
                if f'"{layout.as_listed(listed)}"' in read_text(package.record):
                    return package.release
        return None
