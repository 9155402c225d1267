"""What pip and uv have in common. Each keeps the user's own configuration: indexes, proxies, constraints and cache."""

import copy
import os
import re
import tempfile
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from ...model.facts import Python
from ...model.units import GIB, listing
from ..actions import Index
from ..failures import without_paths_of_urls
from ..tools import ToolFailed, Tools, Variables
from .answers import NoSolution, Release, TooMuchToDownload, Unreachable

#: What one plan may download in order to look inside it.
MOST_DOWNLOADED = 10 * GIB
_DOWNLOAD = re.compile(r"Downloading \S+ \(([\d.]+) ?([kKMG])i?B\)")
_HOST = re.compile(r"(?:host='|https?://(?:[^/\s]*@)?)([\w.-]+)")
#: With these, an installer would act on another folder than the environment's, or take its packages for installed.
_ONLY_THE_ENVIRONMENT: Variables = {
    "PYTHONNOUSERSITE": "1",
    "PYTHONPATH": None,
    "PIP_USER": "0",
    "PIP_TARGET": None,
    "PIP_PREFIX": None,
    "PIP_ROOT": None,
    "PIP_PYTHON": None,
}


@dataclass(frozen=True)
class Question:
    """What would be installed for these requirements?"""

    requirements: Sequence[str]
    #: Names and versions that are settled. The resolver takes them as they are, without their own dependencies.
    settled: Mapping[str, str] = field(default_factory=dict)
    constraints: Sequence[str] = ()
    index: Index = ()
    only_wheels: Sequence[str] = ()  # names, or :all:
    afresh: Sequence[str] = ()  # names whose installed copy does not count; only without `dependencies`
    dependencies: bool = True


class WheelInstaller(ABC):
    """For the examined environment. A method that takes a `python` acts on that one, which may be of a copy."""

    def __init__(self, python: Python, tools: Tools) -> None:
        self.python, self.tools = python, tools
        self._downloads: dict[str, float] = {}
        #: The hosts that have not answered.
        self.unreachable: list[str] = []
        self._has_no_index: str | None = None  # why the configured one cannot be asked
        self._tagged: set[str] = set()

    def about(self, python: Python) -> "WheelInstaller":
        """For questions about a copy of the environment."""
        twin = copy.copy(self)
        twin.python = python
        return twin

    def unreachable_in(self, index: Index) -> str | None:
        if not index:
            return self._has_no_index
        return next((host for host in _HOST.findall(" ".join(index)) if host in self.unreachable), None)

    def has_tagged(self, release: Release) -> bool:
        """The index has this version with a tag too, as in 2.13.0+cpu."""
        return release.pin in self._tagged

    @abstractmethod
    def command(self, python: str, verb: str, words: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def has_source(self, name: str, version: str) -> bool:
        """Whether the configured index has a source distribution. None of its code is run."""

    @abstractmethod
    def _would_install(self, label: str, words: list[str], question: Question) -> list[Release]: ...

    @abstractmethod
    def _failed_connection(self, log: str) -> str | None:
        """The line that tells of one."""

    @abstractmethod
    def _reason(self, log: str) -> str:
        """Why nothing could be resolved, in a few lines."""

    #: Keep a question from waiting on an index that does not answer.
    _IMPATIENT: ClassVar[Variables] = {}

    def run(self, label: str, python: str, verb: str, *words: str, variables: Variables | None = None) -> str:
        """Raises ToolFailed."""
        settings = {**_ONLY_THE_ENVIRONMENT, **(variables or {})}
        return self.tools.run(label, self.command(python, verb, words), settings)

    def resolve(self, label: str, question: Question) -> list[Release]:
        """What is new or would change. Raises NoSolution, Unreachable or TooMuchToDownload."""
        folder = tempfile.mkdtemp(dir=self.tools.scratch)
        words = ["--dry-run", *question.index, *question.requirements]
        words += [_stand_in(folder, name, version) for name, version in question.settled.items()]
        words += [word for name in question.only_wheels for word in ("--only-binary", name)]
        if not question.dependencies:
            words.append("--no-deps")
        if question.constraints:
            words += ["--constraint", _written(folder, question.constraints)]
        found = [each for each in self._would_install(label, words, question) if each.name not in question.settled]
        self._tagged.update(each.pin.partition("+")[0] for each in found if "+" in each.version)
        return found

    def unpack(self, releases: Sequence[Release], index: Index) -> str:
        """Download wheels, and return a folder that holds their files. Nothing in them is run."""
        folder = tempfile.mkdtemp(dir=self.tools.scratch)
        words = ["--target", folder, "--no-deps", "--no-compile", "--only-binary", ":all:", *index]
        label = f"Downloading {listing([each.title for each in releases], 3)}"
        self._ask(label, index, "install", *words, *map(exactly, releases))
        return folder

    def _ask(self, label: str, index: Index, verb: str, *words: str) -> str:
        """An index that is known not to answer is not waited for again."""
        if host := self.unreachable_in(index):
            raise Unreachable(host)
        command = self.command(self.python.executable, verb, words)
        try:
            said = self.tools.run(label, command, {**_ONLY_THE_ENVIRONMENT, **self._IMPATIENT}, on_line=self._count)
        except ToolFailed as failure:
            host = self._note_unreachable(failure.log, words)
            if not host:
                raise NoSolution(without_paths_of_urls(self._reason(failure.log))) from None
            if not index and not any("://" in word for word in words):
                self._has_no_index = host
            raise Unreachable(host) from None
        self._note_unreachable(said, words)  # pip carries on with its other indexes
        return said

    def _note_unreachable(self, log: str, words: Sequence[str]) -> str | None:
        failure = self._failed_connection(log)
        if not failure:
            return None
        # An older pip does not say which host it was. The likeliest is one that the command names.
        found = _HOST.search(failure) or _HOST.search(" ".join(words))
        host = found[1] if found else "the configured index"
        if re.search(r"\b401\b", failure):
            host += ", which refused the credentials"
        if host not in self.unreachable:
            self.unreachable.append(host)
        return host

    def _count(self, line: str) -> None:
        """A file that is fetched twice, for lack of a cache, counts once."""
        if found := _DOWNLOAD.search(line):
            self._downloads[found[0]] = float(found[1]) * 1024 ** ("KMG".index(found[2].upper()) + 1)
        if sum(self._downloads.values()) > MOST_DOWNLOADED:
            raise TooMuchToDownload


def exactly(release: Release) -> str:
    """For an index that has both 2.13.0 and 2.13.0+cpu, where == would take the second."""
    return release.pin if "+" in release.version or release.url else f"{release.name}==={release.version}"


def _written(folder: str, lines: Iterable[str]) -> str:
    path = os.path.join(folder, "constraints.txt")
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def _stand_in(folder: str, name: str, version: str) -> str:
    """An empty wheel. It holds a version in place that no index need have, such as conda's or one built here."""
    stem = f"{name.replace('-', '_')}-{version.replace('-', '_')}"
    path = os.path.join(folder, f"{stem}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path
