"""The changes that a plan is made of. None names the environment, so each can be tried on a copy first."""

import os
from dataclasses import dataclass

#: The options that tell pip or uv where to look. With none, they use the indexes that the user has configured.
Index = tuple[str, ...]


@dataclass(frozen=True)
class InstallWheels:
    """With `again`, a version that is there is replaced all the same."""

    requirements: tuple[str, ...]
    index: Index = ()
    again: bool = False
    fresh: bool = False  # not from the installer's cache, which may hold the damaged copy
    dependencies: bool = False  # only where no index could be asked what they are


@dataclass(frozen=True)
class Uninstall:
    names: tuple[str, ...]


@dataclass(frozen=True)
class CondaInstall:
    """`again` has those that are installed already, and have to be replaced all the same."""

    specs: tuple[str, ...]
    again: tuple[str, ...] = ()
    cuda: str | None = None  # solve as on a machine whose driver has this CUDA, as a login node has to


@dataclass(frozen=True)
class Build:
    """Compile a package for the environment's torch, and install it without its dependencies."""

    package: str
    #: An absolute folder, a URL as pip takes it, or a requirement whose source distribution the index has.
    source: str
    editable: bool = False  # it is imported from its folder, so its binaries have to lie there
    compiled: bool = True
    force: bool = True  # a setup.py that would download a wheel must compile instead
    clone: str | None = None  # the git clone whose empty submodules the folder needs, or is one of

    @property
    def from_folder(self) -> bool:
        return os.path.isabs(self.source)


Action = InstallWheels | Uninstall | CondaInstall | Build
