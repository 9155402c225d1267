"""Builds the stand-in libcuda and NVML against NVIDIA's own headers. See scenario.h for how they are steered."""

import glob
import subprocess
import sys
from pathlib import Path

from envdoctor.probes import sources

HERE = Path(__file__).parent
MINGW = ("x86_64-w64-mingw32-g++", "-static")


def include_folder(header):
    found = [path for site in sys.path for path in glob.glob(f"{site}/nvidia/*/include/{header}")]
    assert found, f'{header} is missing: pip install -e ".[dev]"'
    return Path(max(found, key=lambda path: "cu13" in path)).parent


def build_kernels(target, source=None, compiler=("c++",)):
    text = (source or sources.launchable(cuda=False)) + (HERE / "signatures.h").read_text()
    command = [*compiler, "-O2", "-fno-strict-aliasing", "-shared", "-fPIC", "-x", "c++", "-", "-o", target]
    subprocess.run(command, input=text, text=True, check=True)
    return target


def build(folder):
    for source, header, name in (
        ("libcuda.cpp", "cuda.h", "libcuda.so.1"),
        ("nvml.cpp", "nvml.h", "libnvidia-ml.so.1"),
    ):
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{name}", f"-I{include_folder(header)}"]
        subprocess.run(["c++", *flags, HERE / source, "-o", folder / name, "-ldl"], check=True)
    build_kernels(folder / "kernels.so")
    return folder


def build_for_windows(folder):
    """nvcuda.dll, nvml.dll and kernels.dll. A cubin is an ELF file there too, and MinGW has no elf.h."""
    (folder / "elf.h").write_text(Path("/usr/include/elf.h").read_text().replace("#include <bits/auxv.h>", ""))
    for source, header, name in (("libcuda.cpp", "cuda.h", "nvcuda.dll"), ("nvml.cpp", "nvml.h", "nvml.dll")):
        flags = ["-shared", f"-I{include_folder(header)}", f"-I{folder}"]
        subprocess.run([*MINGW, *flags, HERE / source, "-o", folder / name], check=True)
    build_kernels(folder / "kernels.dll", compiler=MINGW)
    return folder


def variables(folder, state, scenario):
    """The environment in which a process meets this scenario."""
    state.mkdir(exist_ok=True)
    return {
        "LD_LIBRARY_PATH": str(folder),
        "STANDIN": scenario,
        "STANDIN_STATE": str(state),
        "STANDIN_KERNELS": str(folder / "kernels.so"),
    }
