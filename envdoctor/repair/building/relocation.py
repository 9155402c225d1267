"""Takes the paths of the rehearsal out of what was built there."""

import glob
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...gather.binaries.elf import DAMAGE, Elf
from ...gather.disk import is_within
from ..installers.wheels import WheelInstaller
from .built import is_shared_library
from .downloads import Download

_LABEL = "Packing the wheel"


class Relocation:
    """`moves` has the place that each folder stands for, or None if nothing may point there. The first match holds."""

    def __init__(self, moves: Mapping[str, str | None], installer: WheelInstaller, python_tools: Download) -> None:
        self.moves, self.installer, self.python_tools = moves, installer, python_tools

    def wheel(self, wheel: str) -> str:
        unpacked, packed = (tempfile.mkdtemp(dir=self.installer.tools.scratch) for _ in range(2))
        self._wheel_tool("unpack", "--dest", unpacked, wheel)
        [folder] = Path(unpacked).iterdir()
        self.binaries(map(str, folder.rglob("*")))
        for path in [*folder.glob("*.pth"), *folder.glob("_*editable*.py")]:
            content = path.read_bytes()
            for old, new in self.moves.items():
                if new and path.suffix == ".py":  # in a string
                    written = re.sub(r"['\"\\]", r"\\\g<0>", new)
                    content = content.replace(os.fsencode(old.replace("\\", "\\\\")), os.fsencode(written))
                elif new:
                    content = content.replace(os.fsencode(old), os.fsencode(new))
            path.write_bytes(content)
        self._wheel_tool("pack", "--dest-dir", packed, str(folder))
        return only_wheel(packed)

    def binaries(self, paths: Iterable[str]) -> None:
        for path in filter(is_shared_library, paths):
            kind, folders = _search_path(path)
            moved = [new for folder in folders if (new := self._moved(folder))]
            if moved != folders:
                patchelf = Download("patchelf", ("patchelf",), self.python_tools.platform)
                patchelf.get(self.installer)
                change = [*kind, "--set-rpath", ":".join(dict.fromkeys(moved))] if moved else ["--remove-rpath"]
                self.installer.tools.run(_LABEL, [os.path.join(patchelf.folder, "bin", "patchelf"), *change, path])

    def _moved(self, folder: str) -> str | None:
        for old, new in self.moves.items():
            if os.path.isabs(folder) and is_within(folder, old):
                inside = os.path.relpath(os.path.realpath(folder), os.path.realpath(old))
                return new and os.path.normpath(os.path.join(new, inside))
        return folder

    def _wheel_tool(self, *words: str) -> None:
        command = [self.installer.python.executable, "-m", "wheel", *words]
        tools = self.installer.tools
        tools.run(_LABEL, command, {"PYTHONPATH": self.python_tools.folder}, tools.scratch)


def only_wheel(folder: str) -> str:
    [wheel] = glob.glob(os.path.join(glob.escape(folder), "*.whl"))
    return wheel


def _search_path(path: str) -> tuple[list[str], list[str]]:
    """patchelf's option for its kind, and its folders."""
    try:
        elf = Elf(path)
    except DAMAGE:
        return [], []
    listed = elf.runpath or elf.rpath
    kind = [] if elf.runpath else ["--force-rpath"]
    return kind, listed.split(":") if listed else []
