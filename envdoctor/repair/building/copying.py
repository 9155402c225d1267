"""Copies a user's source tree for a build, without its data and what earlier builds left."""

import os
import re
import shutil
from collections.abc import Iterator

from ...gather.disk import is_within
from ...model.units import GIB, MIB, size
from ...platforms.layout import ENVIRONMENT_MARKS
from .source_tree import NATIVE_SOURCES
from .toolchain import Obstacle

MOST_COPIED = 2 * GIB
#: A Python package may ship its weights or tables, up to this size.
_LARGEST_PACKAGE_DATA = 100 * MIB
#: A folder with more entries than this, and no code among them, is a data set.
_WIDEST_FOLDER = 500
_DATA = re.compile(
    r"\.(pth?|ckpt|safetensors|onnx|np[yz]|pkl|pickle|h5|hdf5|bin|ply|pcd|las|obj|mat|csv|parquet|arrow|tfrecords?|mdb"
    r"|jpe?g|png|gif|tiff?|exr|mp4|avi|wav|flac|zip|tar|t?gz|log)$|^events\.out\.",
    re.IGNORECASE,
)
#: A built module, of any Python.
_MODULE_BINARY = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$|\.pyd$")
_LEFT_BY_BUILDS = re.compile(r"__pycache__|\.eggs|.*\.egg-info|CMakeFiles|CMakeCache\.txt|.*\.o")
_CODE = (".py", ".pyx", "CMakeLists.txt", *NATIVE_SOURCES)


def is_build_output(folder: str, name: str) -> bool:
    """`name` is of a file or folder in `folder`."""
    if name in ("build", "dist"):
        beside_setup = any(os.path.exists(os.path.join(folder, each)) for each in ("setup.py", "pyproject.toml"))
        return beside_setup and not os.path.exists(os.path.join(folder, name, "__init__.py"))
    return bool(_LEFT_BY_BUILDS.fullmatch(name))


def copy_tree(root: str, copy: str) -> list[str]:
    """Returns the git checkouts in it, whose .git it leaves out. Raises Obstacle."""
    copied, checkouts = 0, []
    for entry in _entries(root, in_package=False):
        target = os.path.join(copy, os.path.relpath(entry.path, root))
        if entry.name == ".git":
            checkouts.append(os.path.dirname(entry.path))
        elif entry.is_symlink():
            real = os.path.realpath(entry.path)
            inside = os.path.relpath(real, os.path.realpath(os.path.dirname(entry.path)))
            os.symlink(inside if is_within(real, root) else real, target)
        elif entry.is_dir():
            os.mkdir(target)
        else:
            copied += entry.stat().st_size
            if copied > MOST_COPIED:
                raise Obstacle(f"{root} has more than {size(MOST_COPIED)} that may be source, too much to copy.")
            shutil.copy2(entry.path, target)
            os.chmod(target, entry.stat().st_mode | 0o200)
    return checkouts


def remove_modules(folder: str) -> None:
    """The built modules of the package in a copy. Those of another package that lies inside it stay."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not os.path.exists(os.path.join(parent, name, "setup.py"))]
        for name in filter(_MODULE_BINARY.search, names):
            os.unlink(os.path.join(parent, name))


def _entries(folder: str, in_package: bool) -> Iterator["os.DirEntry[str]"]:
    """Each folder comes before what it holds."""
    if not os.access(folder, os.R_OK | os.X_OK):
        return
    with os.scandir(folder) as listing:
        entries = list(listing)
    names = {entry.name for entry in entries}
    if names.intersection(ENVIRONMENT_MARKS) and not names & {"setup.py", "pyproject.toml"}:
        return
    if len(names) > _WIDEST_FOLDER and not any(name.endswith(_CODE) for name in names):
        return
    in_package = "__init__.py" in names or (in_package and "setup.py" not in names)
    for entry in entries:
        if is_build_output(folder, entry.name):
            continue
        if entry.name == ".git" or entry.is_symlink():
            yield entry
        elif entry.is_dir():
            yield entry
            yield from _entries(entry.path, in_package)
        elif entry.is_file() and os.access(entry.path, os.R_OK) and not _is_data(entry, in_package):
            yield entry


def _is_data(entry: "os.DirEntry[str]", in_package: bool) -> bool:
    if entry.name.endswith((".a", ".so")):
        return False
    return entry.stat().st_size > _LARGEST_PACKAGE_DATA or (not in_package and bool(_DATA.search(entry.name)))
