"""Installed distributions, read from their metadata folders with as few file operations as possible."""

import csv
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import unquote, urlsplit

from ..model.packages import canonical
from ..platforms import WINDOWS, layout
from .disk import names_in, read_text

_PAST_THE_NAME = re.compile(r"[^\w.-]")
_FOR_AN_EXTRA = re.compile(r";.*\bextra\b")


def _name_in(requirement: str) -> str:
    return canonical(_PAST_THE_NAME.split(requirement, maxsplit=1)[0])


def is_binary(name: str) -> bool:
    return bool(layout.BINARY.search(name))


def _path_of(url: str) -> str:
    """On Windows the drive comes after a slash, as in file:///C:/code."""
    path = unquote(urlsplit(url).path)
    return os.path.normpath(path.removeprefix("/")) if WINDOWS else path


def _name_and_size(row: str) -> tuple[str, str]:
    """A row has a name, a hash and a size. Only the name can have a comma, and is then in quotes."""
    rest, _, size = row.rpartition(",")
    return rest.rpartition(",")[0].strip('"'), size


class Distribution:
    """The name and version come from the folder's name. Everything else is read when first asked for."""

    def __init__(self, site: str, entry: str) -> None:
        self.site, self.folder = site, os.path.join(site, entry)
        self.is_egg = not entry.endswith(".dist-info")
        stem = os.path.basename(site) if entry == "EGG-INFO" else entry
        name, _, rest = stem.rpartition(".")[0].partition("-")
        self.name, self._version = canonical(name), rest.partition("-")[0]

    def read(self, name: str) -> str:
        return read_text(os.path.join(self.folder, name))

    @cached_property
    def metadata(self) -> str:
        text = (self.read("PKG-INFO") or read_text(self.folder)) if self.is_egg else self.read("METADATA")
        return text.partition("\n\n")[0].partition("\r\n\r\n")[0].replace("\r", "")

    @property
    def version(self) -> str | None:
        found = None if self._version else re.search(r"^Version: *(\S+)", self.metadata, re.MULTILINE)
        return found[1] if found else self._version or None

    @cached_property
    def record(self) -> str:
        """Its list of files, with a line end on both sides of each row. Empty if it has none."""
        text = self.read("RECORD")
        return f"\n{text}\n" if text else ""

    @property
    def lists_its_files(self) -> bool:
        return not self.is_egg and bool(self.record)

    @cached_property
    def recorded_binaries(self) -> dict[str, int | None]:
        """By path, each with the size that its list of files gives."""
        text, rows = self.record if self.lists_its_files else "", []
        for mark in layout.BINARY_MARKS:
            at = 0
            while (at := text.find(mark, at + 1)) > 0:  # much faster than a pattern over every line
                start, at = text.rfind("\n", 0, at) + 1, text.find("\n", at)
                rows.append(text[start:at].strip())
        return {
            os.path.join(self.site, name.replace("/", os.sep)): int(size) if size.isdecimal() else None
            for name, size in map(_name_and_size, rows)
            if is_binary(name)
        }

    @cached_property
    def recorded_files(self) -> list[str]:
        """Relative to its site folder."""
        return [row[0] for row in csv.reader(self.record.splitlines()) if row]

    @cached_property
    def requirements(self) -> list[str]:
        """The names of the distributions that it needs, leaving out those of its extras."""
        return [_name_in(line) for line in self.requirement_lines if not _FOR_AN_EXTRA.search(line)]

    @property
    def requires_torch(self) -> bool:
        return "torch" in self.requirements

    @property
    def requirements_with_extras(self) -> list[str]:
        return list(map(_name_in, self.requirement_lines))

    @cached_property
    def requirement_lines(self) -> list[str]:
        return re.findall(r"\nRequires-Dist: *(\w.*)", f"\n{self.metadata}")

    @cached_property
    def installer(self) -> str | None:
        return self.read("INSTALLER").strip() or ("conda" if self.conda_record else None)

    @cached_property
    def _origin(self) -> tuple[str | None, bool]:
        """The folder or repository that it was installed from, and whether it still runs from there."""
        if self.is_egg:
            in_place = not self.site.endswith(("-packages", ".egg"))
            return (self.site, True) if in_place else (None, False)
        if self.lists_its_files and "direct_url.json" not in self.record:
            return None, False
        if self.installer == "conda":  # which notes the folder on its build machine
            return None, False
        try:
            origin = json.loads(self.read("direct_url.json"))
            url = origin["url"]
            if "dir_info" in origin:
                return _path_of(url), bool(origin["dir_info"].get("editable"))
            if "vcs_info" in origin:
                folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
                return f"{origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}{folder}", False
            return str(url), False
        except (ValueError, KeyError, TypeError, AttributeError):
            return None, False

    @property
    def source(self) -> str | None:
        return self._origin[0]

    @property
    def checkout(self) -> str | None:
        return self._origin[0] if self._origin[1] else None

    @property
    def modules(self) -> list[str]:
        return self.read("top_level.txt").split() or [self.name.replace("-", "_")]

    @cached_property
    def conda_record(self) -> str | None:
        """The file in conda-meta of the conda package that this came with."""
        meta = os.path.join(layout.prefix_of(self.site), "conda-meta")
        names = {self.name, "py" + self.name}  # torch-scatter is pytorch_scatter there
        records = (entry for entry in names_in(meta) if canonical(entry.rsplit("-", 2)[0]) in names)
        return next((os.path.join(meta, entry) for entry in records), None)

    @property
    def built_for(self) -> str | None:
        """The torch versions that it was built for, as a specifier: from its tag, its conda record or its pin."""
        tag = re.search(r"\+.*?(?:pt|torch)([12])\.?(\d{1,2})(?!\d)", self.version or "")
        if tag:
            return f"=={tag[1]}.{tag[2]}.*"
        if self.installer == "conda" and self.conda_record:
            pins = re.findall(r'"pytorch ([<>=][^" ]+)', read_text(self.conda_record))
        else:
            pins = re.findall(r"^Requires-Dist: torch ?\(?([<>=~][^;)\n]*)\)?$", self.metadata, re.MULTILINE)
        return ",".join(dict.fromkeys(pins)) or None


def installed(path: Sequence[str]) -> Iterator[Distribution]:
    """In the order of `path`."""
    for site in dict.fromkeys(path):
        for entry in sorted(names_in(site)):
            if (entry.endswith((".dist-info", ".egg-info")) or entry == "EGG-INFO") and entry[0] not in "~-.":
                yield Distribution(site, entry)


def copies_by_name(path: Sequence[str]) -> dict[str, list[Distribution]]:
    copies: dict[str, list[Distribution]] = {}
    for distribution in installed(path):
        copies.setdefault(distribution.name, []).append(distribution)
    return copies


def real_ones(copies: list[Distribution]) -> list[Distribution]:
    """Building in a checkout leaves an egg-info there, which is no install if there is a real one."""
    return [copy for copy in copies if not (copy.is_egg and copy.checkout)] or copies
