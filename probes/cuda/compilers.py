"""Builds the kernels with NVRTC, nvcc or the C++ compiler. Each build returns the path of its result."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import shlex
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Sequence

from .. import sources
from ..platforms import WINDOWS, system
from ..worker import tools
from ..worker.protocol import Failure, Skip
from ..worker.results import Built
from .architectures import machine_code_runs


def choose_target(sm: int, supported: Sequence[int]) -> str:
    """Machine code that runs on this GPU, else PTX for the driver to compile.

    Machine code comes first because a driver older than the compiler can run it, but cannot read its PTX.
    """
    below = [target for target in supported if target <= sm]
    if not below:
        raise Skip(f"it cannot compile for sm_{sm}")
    fitting = [target for target in below if machine_code_runs(target, sm)]
    return f"sm_{max(fitting)}" if fitting else f"compute_{max(below)}"


def _write(path: str, data: bytes) -> str:
    with open(path, "wb") as file:
        file.write(data)
    return path


class _Nvrtc:
    def __init__(self, path: str) -> None:
        # NVRTC opens its builtins by bare name when it compiles, and some wheels give it no path to find them on.
        for builtins in glob.glob(os.path.join(glob.escape(os.path.dirname(path)), system.NVRTC_BUILTINS)):
            if ".alt." not in builtins:
                with contextlib.suppress(OSError):
                    ctypes.CDLL(builtins)
        self._library = ctypes.CDLL(path)
        self._library.nvrtcGetErrorString.restype = c_char_p
        major, minor = c_int(), c_int()
        self._call("nvrtcVersion", byref(major), byref(minor))
        self.version = major.value, minor.value

    def _call(self, name: str, *args: Any) -> None:
        code = getattr(self._library, name)(*args)
        if code:
            raise Failure(f"{name} failed: {self._library.nvrtcGetErrorString(code).decode()}")

    def _read(self, program: c_void_p, what: str) -> bytes:
        size = c_size_t()
        self._call(f"nvrtcGet{what}Size", program, byref(size))
        data = ctypes.create_string_buffer(size.value)
        self._call(f"nvrtcGet{what}", program, data)
        return data.raw

    def target_for(self, sm: int) -> str:
        if hasattr(self._library, "nvrtcGetSupportedArchs"):  # from 11.2
            count = c_int()
            self._call("nvrtcGetNumSupportedArchs", byref(count))
            supported = (c_int * count.value)()
            self._call("nvrtcGetSupportedArchs", supported)
            return choose_target(sm, list(supported))
        target = choose_target(sm, [35, 50, 60, 70, 75, 80] if self.version >= (11, 0) else [35, 50, 60, 70, 75])
        return target if hasattr(self._library, "nvrtcGetCUBIN") else target.replace("sm_", "compute_")

    def compile(self, source: str, target: str) -> bytes:
        program, flags = c_void_p(), [f"--gpu-architecture={target}".encode()]
        self._call("nvrtcCreateProgram", byref(program), source.encode(), b"envdoctor.cu", 0, None, None)
        # From 12.9 it keeps a cache through the driver: it would call cuInit, hang with it, and write to ~/.nv.
        if self.version >= (12, 9):
            flags.append(b"--no-cache")
        try:
            self._call("nvrtcCompileProgram", program, len(flags), (c_char_p * len(flags))(*flags))
        except Failure as failure:
            log = self._read(program, "ProgramLog").decode(errors="replace").strip("\0")
            raise Failure(f"{failure}: {tools.first_error(log)}") from None
        return self._read(program, "CUBIN" if target.startswith("sm_") else "PTX")


def nvrtc(folder: str, path: str, sm: int | None) -> Built:
    """Compile with the NVRTC at `path`. With no GPU to compile for, take sm_75, which all of 11 to 13 know."""
    compiler = _Nvrtc(path)
    target = compiler.target_for(sm or 75)
    image = _write(os.path.join(folder, "kernels.image"), compiler.compile(sources.kernels(), target))
    major, minor = compiler.version
    return Built(image, f"NVRTC {major}.{minor}, {target}")


def nvcc(folder: str, command: str, supported: Sequence[int], sm: int | None) -> Built:
    target = choose_target(sm or 75, supported or [sm or 75])
    _write(os.path.join(folder, "kernels.cu"), sources.kernels().encode())
    chosen = "" if WINDOWS else os.environ.get("CC", "").strip()  # as torch does
    host = ["-ccbin", shlex.split(chosen)[-1]] if chosen else []
    kind = "-cubin" if target.startswith("sm_") else "-ptx"
    tools.run([*shlex.split(command), kind, f"-arch={target}", *host, "-o", "kernels.image", "kernels.cu"], folder)
    return Built(os.path.join(folder, "kernels.image"), target)


def host(folder: str, command: str) -> Built:
    _write(os.path.join(folder, "kernels.cpp"), sources.launchable(cuda=False).encode())
    words, library = shlex.split(command), f"kernels{system.MODULE_SUFFIX}"
    tools.run([*words, *system.shared_library_flags(words[0], library), "kernels.cpp"], folder)
    if system.forbids_programs(folder):
        raise Skip("the temporary folder is mounted noexec; point TMPDIR at another")
    return Built(os.path.join(folder, library))
