"""Where an environment and a CUDA toolkit keep their files, and what those are called."""

import glob
import os
import re
import shutil

from . import WINDOWS

#: The top folder of a venv has the one, and that of a conda environment the other.
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")

if WINDOWS:
    #: From an environment's folder: a venv's, then conda's.
    INTERPRETERS = ["Scripts\\python.exe", "python.exe"]
    #: Where installers put a package's commands.
    SCRIPTS = "Scripts"
    #: How an absolute path begins.
    ROOT = r"[A-Za-z]:[\\/]"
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
    SCRIPTS = "bin"
    ROOT = "/"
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


def which(command: str, path: str | None = None) -> str | None:
    """On Windows, shutil.which looks in the current folder first, which PowerShell never does."""
    if not WINDOWS:
        return shutil.which(command, path=path)
    folders = [""] if os.path.dirname(command) else filter(None, (path or os.environ.get("PATH", "")).split(";"))
    suffixes = [""] if command.lower().endswith((".exe", ".bat", ".cmd")) else [".exe", ".bat", ".cmd"]
    paths = (os.path.join(folder, command + suffix) for folder in folders for suffix in suffixes)
    return next(filter(os.path.isfile, paths), None)


def program(command: str) -> str:
    """What to start for a command. On Windows conda's are batch files, which would take numpy<2 for a redirection."""
    found = which(command) if WINDOWS else None
    if not found:
        return command
    base = os.path.dirname(os.path.dirname(found))
    behind = (os.path.join(base, folder, f"{command}.exe") for folder in ("Scripts", "..\\Scripts", "Library\\bin"))
    return found if found.lower().endswith(".exe") else next(filter(os.path.isfile, behind), command)


def python_command(python: str, name: str) -> str | None:
    """What Python runs for one of its environment's commands, such as torchrun."""
    folder = os.path.dirname(python)
    if WINDOWS:
        import zipfile

        # conda puts the script beside its launcher. pip and uv pack it into theirs.
        stem = os.path.join(folder.removesuffix(f"\\{SCRIPTS}"), SCRIPTS, name.removesuffix(".exe"))
        if os.path.isfile(f"{stem}-script.py"):
            return f"{stem}-script.py"
        return f"{stem}.exe" if zipfile.is_zipfile(f"{stem}.exe") else None
    path = os.path.join(folder, name)
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        # Where Python's path is long or has a space, pip and uv write #!/bin/sh, and name it in the second line.
        first, second = file.readline(500), file.readline(5000)
    return path if first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'")) else None


def expanded(arguments: list[str]) -> list[str]:
    """Windows's shells leave *, ? and ~ to the program. A pattern that matches nothing stays."""
    if not WINDOWS:
        return arguments
    paths = map(os.path.expanduser, arguments)
    return [found for path in paths for found in sorted(glob.glob(path.replace("[", "[[]"))) or [path]]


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
