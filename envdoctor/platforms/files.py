"""Locks, links and deletes files. Windows lets a file that a program has loaded be renamed, but never deleted."""

import contextlib
import os
import stat
import sys

if sys.platform == "win32":
    import _winapi
    import msvcrt
    import time

    from . import win32

    #: A virus scanner, or a process that is just ending, has a file open for a moment.
    _TRIES, _PAUSE = 10, 0.1

    def try_lock(descriptor: int, shared: bool = False) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        return True

    def delete_lock(descriptor: int, path: str) -> None:
        os.close(descriptor)
        with contextlib.suppress(OSError):  # the next holder has opened it
            os.unlink(path)

    def link_target(path: str, found: os.stat_result) -> str | None:
        if found.st_reparse_tag not in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT):
            return None
        return os.readlink(path).replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")

    def make_link(target: str, path: str) -> None:
        """A symbolic link takes a privilege. A junction takes none, and leads only to a folder."""
        whole = os.path.join(os.path.dirname(path), target)
        if os.path.isdir(whole):
            _winapi.CreateJunction(whole, path)
        else:
            os.symlink(target, path)

    def change_time(path: str, found: os.stat_result) -> int:
        """Here st_ctime is when the file was made."""
        return win32.change_time(path) or found.st_mtime_ns

    def set_owner(path: str, owner: int, group: int) -> None:
        """A file inherits its folder's permissions."""

    def link_could_be_deleted(path: str) -> bool:
        """A hard link is as loaded, and as read-only, as its file."""
        with contextlib.suppress(PermissionError), open(path, "r+b"):
            return True
        return False

    def delete(path: str, trash: str) -> None:
        try:
            os.unlink(path)
        except PermissionError:
            os.makedirs(trash, exist_ok=True)
            moved = os.path.join(trash, os.urandom(8).hex())
            _rename_patiently(path, moved)
            os.chmod(moved, stat.S_IWRITE)

    def _rename_patiently(source: str, destination: str) -> None:
        for _ in range(_TRIES):
            with contextlib.suppress(PermissionError):
                os.rename(source, destination)
                return
            time.sleep(_PAUSE)
        os.rename(source, destination)

else:
    import fcntl

    def try_lock(descriptor: int, shared: bool = False) -> bool:
        """The lock lasts until the descriptor is closed, or its process dies."""
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def delete_lock(descriptor: int, path: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(path)
        os.close(descriptor)

    def link_target(path: str, found: os.stat_result) -> str | None:
        """`found` is what lstat gives."""
        return os.readlink(path) if stat.S_ISLNK(found.st_mode) else None

    make_link = os.symlink

    def change_time(path: str, found: os.stat_result) -> int:
        """When the file or its attributes last changed, in nanoseconds. No installer sets this back."""
        return found.st_ctime_ns

    def set_owner(path: str, owner: int, group: int) -> None:
        os.chown(path, owner, group, follow_symlinks=False)

    def link_could_be_deleted(path: str) -> bool:
        return True

    def delete(path: str, trash: str) -> None:
        """A file or a link. One that cannot be deleted yet is moved into the folder `trash`, on the same disk."""
        os.unlink(path)
