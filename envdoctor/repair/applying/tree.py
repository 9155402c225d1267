"""Lists, duplicates and removes the files of an environment."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...model.errors import ResourceError
from ...platforms import files
from . import layout

#: Installers and their scripts rewrite small files and text in place, which would show through a hard link.
#: They replace large binaries, and those hold most of the bytes.
_LINKED_FROM = 256 * 1024
_BLOCK = 4096


class Entry(NamedTuple):
    """A file, folder or symbolic link. Times are in nanoseconds."""

    mode: int
    size: int
    modified: int
    owner: int
    group: int
    target: str | None  # of a link
    changed: int  # the inode's own time, which no program can set back

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    def looks_like(self, other: "Entry") -> bool:
        return self._replace(changed=0) == other._replace(changed=0)


#: By path, relative to the prefix. A path outside the prefix is absolute.
Tree = dict[str, Entry]


def entry(path: str) -> Entry | None:
    """None also for a socket, pipe or device, which no package installs."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
        return None
    target = files.link_target(path, found)
    mode = found.st_mode if target is None else stat.S_IFLNK | stat.S_IMODE(found.st_mode)  # a junction is a link too
    size = found.st_size if stat.S_ISREG(mode) else 0
    return Entry(mode, size, found.st_mtime_ns, found.st_uid, found.st_gid, target, files.change_time(path, found))


def scan(prefix: str, folders: Iterable[str], singles: Iterable[str] = ()) -> Tree:
    """All that is in `folders`, short of other environments, and the `singles` alone. No link is followed."""
    tree = {path: found for path in singles if (found := entry(os.path.join(prefix, path)))}
    waiting = list(set(folders) & set(os.listdir(prefix)))
    while waiting:
        path = waiting.pop()
        whole = os.path.join(prefix, path)
        if not (found := entry(whole)):
            continue
        if found.is_folder:
            if not layout.is_for_packages(path) and layout.is_environment(whole):
                continue
            waiting += [path + os.sep + name for name in os.listdir(whole)]
        tree[path] = found
    return tree


def with_parents(paths: Iterable[str]) -> set[str]:
    return {str(each) for path in map(Path, paths) for each in (path, *path.parents)} - {os.curdir}


def duplicate(prefix: str, tree: Tree, destinations: dict[str, str], folder: str, may_link: bool) -> None:
    """Gives each of these files a second place under `folder`. Refuses first if the copies would not fit."""
    copies = {}
    for path, destination in destinations.items():
        large = may_link and tree[path].size >= _LINKED_FROM
        if not (large and _linked(os.path.join(prefix, path), destination)):
            copies[path] = destination
    needed, free = sum(tree[path].size + _BLOCK for path in copies), shutil.disk_usage(folder).free
    if needed > free:
        raise ResourceError(
            f"A safe copy of {prefix} needs {needed / 2**20:,.0f} MiB on its disk, and {free / 2**20:,.0f} MiB "
            "are free. Nothing was changed. Free some space, and run this again."
        )
    for path, destination in copies.items():
        shutil.copy2(os.path.join(prefix, path), destination)


def _linked(source: str, destination: str) -> bool:
    with open(source, "rb") as file:
        if b"\0" not in file.read(_BLOCK) or not files.link_could_be_deleted(source):
            return False
    try:
        os.link(source, destination)
    except OSError:  # another disk, a file system with no hard links, or someone else's file
        return False
    return True


def set_attributes(path: str, wanted: Entry) -> None:
    """As far as this user may: in a shared environment, some files are a colleague's."""
    found = entry(path)
    if not found or stat.S_IFMT(found.mode) != stat.S_IFMT(wanted.mode):
        return
    if (found.owner, found.group) != (wanted.owner, wanted.group):
        with contextlib.suppress(PermissionError):
            files.set_owner(path, wanted.owner, wanted.group)
    with contextlib.suppress(PermissionError, NotImplementedError):
        if wanted.target is None:
            os.chmod(path, stat.S_IMODE(wanted.mode))
        os.utime(path, ns=(wanted.modified, wanted.modified), follow_symlinks=wanted.target is None)


def make_writable(folder: str) -> None:
    if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)


def remove(folder: str) -> None:
    """Removes one of the folders in envdoctor's own, if it is there."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        _empty(folder, os.path.join(os.path.dirname(folder), layout.TRASH))
        shutil.rmtree(folder, ignore_errors=True)


def _empty(folder: str, trash: str) -> None:
    """Of the files that are read-only or in use."""
    with contextlib.suppress(OSError):
        make_writable(folder)
        for path in [os.path.join(folder, name) for name in os.listdir(folder)]:
            if (found := entry(path)) and found.is_folder:
                _empty(path, trash)
            else:
                with contextlib.suppress(OSError):
                    files.delete(path, trash)
