"""What a project's files ask for, and how the environment compares. Paths are relative to the project's folder."""

import os
from typing import Literal

from .frozen import frozen

#: How sure it is that the project cannot do without something.
Necessity = Literal["certain", "likely", "optional"]


@frozen
class Demand:
    """A package that one of the project's files lists, or imports if there is no list."""

    name: str
    versions: str = ""  # a specifier
    place: str = ""  # the file, and the line where that is known
    necessity: Necessity = "certain"
    origin: Literal["index", "own-index", "conda", "url", "import"] = "index"
    repository: str | None = None  # a URL for pip, with no login
    present: bool = False
    version: str | None = None  # the installed one
    fits: bool = True
    other_repository: str | None = None  # where the installed one came from, if not from `repository`
    extras: tuple[str, ...] = ()

    @property
    def is_installed_and_certain(self) -> bool:
        return self.present and self.necessity == "certain" and self.name != "python"

    def requirement(self, versions: str) -> str:
        return f"{self.name}[{','.join(self.extras)}]{versions}" if self.extras else self.name + versions


@frozen
class OtherCopy:
    """An installed package with the name of one in the project, and other code."""

    source: str | None  # None for an index
    differing: tuple[str, ...]  # files
    lacking: tuple[str, ...] = ()  # what the project's copy defines, and this one does not


@frozen
class LocalPackage:
    """A package whose source is in the project."""

    name: str
    folder: str
    necessity: Necessity = "certain"
    compiled: bool = True
    runs_in_place: bool = False  # the project imports it from its folder
    state: Literal["built", "unbuilt", "other-python", "outdated"] = "built"
    unbuilt: tuple[str, ...] = ()  # modules
    changed: str | None = None  # a source file that is newer than the build
    in_place: tuple[str, ...] = ()  # its binaries that lie in its folder
    other_copy: OtherCopy | None = None


@frozen
class EmptySubmodule:
    """A git submodule that was never checked out."""

    folder: str
    necessity: Necessity = "optional"
    is_package: bool = False  # a requirement names it
    needed_by: str | None = None  # the folder of an unbuilt package whose setup.py names it


@frozen
class Unread:
    """A file or a line that could not be understood. The reason never quotes it, since it may hold a password."""

    place: str
    reason: str


@frozen
class Project:
    """The PROJECT of `check`."""

    folder: str
    files: tuple[str, ...] = ()  # the lists of requirements that were judged
    demands: tuple[Demand, ...] = ()
    cuda: str | None = None  # the build of torch that they choose, such as 11.8 or cpu
    packages: tuple[LocalPackage, ...] = ()
    empty_submodules: tuple[EmptySubmodule, ...] = ()
    uses: tuple[str, ...] = ()  # what is installed, and listed or imported by the project, with its dependencies
    unread: tuple[Unread, ...] = ()

    def path(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self.folder, relative))

    @property
    def compiles(self) -> bool:
        """An empty submodule that a requirement names nearly always holds an extension."""
        return any(each.compiled for each in self.packages) or any(each.is_package for each in self.empty_submodules)

    @property
    def built_in_place(self) -> list[list[str]]:
        """For each package with binaries in its folder: its name, that folder, and the binaries."""
        return [[each.name, *map(self.path, (each.folder, *each.in_place))] for each in self.packages if each.in_place]

    @property
    def names(self) -> list[str]:
        """Of every package that matters to it."""
        return [*self.uses, *(each.name for each in self.demands), *(each.name for each in self.packages)]
