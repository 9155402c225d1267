"""CUDA toolkits, host compilers and copies of NVRTC."""

import glob
import os
import re
import shlex
from collections.abc import Iterator

from ..model.toolkit import Compiler, CudaToolkit, Toolkit
from ..platforms import WINDOWS, layout
from ..probes.worker import tools
from ..probes.worker.protocol import Failure


def _output(command: str, *arguments: str) -> str:
    try:
        return tools.run([*shlex.split(command), *arguments])
    except (Failure, ValueError):
        return ""


def _command_in(variable: str) -> str:
    """On Windows it is one path, whose backslashes and spaces must stay."""
    value = os.environ.get(variable, "")
    return shlex.quote(value.strip('"')) if WINDOWS and value else value


def _search(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None


def _glob(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), *pattern.split("/"))), reverse=True)


def _homes() -> Iterator[tuple[str, str]]:
    """Candidates in the order that torch.utils.cpp_extension tries them, then those that it never would."""
    for name in ("CUDA_HOME", "CUDA_PATH"):
        if os.environ.get(name):
            yield os.environ[name], name
    if nvcc := layout.which("nvcc"):
        yield os.path.dirname(os.path.dirname(nvcc)), "PATH"
    if WINDOWS:
        yield from ((home, "default") for home in _installed()[-1:])
    elif os.path.exists("/usr/local/cuda"):
        yield "/usr/local/cuda", "default"


def _installed() -> list[str]:
    """Where NVIDIA's installer puts toolkits, the last name first."""
    if WINDOWS:
        return _glob(os.path.join(os.environ.get("PROGRAMFILES", ""), "NVIDIA GPU Computing Toolkit", "CUDA"), "v*.*")
    return _glob("/usr/local", "cuda-*")


def _describe(home: str, origin: str, selected: bool) -> CudaToolkit:
    path = os.path.join(home, layout.NVCC)
    nvcc = (selected and _command_in("PYTORCH_NVCC")) or (shlex.quote(path) if os.path.exists(path) else None)
    includes = [os.path.join(home, "include"), *_glob(home, "targets/*/include"), "/usr/include"]
    includes += [
        folder for name in ("CPATH", "CPLUS_INCLUDE_PATH", "CUDA_INC_PATH") for folder in layout.folders_in(name)
    ]
    headers = next((folder for folder in includes if folder and os.path.exists(f"{folder}/cuda_runtime.h")), None)
    limits = ""
    if headers and os.path.exists(f"{headers}/crt/host_config.h"):
        with open(f"{headers}/crt/host_config.h", errors="replace") as file:
            limits = file.read()
    gcc = _search(r"#if __GNUC__ > (\d+)\s+#error -- unsupported GNU", limits)
    clang = _search(r"unsupported clang version! clang version must be less than (\d+)", limits)
    msvc = re.search(r"#if _MSC_VER < (\d+) \|\| _MSC_VER >= (\d+)\s+#error", limits) if WINDOWS else None
    return CudaToolkit(
        home=home,
        origin=origin,
        nvcc=nvcc,
        version=_search(r"release (\d+\.\d+)", _output(nvcc, "--version")) if nvcc else None,
        targets=tuple(sorted(map(int, re.findall(r"sm_(\d+)", _output(nvcc, "--list-gpu-code"))))) if nvcc else (),
        headers=headers is not None,
        max_gcc=int(gcc) if gcc else None,
        max_clang=int(clang) - 1 if clang else None,
        msvc=(int(msvc[1]), int(msvc[2]) - 1) if msvc else (),
    )


def _compiler(command: str) -> Compiler | None:
    banner = _output(command, "--version")
    if not banner:
        return None
    if "clang" in banner:
        return Compiler(command, "clang", _search(r"version (\d+(?:\.\d+)*)", banner))
    return Compiler(
        command, "gcc" if "Free Software Foundation" in banner else "other", _search(r"\) (\d+\.\d+\.\d+)", banner)
    )


def read(prefix: str) -> Toolkit:
    homes = list(_homes())
    selected = _describe(*homes[0], selected=True) if homes else None
    seen, others = {os.path.realpath(home) for home, _ in homes[:1]}, []
    for home, origin in [
        *homes[1:],
        (os.path.normpath(os.path.join(prefix, layout.CONDA_TOOLKIT)), "environment"),
        *((home, "folder") for home in _installed()),
    ]:
        if os.path.realpath(home) not in seen and os.path.exists(os.path.join(home, layout.NVCC)):
            seen.add(os.path.realpath(home))
            others.append(_describe(home, origin, selected=False))
    if WINDOWS:
        from . import msvc

        cl = msvc.find()
        chosen = _compiler(_command_in("CXX")) if os.environ.get("CXX") else None  # such as MinGW, for the host route
        return Toolkit(selected, tuple(others), chosen or cl, cl)
    nvcc_compiler = _compiler(os.environ.get("CC") or "gcc") if selected and selected.nvcc else None
    return Toolkit(selected, tuple(others), _compiler(os.environ.get("CXX") or "c++"), nvcc_compiler)


def _wheel_folders(path: list[str]) -> list[str]:
    return [folder for site in path for pattern in layout.WHEEL_LIBRARIES for folder in _glob(site, pattern)]


def find_nvrtc(path: list[str], prefix: str, own_path: list[str]) -> list[str]:
    """Every NVRTC within reach: the wheels', conda's, a toolkit's, and last any in the doctor's own environment."""
    folders = _wheel_folders(path)
    for home in [prefix, *(home for home, _ in _homes())]:
        folders += [folder for pattern in layout.PREFIX_LIBRARIES for folder in _glob(home, pattern)]
    folders += [*layout.folders_in(layout.LIBRARY_PATH), *_glob("/usr/lib", "*-linux-gnu")]
    found: dict[str, str] = {}
    for folder in folders + _wheel_folders([site for site in own_path if site not in path]):
        for file in _glob(folder, "*nvrtc*"):
            if layout.NVRTC.match(os.path.basename(file)):
                found.setdefault(os.path.realpath(file), file)
    return list(found.values())
