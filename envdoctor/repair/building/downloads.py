"""Tools that a build needs. Each set has a folder of its own in the user's cache, outside every environment."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...model.facts import Python
from ...platforms import files
from ..actions import CondaInstall
from ..shell import Installers, command, lines

if TYPE_CHECKING:  # `check` words downloads too, and must not pay for importing the installers
    from ..installers.wheels import WheelInstaller

_MARK = ".complete"
#: The user's constraints are about the environment.
_UNCONSTRAINED = {"PIP_CONSTRAINT": None, "UV_CONSTRAINT": None}


def cache_folder(*parts: str) -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "envdoctor", *parts)


def conda_tool(python: Python) -> str | None:
    """Each is often a shell function, whose program only a variable names."""
    for name in filter(None, [python.conda, "micromamba", "mamba", "conda"]):
        if shutil.which(name):
            return name
    return os.environ.get("MAMBA_EXE") or os.environ.get("CONDA_EXE") or None


@dataclass(frozen=True)
class Download:
    """Wheels, or packages of conda-forge if `conda` names the tool that gets them."""

    name: str
    specs: tuple[str, ...]
    platform: str  # what else its files depend on, since a home folder may be shared between machines
    conda: str | None = None
    links: tuple[tuple[str, str], ...] = ()  # each a target, and the link's path in the folder

    @property
    def folder(self) -> str:
        digest = hashlib.sha256(repr((self.specs, self.platform)).encode()).hexdigest()
        return cache_folder("build-tools", f"{self.name}-{digest[:8]}")

    @property
    def is_there(self) -> bool:
        return os.path.exists(os.path.join(self.folder, _MARK))

    def text(self, installers: Installers) -> str | None:
        if self.is_there:
            return None
        if self.conda:
            return command(*self._conda_words(self.conda))
        links = [command("ln", "-sfn", target, os.path.join(self.folder, path)) for target, path in self.links]
        return lines(installers.pip("install", "--target", self.folder, *self.specs), *links)

    def verify(self, installer: "WheelInstaller") -> None:
        """Raises NoSolution or Unreachable."""
        from ..installers.conda import Conda
        from ..installers.wheels import Question

        label = f"Looking for {self.name}"
        if self.is_there:
            return
        if self.conda:
            # Conda's dry run is of an install into an environment, so it is given an empty one.
            empty = tempfile.mkdtemp(dir=installer.tools.scratch)
            os.mkdir(os.path.join(empty, "conda-meta"))
            Path(empty, "conda-meta", "history").touch()
            Conda(Python("", prefix=empty, conda=self.conda), installer.tools).resolve(label, CondaInstall(self.specs))
        else:  # the resolver would download all of their dependencies, or trip over the environment's own
            installer.resolve(label, Question(self.specs, only_wheels=[":all:"], dependencies=False))

    def get(self, installer: "WheelInstaller") -> None:
        """Raises ToolFailed."""
        label = f"Downloading {self.name}"
        with _locked(self.folder + ".lock"):
            if self.is_there:
                return
            shutil.rmtree(self.folder, ignore_errors=True)
            if self.conda:
                installer.tools.run(label, self._conda_words(self.conda))
            else:
                words = ["--target", self.folder, *self.specs]
                installer.run(label, installer.python.executable, "install", *words, variables=_UNCONSTRAINED)
            for target, path in self.links:
                with contextlib.suppress(FileExistsError):
                    os.symlink(target, os.path.join(self.folder, path))
            Path(self.folder, _MARK).touch()

    def _conda_words(self, tool: str) -> list[str]:
        return [tool, "create", "--yes", "-p", self.folder, "--override-channels", "-c", "conda-forge", *self.specs]


@contextlib.contextmanager
def _locked(path: str) -> Iterator[None]:
    """Repairs of two environments share the cache."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        with contextlib.suppress(OSError):  # some network disks have no locks
            while not files.try_lock(file.fileno()):
                time.sleep(0.2)
        yield
