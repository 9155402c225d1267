"""CUDA toolkits, host compilers and copies of NVRTC."""

import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator

from ..model.facts import Compiler, CudaToolkit, Toolkit
from ..probes.worker import tools
from ..probes.worker.protocol import Failure


def _output(command: str, *arguments: str) -> str:
    try:
        return tools.run([*shlex.split(command), *arguments])
    except (Failure, ValueError):
        return ""


def _search(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None


def _glob(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern)), reverse=True)


def _homes() -> Iterator[tuple[str, str]]:
    """Candidates in the order that torch.utils.cpp_extension tries them, then those that it never would."""
    for name in ("CUDA_HOME", "CUDA_PATH"):
        if os.environ.get(name):
            yield os.environ[name], name
    if nvcc := shutil.which("nvcc"):
        yield os.path.dirname(os.path.dirname(nvcc)), "PATH"
    if os.path.exists("/usr/local/cuda"):
        yield "/usr/local/cuda", "default"


def _describe(home: str, origin: str, selected: bool) -> CudaToolkit:
    path = os.path.join(home, "bin", "nvcc")
    nvcc = (selected and os.environ.get("PYTORCH_NVCC")) or (shlex.quote(path) if os.path.exists(path) else None)
    includes = [os.path.join(home, "include"), *_glob(home, "targets/*/include"), "/usr/include"]
    includes += [
        folder
        for name in ("CPATH", "CPLUS_INCLUDE_PATH", "CUDA_INC_PATH")
        for folder in os.environ.get(name, "").split(":")
    ]
    headers = next((folder for folder in includes if folder and os.path.exists(f"{folder}/cuda_runtime.h")), None)
    limits = ""
    if headers and os.path.exists(f"{headers}/crt/host_config.h"):
        with open(f"{headers}/crt/host_config.h", errors="replace") as file:
            limits = file.read()
    gcc = _search(r"#if __GNUC__ > (\d+)\s+#error -- unsupported GNU", limits)
    clang = _search(r"unsupported clang version! clang version must be less than (\d+)", limits)
    return CudaToolkit(
        home=home,
        origin=origin,
        nvcc=nvcc,
        version=_search(r"release (\d+\.\d+)", _output(nvcc, "--version")) if nvcc else None,
        targets=tuple(sorted(map(int, re.findall(r"sm_(\d+)", _output(nvcc, "--list-gpu-code"))))) if nvcc else (),
        headers=headers is not None,
        max_gcc=int(gcc) if gcc else None,
        max_clang=int(clang) - 1 if clang else None,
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
        (prefix, "environment"),
        *((home, "folder") for home in _glob("/usr/local", "cuda-*")),
    ]:
        if os.path.realpath(home) not in seen and os.path.exists(os.path.join(home, "bin", "nvcc")):
            seen.add(os.path.realpath(home))
            others.append(_describe(home, origin, selected=False))
    nvcc_compiler = _compiler(os.environ.get("CC") or "gcc") if selected and selected.nvcc else None
    return Toolkit(selected, tuple(others), _compiler(os.environ.get("CXX") or "c++"), nvcc_compiler)


def _wheel_folders(path: list[str]) -> list[str]:
    patterns = ("nvidia/cu[0-9]*/lib", "nvidia/cuda_nvrtc/lib", "torch/lib")
    return [folder for site in path for pattern in patterns for folder in _glob(site, pattern)]


def find_nvrtc(path: list[str], prefix: str, own_path: list[str]) -> list[str]:
    """Every NVRTC within reach: the wheels', conda's, a toolkit's, and last any in the doctor's own environment."""
    folders = _wheel_folders(path)
    for home in [prefix, *(home for home, _ in _homes())]:
        folders += [f"{home}/lib", f"{home}/lib64", *_glob(home, "targets/*/lib")]
    folders += [*filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")), *_glob("/usr/lib", "*-linux-gnu")]
    found: dict[str, str] = {}
    for folder in folders + _wheel_folders([site for site in own_path if site not in path]):
        for file in _glob(folder, "libnvrtc*.so.*"):
            if re.match(r"libnvrtc(-[0-9a-f]{8})?\.so\.\d", os.path.basename(file)):
                found.setdefault(os.path.realpath(file), file)
    return list(found.values())
