"""Environments to examine, with real shared libraries that are small enough to build in a test."""

import functools
import hashlib
import os
import shutil
import struct
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import pytest

#: For a test whose fix keeps or installs the torch 2.4 of these environments.
KEEPS_OLD_TORCH = pytest.mark.skipif(sys.version_info >= (3, 13), reason="torch 2.4 has no wheel for this Python")
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
C10 = """
#include <string>
namespace c10 {
struct SourceLocation { const char* file; };
struct Error { Error(SourceLocation, std::string); };
int known(int);
int removed(int);
}
"""
_BUILT = tempfile.TemporaryDirectory(prefix="test-libraries-")


def fatbin(*targets, isa=(8, 0)):
    """One container, laid out as nvcc does it. tests/test_toolchain.py checks the reader against the real thing."""
    body = b""
    for target in targets:
        kind, _, number = target.partition("_")
        flags = {"a": 0x100000, "f": 0x200000}.get(number[-1], 0)
        fields = 1 if kind == "compute" else 2, 64, 16, isa[1], isa[0], int(number.rstrip("af")), flags
        body += struct.pack("<H2xIQ8xHHI8xQ32x", *fields)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def library(path, source="", *flags, device_code=b""):
    """Compile C++ into a shared library at `path`."""
    if device_code:
        data = ",".join(map(str, device_code))
        source += (
            f'__attribute__((section(".nv_fatbin"), used, aligned(8))) static const unsigned char code[] = {{{data}}};'
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [
        "c++",
        "-shared",
        "-fPIC",
        "-Wl,--no-as-needed",
        f"-Wl,-soname,{path.name}",
        "-x",
        "c++",
        "-",
        "-x",
        "none",
    ]
    subprocess.run([*command, *map(str, flags), "-o", path], input=source, text=True, check=True)
    return path


@functools.cache
def shared(name, source="", *flags, device_code=b""):
    """A library that many tests need, built once."""
    key = hashlib.sha1(repr((source, flags, device_code)).encode()).hexdigest()
    return library(Path(_BUILT.name, key, name), source, *flags, device_code=device_code)


def c10(abi=1):
    source = C10 + "c10::Error::Error(SourceLocation, std::string) {} int c10::known(int x) { return x; }"
    return shared("libc10.so", source, f"-D_GLIBCXX_USE_CXX11_ABI={abi}")


def borrow_packages(site):
    """Let the environment of this site-packages folder import the tests' own torch, pip and all else."""
    (site / "borrowed.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))


class UserEnv:
    """A virtual environment for envdoctor to examine. It starts with only an empty folder of pip's."""

    def __init__(self, folder):
        venv.EnvBuilder(symlinks=True).create(folder)
        self.folder, self.python = folder, folder / "bin" / "python"
        self.site = next(folder.glob("lib/python*/site-packages"))
        self.write("pip/__init__.py")

    def write(self, name, text=""):
        path = self.site / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def remove_pip(self):
        shutil.rmtree(self.site / "pip")

    def place(self, name, built):
        (self.site / name).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(built, self.site / name))

    def register(self, name, version, module=None, metadata="", files=()):
        """Write the dist-info folder that pip would."""
        folder = f"{name.replace('-', '_')}-{version}.dist-info"
        owned = [
            *files,
            *(path.relative_to(self.site) for path in (self.site / (module or name.replace("-", "_"))).rglob("*")),
        ]
        self.write(f"{folder}/METADATA", f"Name: {name}\nVersion: {version}\n{metadata}\n")
        self.write(f"{folder}/INSTALLER", "pip\n")
        self.write(f"{folder}/RECORD", "".join(f"{path},,\n" for path in owned))
        return self.site / folder

    def add_torch(self, version="2.4.1+cu121", cuda="12.1", targets=("sm_75", "sm_80", "sm_90"), abi=1, init=""):
        """torch's files, for the audit. Importing it runs `init`."""
        self.write("torch/__init__.py", init)
        self.write("torch/version.py", f"__version__ = {version!r}\ndebug = False\ncuda: str = {cuda!r}\n")
        self.place("torch/lib/libc10.so", c10(abi))
        needs = [c10(abi)]
        if cuda:
            runtime = shared(f"libcudart.so.{cuda.split('.')[0]}", "int cudaVersion;")
            self.place(f"nvidia/cuda_runtime/lib/{runtime.name}", runtime)
            runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../../nvidia/cuda_runtime/lib"
            source = "extern int cudaVersion; int version() { return cudaVersion; }"
            needs.append(shared("libtorch_cuda.so", source, runtime, runpath, device_code=fatbin(*targets)))
            self.place("torch/lib/libtorch_cuda.so", needs[-1])
        self.place(f"torch/_C{SUFFIX}", shared(f"_C{SUFFIX}", "", *needs, "-Wl,-rpath,$ORIGIN/lib"))
        self.register("torch", version.partition("+")[0])
        return self

    def add_extension(
        self,
        name,
        version="1.6.3",
        targets=("sm_90",),
        *,
        source="int f() { return c10::known(1); }",
        flags=(),
        init="",
        file="_ops.so",
        isa=(8, 0),
        metadata="",
    ):
        module = name.replace("-", "_")
        self.write(f"{module}/__init__.py", init)
        code = fatbin(*targets, isa=isa) if targets else b""
        self.place(f"{module}/{file}", shared(file, C10 + source, c10(), *flags, device_code=code))
        self.register(name, version, metadata=metadata)
        return self

    def add_working_torch(self):
        """The real torch of the tests' own environment, which takes the stand-in GPUs for real (pretend_cuda.py)."""
        real = next(Path(site) for site in sys.path if os.path.isdir(f"{site}/torch"))
        text = Path(__file__).with_name("pretend_cuda.py").read_text()
        self.write("torch/__init__.py", f"REAL_SITE = {str(real)!r}\n{text}")
        self.write("torch/version.py", "__version__ = '2.13.0+cu130'\ncuda = '13.0'\n")
        for path in (real / "torch" / "lib", *real.glob("torch/_C.*.so")):
            (self.site / "torch" / path.name).symlink_to(path)
        self.register("torch", "2.13.0", module="none")
        return self
