"""Finds needed libraries as glibc's loader would, without running anything."""

import contextlib
import copy
import functools
import os
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...probes.worker.results import Survey
from ..disk import names_in
from .elf import DAMAGE, Elf, TruncatedError

_DEFAULT_FOLDERS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")


class Shadow(NamedTuple):
    """LD_LIBRARY_PATH gave `user` the library `used`, though the environment has its `own`."""

    user: Elf
    name: str
    used: Elf
    own: Elf


class Loaded(NamedTuple):
    """What one `load` brought in, and what it met on the way."""

    added: list[Elf]
    missing: list[tuple[Elf, str]]
    truncated: list[tuple[str, str]]
    shadows: list[Shadow]


@functools.cache
def _system_cache() -> dict[str, list[str]]:
    """The folders that /etc/ld.so.cache has for each library name."""
    folders: dict[str, list[str]] = {}
    with contextlib.suppress(*DAMAGE), open("/etc/ld.so.cache", "rb") as file:
        data = file.read()
        data = data[data.index(b"glibc-ld.so.cache1.1") :]
        (count,) = struct.unpack_from("<I", data, 20)
        for (at,) in struct.iter_unpack("<8xI12x", data[48 : 48 + 24 * count]):
            folder, _, name = os.fsdecode(data[at : data.index(b"\0", at)]).rpartition("/")
            folders.setdefault(name, []).append(folder)
    return folders


open_elf = functools.cache(Elf)


def _expand(elf: Elf, path: str | None) -> list[str]:
    if not path:
        return []
    # Whether $ORIGIN is taken before or after links are followed depends on who opens the file.
    origins = dict.fromkeys([os.path.dirname(elf.path), os.path.dirname(os.path.realpath(elf.path))])
    entries = path.replace("${ORIGIN}", "$ORIGIN").split(":")
    return list(dict.fromkeys(entry.replace("$ORIGIN", origin) for entry in entries for origin in origins))


class Process:
    """The libraries that the examined interpreter would have loaded."""

    def __init__(self, executable: str, running: Sequence[str], bundled: Sequence[str]) -> None:
        """`running` has the libraries that it starts with. `bundled` has folders that torch falls back on."""
        self.libraries: dict[str, Elf] = {}
        self.bundled = list(bundled)
        self.preloads_bundled = False  # torch opens those by their paths, so nothing can shadow them
        #: Paths by library name: what a package opens before the file in hand, and what else it could get at.
        self.preloaded: dict[str, str] = {}
        self.last_resort: dict[str, str] = {}
        self.exporters: list[str] = []  # files whose symbols it may have made global
        self.library_path = [entry or "." for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":")]
        if self.library_path == ["."]:
            self.library_path = []
        self.inherited: list[str] = []
        with contextlib.suppress(*DAMAGE):
            python = open_elf(os.path.realpath(executable))
            self.inherited = [] if python.runpath else _expand(python, python.rpath)
        for path in running:
            with contextlib.suppress(*DAMAGE):
                elf = open_elf(path)
                self.libraries[elf.soname or path] = elf
        libc = self.libraries.get("libc.so.6")
        self.system = [os.path.dirname(libc.path)] if libc else []
        #: False under musl, Nix or a cluster's own loader, whose search paths are not known here.
        self.ordinary = bool(libc and libc.path.startswith(("/lib", "/usr/lib")))
        self.machine = libc and libc.machine

    def copy(self) -> "Process":
        twin = copy.copy(self)
        twin.libraries = dict(self.libraries)
        return twin

    def load(self, root: Elf) -> Loaded:
        loaded = Loaded([root], [], [], [])
        self.libraries.setdefault(root.soname or root.path, root)
        queue = [(root, self.inherited)]
        for user, inherited in queue:
            rpath = inherited if user.runpath else _expand(user, user.rpath) + inherited
            runpath = _expand(user, user.runpath)
            for name in user.needed:
                if name in self.libraries:
                    continue
                try:
                    found = self._search(user, name, [] if user.runpath else rpath, runpath, loaded)
                except TruncatedError as error:
                    loaded.truncated.append((name, str(error)))
                    continue
                if found is None:
                    loaded.missing.append((user, name))
                    continue
                self.libraries[name] = found
                loaded.added.append(found)
                queue.append((found, rpath))
        return loaded

    def _search(self, user: Elf, name: str, rpath: list[str], runpath: list[str], loaded: Loaded) -> Elf | None:
        if "/" in name:
            return self._first(os.path.basename(name), _expand(user, os.path.dirname(name)))
        if found := self._at(self.preloaded.get(name)):
            return found
        if found := self._first(name, rpath + self.bundled if self.preloads_bundled else rpath):
            return found
        if found := self._first(name, self.library_path):
            own = self._first(name, runpath + self.bundled)
            if own and not os.path.samefile(own.path, found.path):
                loaded.shadows.append(Shadow(user, name, found, own))
            return found
        if found := self._first(name, runpath):
            return found
        system = [*_system_cache().get(name, []), *self.system, *_DEFAULT_FOLDERS] if self.ordinary else self.system
        return self._first(name, system + self.bundled) or self._at(self.last_resort.get(name))

    def _at(self, path: str | None) -> Elf | None:
        return self._first(os.path.basename(path), [os.path.dirname(path)]) if path else None

    def _first(self, name: str, folders: Iterable[str]) -> Elf | None:
        for folder in folders:
            if name in names_in(folder):
                try:
                    elf = open_elf(os.path.join(folder, name))
                except TruncatedError:
                    raise
                except DAMAGE:
                    continue  # the loader passes over a library for another machine
                if self.machine in (None, elf.machine):
                    return elf
        return None


def process_of(survey: Survey) -> Process:
    """The examined interpreter as it starts. torch falls back on the libraries of NVIDIA's wheels."""
    bundled = [f"{site}/nvidia/{name}/lib" for site in survey.path for name in sorted(names_in(f"{site}/nvidia"))]
    return Process(survey.executable, survey.libraries, bundled)
