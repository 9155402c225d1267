"""What is changed inside a build's own Python: its flags, its PATH and its headers."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from envdoctor.repair.building.startup import sitecustomize as startup

from .support.files import write


@pytest.mark.parametrize(
    ("flags", "in_package", "gpus", "expected"),
    [
        ("-O3", "", [86, 90], "86 90"),
        ("-gencode arch=compute_37,code=sm_37 -arch=sm_60", "", [90], "90"),
        ("-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90", "", [86, 120], "80 120"),
        ("-gencode arch=compute_90a,code=sm_90a", "", [80, 90], "90a"),
        ("-gencode=arch=compute_90,code=sm_90", "80", [80, 90], "90"),
    ],
)
def test_a_setups_own_architectures_give_way(flags, in_package, gpus, expected):
    others, own = startup.split_architectures(flags.split())
    made = startup.architecture_flags(own, own + in_package.split(), gpus)
    assert others in ([], ["-O3"]) and startup.split_architectures(made)[1] == expected.split()


def test_only_a_standard_that_torch_refuses_is_dropped():
    flags = ["-std=c++14", "--std=gnu++17", "-std=c++20", "-DN=14"]
    assert startup.without_older_standard(flags, 17) == flags[1:]
    assert startup.without_older_standard(flags, 20) == flags[2:]


@pytest.mark.parametrize(("version", "is_static"), [("5.4.0", False), ("15", True)])
def test_what_an_old_libstdcxx_lacks_is_linked_in(monkeypatch, version, is_static):
    ctypes.CDLL("libstdc++.so.6")
    monkeypatch.setitem(startup.LIBSTDCXX_OF_GCC, 15, 999)
    monkeypatch.setenv("CXX", f"sh -c 'echo {version}'")
    flags = startup.libstdcxx_flags()
    assert (flags[1:] == ["-static-libstdc++"] and os.path.isfile(flags[0])) if is_static else flags == []


def test_nvcc_is_hidden_from_a_build_for_a_cpu_torch_and_its_neighbours_are_not(tmp_path, monkeypatch):
    for name in ("nvcc", "make"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    startup.hide_nvcc()
    assert shutil.which("nvcc") is None and os.path.samefile(shutil.which("make"), tmp_path / "make")


@pytest.mark.parametrize("has_its_own", [False, True])
def test_pybind11_is_shown_to_a_torch_that_has_none_of_its_own(tmp_path, monkeypatch, has_its_own):
    (tmp_path / "pybind11/include").mkdir(parents=True)
    (tmp_path / "torch/include" / ("pybind11" if has_its_own else "ATen")).mkdir(parents=True)
    monkeypatch.setattr(os, "environ", {})
    startup.show_headers_and_libraries(str(tmp_path / "torch"))
    assert ("pybind11/include" in str(os.environ)) != has_its_own


WITHOUT_NINJA = """
from setuptools import Extension, setup
from torch.utils.cpp_extension import BuildExtension
modules = [Extension(f"m{n}", ["same.cpp"], define_macros=[("N", str(n))]) for n in range(3)]
setup(name="lab", ext_modules=modules, cmdclass={"build_ext": BuildExtension.with_options(use_ninja=False)})
"""
#: A compiler that notes when it starts and ends.
NOTING = '#!/bin/sh\ncase "$*" in *same.cpp*) echo start >> notes; sleep 1; echo end >> notes;; esac\nexec g++ "$@"\n'


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["", "static_assert(N != 1);"])
def test_a_setup_that_turns_ninja_off_still_uses_every_job(fault):
    write(Path(), {"setup.py": WITHOUT_NINJA, "same.cpp": f'extern "C" int n() {{ return N; }} {fault}', "g++": NOTING})
    Path("g++").chmod(0o755)
    compiler = os.path.abspath("g++")
    variables = {"PYTHONPATH": os.path.dirname(startup.__file__), "MAX_JOBS": "2", "CC": compiler, "CXX": compiler}
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert Path("notes").read_text().split()[:3] == ["start", "start", "end"]
    if fault:
        assert done.returncode and "static assertion failed" in done.stderr
    else:
        assert [ctypes.CDLL(path.resolve()).n() for path in sorted(Path().glob("m?.*so"))] == [0, 1, 2]
