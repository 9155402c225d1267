"""Replaces a file so that nobody sees half of it, and nobody can read it who could not read the old one."""

import contextlib
import errno
import os
import stat
import sys
from pathlib import Path

_ACL = "system.posix_acl_access"


def _copy_acl(old: Path, descriptor: int) -> None:
    """Where a file has an access control list, the group's bits in its mode are the limit for all on that list."""
    if sys.platform != "linux":
        return
    try:
        if _ACL in os.listxattr(old):
            os.setxattr(descriptor, _ACL, os.getxattr(old, _ACL))
        elif _ACL in os.listxattr(descriptor):  # inherited from the folder
            os.removexattr(descriptor, _ACL)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise


def _copy_access(old: Path, descriptor: int) -> None:
    """Whatever the file system refuses leaves the new file more private, never less."""
    if sys.platform == "win32":  # there it inherits its folder's permissions
        return
    status = old.stat()
    with contextlib.suppress(OSError):
        os.fchown(descriptor, -1, status.st_gid)
    mode = stat.S_IMODE(status.st_mode)
    with contextlib.suppress(OSError):
        if os.fstat(descriptor).st_gid == status.st_gid:
            _copy_acl(old, descriptor)
        else:
            # To the old file, the new group's members were "others". To the new file, the old group's are.
            shared = (mode >> 3) & mode & stat.S_IRWXO
            mode = (mode & stat.S_IRWXU) | (shared << 3) | shared
        os.fchmod(descriptor, mode)
    with contextlib.suppress(OSError):
        os.fchown(descriptor, status.st_uid, -1)


def replace_file(path: Path, data: bytes) -> None:
    """Write beside the target and rename, which is atomic on a shared file system too."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".envdoctor-{os.urandom(8).hex()}.part")
    replaces = path.exists()
    if replaces and not os.access(path, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    first_mode = 0o600 if replaces else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            if replaces:
                _copy_access(path, file.fileno())
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            partial.unlink()
