"""Makes a setup.py build for the GPUs in TORCH_CUDA_ARCH_LIST with today's compilers, with no change to its source.

Python imports this at the start of every process of a build, from PYTHONPATH. It runs in the examined interpreter, so
it needs only Python 3.8 and the standard library.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from typing import Any, Callable

#: Read before a setup.py can overwrite it.
ARCH_LIST = os.environ.get("TORCH_CUDA_ARCH_LIST", "")
WINDOWS = sys.platform == "win32"
#: Older toolkits and versions of gcc brought these in through other headers.
FORCED_INCLUDES = [] if WINDOWS else ["-include", "cstdint", "-include", "cfloat"]
#: The N of the libstdc++.so.6.0.N that each gcc's output may need. Source: the ABI page of libstdc++'s manual.
LIBSTDCXX_OF_GCC = {5: 21, 6: 22, 7: 24, 8: 25, 9: 28, 10: 28, 11: 29, 12: 30, 13: 32, 14: 33, 15: 34}
ARCH_OPTIONS = ("-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code", "--gpu-code")


def listed_gpus(arch_list: str) -> list[int]:
    return [int(major + minor) for major, minor in re.findall(r"(\d+)\.(\d)", arch_list)]


def split_architectures(flags: list[str]) -> tuple[list[str], list[str]]:
    """nvcc's other flags, and the machine code that they ask for, such as 80 and 90a."""
    others, codes = [], []
    words = iter(flags)
    for word in words:
        if re.split("[= ]", word)[0] not in ARCH_OPTIONS:
            others.append(word)
            continue
        value = next(words, "") if word in ARCH_OPTIONS else word
        codes += re.findall(r"sm_(\d+[af]?)", value)
    return others, codes


def runs_on(code: str, gpu: int) -> bool:
    number = int(code.rstrip("af"))
    return number == gpu or (not code.endswith("a") and number // 10 == gpu // 10 and number < gpu)


def architecture_flags(own: list[str], in_package: list[str], gpus: list[int]) -> list[str]:
    """An extension keeps those of its `own` that serve, and gains the GPUs that nothing in its package serves.

    A package may have an extension for each GPU, and code for 90a cannot be compiled for any other.
    """
    codes = [code for code in own if any(runs_on(code, gpu) for gpu in gpus)]
    if not own:
        codes = [str(gpu) for gpu in gpus]
    elif all(code.endswith("a") for code in own):
        codes = own
    else:
        codes += [str(gpu) for gpu in gpus if not any(runs_on(code, gpu) for code in in_package)]
    codes = list(dict.fromkeys(codes or own))
    flags = [f"-gencode=arch=compute_{code},code=sm_{code}" for code in codes]
    newest = max((int(code) for code in codes if code.isdigit()), default=None)
    if newest:
        flags.append(f"-gencode=arch=compute_{newest},code=compute_{newest}")
    return flags


def without_older_standard(flags: list[str], needed: int) -> list[str]:
    """torch adds its own where there is none."""
    older = [str(year) for year in (11, 14, 17, 20) if year < needed]
    return [flag for flag in flags if not (re.match(r"(--?|/)std[=:](c|gnu)\+\+", flag) and flag[-2:] in older)]


def standard_of(torch_folder: str) -> int:
    with open(os.path.join(torch_folder, "include", "ATen", "ATen.h"), encoding="utf-8") as header:
        found = re.search(r"#error C\+\+(\d\d)", header.read())
    return int(found[1]) if found else 14


def folders(root: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(root), pattern))) if root else []


def append_paths(variable: str, paths: list[str]) -> None:
    if paths:
        os.environ[variable] = os.pathsep.join(filter(None, [os.environ.get(variable), *paths]))


def show_headers_and_libraries(torch_folder: str) -> None:
    """conda's toolkit keeps them where torch does not look, and those of cuBLAS and the like may be torch's wheels'."""
    home, wheels = os.environ.get("CUDA_HOME", ""), os.path.join(os.path.dirname(torch_folder), "nvidia")
    libraries = os.environ.get("ENVDOCTOR_LIBRARIES", "")
    includes = folders(home, "targets/*/include") + folders(home, "targets/*/include/cccl")
    includes += folders(home, "include/cccl") + folders(wheels, "*/include") + folders(libraries, "include")
    if not folders(torch_folder, "include/pybind11"):  # conda's torch takes it from a package of its own
        includes += folders(os.path.dirname(torch_folder), "pybind11/include")
    append_paths("CPLUS_INCLUDE_PATH", includes)
    stubs = folders(home, "lib*/stubs") + folders(home, "targets/*/lib/stubs")
    append_paths("LIBRARY_PATH", folders(home, "targets/*/lib") + stubs + folders(libraries, "lib"))


def link_libraries(extension: Any, torch_folder: str) -> None:
    """NVIDIA's wheels have libcublas.so.12, and not the libcublas.so that -lcublas looks for."""
    home, wheels = os.environ.get("CUDA_HOME", ""), os.path.join(os.path.dirname(torch_folder), "nvidia")
    for index, name in enumerate(extension.libraries):
        in_wheels = folders(wheels, f"*/lib/lib{name}.so.*")[:1]
        if in_wheels and not folders(home, f"lib*/lib{name}.so"):
            extension.libraries[index] = ":" + os.path.basename(in_wheels[0])
            extension.library_dirs.append(os.path.dirname(in_wheels[0]))
        if name != "cudart":  # torch has always loaded that one
            downloaded = folders(os.environ.get("ENVDOCTOR_LIBRARIES", ""), f"lib/lib{name}.so")
            extension.runtime_library_dirs += map(os.path.dirname, in_wheels + downloaded)


def show_condas_toolkit(extension: Any) -> None:
    """On Windows torch looks only in include and lib/x64."""
    home = os.environ.get("CUDA_HOME", "")
    extension.include_dirs = [*extension.include_dirs, *folders(home, "include/targets/x64")]
    extension.library_dirs = [*extension.library_dirs, *folders(home, "lib")]


def libstdcxx_flags() -> list[str]:
    """Where the libstdc++ that torch has loaded is older than the compiler, what it lacks is linked statically.

    The rest has to stay shared: a second copy of the streams and locales crashes.
    """
    if not os.path.exists("/proc/self/maps"):
        return []
    with open("/proc/self/maps", errors="replace") as maps:
        loaded = re.search(r"/.*libstdc\+\+\.so\.6\.0\.(\d+)$", maps.read(), re.MULTILINE)
    compiler = os.environ.get("CXX", "c++")
    if not loaded or "clang" in compiler:
        return []
    version = subprocess.run([*shlex.split(compiler), "-dumpversion"], capture_output=True, text=True).stdout
    if int(loaded[1]) >= LIBSTDCXX_OF_GCC.get(int(version.partition(".")[0] or 0), 0):
        return []
    return [loaded[0], "-static-libstdc++"]


def adjust(extensions: list[Any], torch_folder: str) -> None:
    for extension in extensions:
        given = extension.extra_compile_args
        by_compiler = given if isinstance(given, dict) else {"cxx": given, "nvcc": given}
        extension.extra_compile_args = {"cxx": [], "nvcc": [], **by_compiler}
    in_package = [code for each in extensions for code in split_architectures(each.extra_compile_args["nvcc"])[1]]
    standard, gpus, link_flags = standard_of(torch_folder), listed_gpus(ARCH_LIST), libstdcxx_flags()
    for extension in extensions:
        flags = extension.extra_compile_args
        flags["cxx"] = without_older_standard(flags["cxx"], standard)
        flags["nvcc"] = without_older_standard(flags["nvcc"], standard) + FORCED_INCLUDES
        if not any(str(source).endswith(".c") for source in extension.sources):
            flags["cxx"] += FORCED_INCLUDES
        if gpus:
            others, own = split_architectures(flags["nvcc"])
            flags["nvcc"] = others + architecture_flags(own, in_package, gpus)
        link_libraries(extension, torch_folder)
        if WINDOWS:
            show_condas_toolkit(extension)
        extension.extra_link_args = [*extension.extra_link_args, *link_flags]


def compile_in_forks(extensions: list[Any], compile_one: Callable[[Any], None], jobs: int) -> set[str]:
    """The names of those that were built. After a failure no more are started."""
    import multiprocessing.connection  # not at the top, since every process of a build imports this file

    forking: Any = multiprocessing.get_context("fork")  # which the types for Windows do not have
    waiting = list(extensions)
    started: dict[str, Any] = {}
    while waiting and not any(fork.exitcode for fork in started.values()):
        running = [fork.sentinel for fork in started.values() if fork.is_alive()]
        if len(running) >= jobs:
            multiprocessing.connection.wait(running)
            continue
        extension = waiting.pop(0)
        started[extension.name] = forking.Process(target=compile_one, args=(extension,))
        started[extension.name].start()
    for fork in started.values():
        fork.join()
    return {name for name, fork in started.items() if fork.exitcode == 0}


def use_every_job(command: Any, jobs: int) -> None:
    """Without ninja, torch compiles one file at a time, and its code for that cannot be run in threads."""
    build, built = command.build_extension, set()

    def apart(extension: Any) -> None:
        command.build_temp = os.path.join(command.build_temp, extension.name)  # two may compile the same source
        build(extension)

    def build_extension(extension: Any) -> None:
        if extension is command.extensions[0]:  # only now has torch set the compiler up
            built.update(compile_in_forks(command.extensions, apart, jobs))
        if extension.name not in built:  # it may need one of the others, or else this raises its error
            build(extension)

    command.build_extension = build_extension


def patch_cpp_extension(module: Any) -> None:
    torch_folder = os.path.dirname(os.path.dirname(module.__file__))
    original = module.BuildExtension.build_extensions

    @functools.wraps(original)
    def build_extensions(self: Any) -> None:
        adjust(self.extensions, torch_folder)
        jobs = int(os.environ.get("MAX_JOBS") or 1)
        # What a subclass does for each extension might be lost with the fork.
        is_plain = type(self).build_extension is module.BuildExtension.build_extension and not self.shlibs
        has_ninja = getattr(self, "use_ninja", False)
        if is_plain and not has_ninja and min(jobs, len(self.extensions)) > 1 and sys.platform == "linux":
            use_every_job(self, jobs)
        original(self)

    module.BuildExtension.build_extensions = build_extensions


def patch_torch(torch: Any) -> None:
    """A setup.py asks these whether to build for CUDA, and for which GPU. This machine may have none, or another."""
    show_headers_and_libraries(os.path.dirname(torch.__file__))
    gpus = listed_gpus(ARCH_LIST)
    if not torch.version.cuda and not torch.version.hip:
        hide_nvcc()
    if not gpus:
        return

    def properties(device: object = None) -> SimpleNamespace:
        major, minor = divmod(gpus[device if isinstance(device, int) else 0], 10)
        return SimpleNamespace(name=f"sm_{major}{minor}", major=major, minor=minor)

    torch.cuda.is_available = lambda: True
    torch.cuda.device_count = lambda: len(gpus)
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_properties = properties  # get_device_capability and get_device_name call it


class PatchAfterImport:
    """A finder that leaves the search to the others."""

    def __init__(self) -> None:
        self.patches = {"torch": patch_torch, "torch.utils.cpp_extension": patch_cpp_extension}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        patch = self.patches.pop(name, None)
        if not patch:
            return None
        spec: Any = importlib.util.find_spec(name)
        self.patches[name] = patch  # this may be only a look, with the import still to come
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec  # type: ignore[no-any-return]


def put_tools_on_path() -> None:
    """ninja and cmake from PYTHONPATH, the nvcc that was chosen, and this environment's own `python` and `pip`."""
    path = [folder for root in os.environ.get("PYTHONPATH", "").split(os.pathsep) for folder in folders(root, "bin")]
    path += [os.path.dirname(sys.executable), *folders(os.environ.get("CUDA_HOME", ""), "bin")]
    path += os.environ.get("PATH", os.defpath).split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(path))


def hide_nvcc() -> None:
    """Many a setup.py builds for CUDA wherever it finds nvcc, which cannot work with a torch for the CPU."""
    path = os.environ["PATH"].split(os.pathsep)
    for index, folder in enumerate(path):
        if nvcc := shutil.which("nvcc", path=folder):
            path[index] = tempfile.mkdtemp()  # with links to the folder's other programs
            for name in set(os.listdir(folder)) - {os.path.basename(nvcc)}:
                with contextlib.suppress(OSError):
                    os.symlink(os.path.abspath(os.path.join(folder, name)), os.path.join(path[index], name))
    os.environ["PATH"] = os.pathsep.join(path)


def tell_cmake() -> None:
    os.environ["CMAKE_BUILD_PARALLEL_LEVEL"] = os.environ.get("MAX_JOBS", "1")
    for nvcc in folders(os.environ.get("CUDA_HOME", ""), "bin/nvcc"):
        os.environ.update(CUDACXX=nvcc, CUDAHOSTCXX=os.environ.get("CXX", "c++"))


if __name__ == "sitecustomize":
    put_tools_on_path()
    tell_cmake()
    if "VSCMD_ARG_TGT_ARCH" in os.environ:  # in a developer prompt, torch refuses to build without it
        os.environ["DISTUTILS_USE_SDK"] = "1"
    sys.meta_path.insert(0, PatchAfterImport())
