"""Where an environment and a CUDA toolkit keep their files, and what those are called."""

import os
import re

from . import WINDOWS

if WINDOWS:
    #: From an environment's folder: a venv's, then conda's.
    INTERPRETERS = ["Scripts\\python.exe", "python.exe"]
    #: From site-packages up to the environment's folder, or to the user's base.
    SITE_TO_PREFIX = "..\\.."
    #: Where conda puts a toolkit, from the environment's folder.
    CONDA_TOOLKIT = "Library"
    NVCC = "bin\\nvcc.exe"
    MODULE_SUFFIX = ".pyd"
    #: Every binary has one of these in its name, and BINARY then matches the name's end.
    BINARY_MARKS = [".pyd", ".dll"]
    BINARY = re.compile(r"\.(pyd|dll)$")
    #: The folders of shared libraries: in a site folder, and in a toolkit or a conda environment.
    WHEEL_LIBRARIES = ["nvidia/cu[0-9]*/bin/x86_64", "nvidia/cu[0-9]*/bin", "nvidia/cuda_nvrtc/bin", "torch/lib"]
    PREFIX_LIBRARIES = ["bin", "bin/x64", "Library/bin", "Library/bin/x64"]
    LIBRARY_PATH = "PATH"
    NVRTC = re.compile(r"nvrtc64_(?P<major>\d+)\d_0\.dll$")
else:
    INTERPRETERS = ["bin/python"]
    SITE_TO_PREFIX = "../../.."
    CONDA_TOOLKIT = ""
    NVCC = "bin/nvcc"
    MODULE_SUFFIX = ".so"
    BINARY_MARKS = [".so"]
    BINARY = re.compile(r"\.so(\.\d+)*$")
    WHEEL_LIBRARIES = ["nvidia/cu[0-9]*/lib", "nvidia/cuda_nvrtc/lib", "torch/lib"]
    PREFIX_LIBRARIES = ["lib", "lib64", "targets/*/lib"]
    LIBRARY_PATH = "LD_LIBRARY_PATH"
    NVRTC = re.compile(r"libnvrtc(-[0-9a-f]{8})?\.so\.(?P<major>\d+)")


def interpreter_in(environment: str) -> str:
    paths = [os.path.join(environment, name) for name in INTERPRETERS]
    return next(filter(os.path.exists, paths), paths[0])


def prefix_of(site: str) -> str:
    return os.path.normpath(os.path.join(site, SITE_TO_PREFIX))


def as_listed(path: str) -> str:
    """With forward slashes, as RECORD and conda-meta have it."""
    return path.replace(os.sep, "/")


def folders_in(variable: str) -> list[str]:
    """Those of a search path."""
    return list(filter(None, os.environ.get(variable, "").split(os.pathsep)))


def nvrtc_major(path: str) -> int:
    found = NVRTC.match(os.path.basename(path))
    return int(found["major"]) if found else 0


def torch_extensions() -> str:
    """Where torch.utils.cpp_extension builds, unless it is told otherwise."""
    if WINDOWS:
        return os.path.join(os.environ.get("LOCALAPPDATA", ""), "torch_extensions", "torch_extensions", "Cache")
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "torch_extensions")
