"""Keeps an import from compiling, from using the network, and from writing in the user's own folders.

This is for packages that mean well, and is no sandbox: compiled code is held only by where its variables point.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import re
import socket
import sys
import tempfile
from typing import Any, Iterator, NoReturn

from ..platforms import WINDOWS, system
from .import_hook import after_import

COMPILE = "compile code"
#: Variables that name a folder which a library fills.
_FOLDER_VARIABLE = re.compile(r".*CACHE.*|XDG_\w+_HOME|TORCH_EXTENSIONS_DIR|MPLCONFIGDIR")
_COMPILER = re.compile(r"(.*-)?(cc|cl|c\+\+|gcc|g\+\+|clang|clang\+\+|nvcc|hipcc|gfortran|rustc)(-[\d.]+)?")
_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|cu|f90|rs)")
_BUILD_TOOLS = {"ninja", "make", "cmake", "cargo", "pip", "setup.py"}
_QUESTIONS = {"--version", "-version", "-V", "list", "show", "freeze"}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "", None)
#: Python's audit events that change a folder, and which argument is the path.
_CHANGES = {"os.mkdir": 0, "os.remove": 0, "os.rmdir": 0, "shutil.rmtree": 0, "os.rename": 1, "os.symlink": 1}
MOST_LINKS = 500


class Refused(PermissionError):
    """To a library it looks like a read-only disk, no compiler or no network, which most put up with."""


class Confinement:
    def __init__(self, with_settings: bool) -> None:
        """The home folder is empty, unless `with_settings`: then it has links to what is in the user's."""
        self._with_settings = with_settings
        self.refused: list[str] = []
        self._active = False
        self._scratch = os.path.realpath(tempfile.gettempdir())
        folders = (os.path.expanduser("~"), os.getcwd(), sys.prefix)
        self._protected = tuple(os.path.realpath(folder) + os.sep for folder in folders)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Afterwards a library's probes see the user's own variables, and so find the driver's cache of kernels."""
        home, folder = os.path.join(self._scratch, "home"), os.getcwd()
        os.makedirs(home, exist_ok=True)
        moved = {name for name, value in os.environ.items() if _FOLDER_VARIABLE.fullmatch(name) and os.sep in value}
        changes = {name: os.path.join(home, name) for name in (*moved, "NUMBA_CACHE_DIR")}
        if not self._with_settings:
            changes.update(dict.fromkeys((system.HOME, *system.SETTINGS_FOLDERS), home))
        else:
            changes[system.HOME] = _mirror(os.path.expanduser("~"))
            changes.pop("XDG_CONFIG_HOME", None)
            changes["XDG_CACHE_HOME"] = os.path.join(home, ".cache")
        before = {name: os.environ.get(name) for name in changes}
        os.environ.update(changes)
        os.chdir(_mirror(folder))
        sys.addaudithook(self._hear)
        after_import("torch.utils.cpp_extension", self._stop_torch_builds)
        self._active = True
        try:
            yield
        finally:
            self._active = False
            os.chdir(folder)
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value

    def _stop_torch_builds(self, builder: Any) -> None:
        """Before it looks for ninja or takes its lock."""
        builder._jit_compile = lambda *arguments, **settings: self._refuse(COMPILE)

    def _refuse(self, what: str) -> NoReturn:
        self.refused.append(what)
        raise Refused(errno.EACCES, f"envdoctor does not let an import {what}")

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._active:
            return
        if event == "open" and arguments[2] & _WRITING:
            self._check_write(arguments[0])
        elif event in _CHANGES:
            self._check_change(event, arguments)
        elif event in ("subprocess.Popen", "os.posix_spawn", "os.exec"):
            self._check_command(arguments[1])
        elif event == "os.system":
            self._check_command(arguments[0])
        elif event == "socket.getaddrinfo":
            self._check_host(arguments[0])
        elif event == "socket.connect" and arguments[0].family in (socket.AF_INET, socket.AF_INET6):
            self._check_host(arguments[1][0])

    def _check_change(self, event: str, arguments: tuple[Any, ...]) -> None:
        path = arguments[_CHANGES[event]]
        changes_nothing = event == "os.mkdir" and os.path.isdir(path)
        if not changes_nothing:
            self._check_write(path)

    def _check_write(self, path: Any) -> None:
        if isinstance(path, int):  # it is open already
            return
        real = os.path.realpath(os.fsdecode(path))
        if real.startswith(self._protected) and not real.startswith(self._scratch):
            self._refuse(f"write to {real}")

    def _check_command(self, command: Any) -> None:
        parts = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
        words = [os.path.basename(word.strip("'\"")) for part in parts for word in os.fsdecode(part).split()]
        words = [re.sub(r"(?i)\.exe$", "", word) for word in words]
        compiles = any(map(_COMPILER.fullmatch, words)) and any(map(_SOURCE.fullmatch, words))
        builds = (
            _BUILD_TOOLS.intersection(words)
            and not _QUESTIONS.intersection(words)
            and words[0] not in ("which", "where")
        )
        if compiles or builds:
            self._refuse(COMPILE)

    def _check_host(self, host: Any) -> None:
        if host not in _LOOPBACK and host != socket.gethostname():
            self._refuse("use the network")


def _mirror(folder: str) -> str:
    """A folder of links, in which a relative path reads what it would in `folder`, and a new file is ours."""
    if WINDOWS:  # links take a privilege there, so the folder is read as it is, and writes to it are refused
        return folder
    mirror = tempfile.mkdtemp()
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in itertools.islice(entries, MOST_LINKS):
            os.symlink(entry.path, os.path.join(mirror, entry.name))
    return mirror
