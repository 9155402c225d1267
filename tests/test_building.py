"""Builds from source: what each is given, how its source is copied, and how the result is installed."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

import envdoctor
from envdoctor.gather.binaries import fatbin
from envdoctor.gather.binaries.elf import Elf
from envdoctor.model.machine import Card, System
from envdoctor.model.packages import Package, Torch
from envdoctor.model.toolkit import Compiler, Toolkit
from envdoctor.repair.actions import Build
from envdoctor.repair.building import advice, copying, downloads, recipe
from envdoctor.repair.building.builder import Builder, BuildFailed
from envdoctor.repair.building.recipe import Recipes
from envdoctor.repair.building.sources import Sources
from envdoctor.repair.building.startup import sitecustomize as startup
from envdoctor.repair.building.toolchain import Obstacle
from envdoctor.repair.installers import for_wheels
from envdoctor.repair.installers.answers import Unreachable
from envdoctor.repair.tools import Tools

from .support import real
from .support.evidence import GCC, GIB, HEALTHY, NVCC, TORCH
from .support.repairs import write

H100 = [Card("h100", "H100", 90, ())]
CU130 = Torch("2.14.1+cu130", "13.0", archs=("sm_80", "sm_90"))
CU118 = Torch("2.0.1+cu118", "11.8", archs=("sm_80", "sm_90"))
LAB = Build("lab", "lab==1.0")


@pytest.fixture(autouse=True)
def _own_cache_and_git(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("MAX_JOBS", raising=False)
    settings = '[protocol "file"]\nallow = always\n[user]\nname = test\nemail = test@example.org\n'
    (tmp_path / "gitconfig").write_text(settings)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """programs("micromamba") leaves only that on PATH."""

    def only(*names):
        (tmp_path / "bin").mkdir()
        for name in names:
            (tmp_path / "bin" / name).touch(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        for variable in ("MAMBA_EXE", "CONDA_EXE"):
            monkeypatch.delenv(variable, raising=False)

    return only


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout.strip()


def repository(folder, files, **submodules):
    git(write(folder, files), "init")
    for path, url in submodules.items():
        git(folder, "submodule", "add", url, path)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")
    return folder


def first(torch=HEALTHY.torch, build=LAB, folder=None, **changes):
    return next(Recipes(replace(HEALTHY, **changes), H100, torch).of(build, folder))


def toolkit(selected=NVCC, others=(), compiler=GCC):
    return {"toolkit": Toolkit(selected, others, compiler, compiler)}


def gcc(version):
    return Compiler("c++", "gcc", version)


OLD_NVCC = replace(NVCC, home="/opt/old", version="12.1", max_gcc=12)
NEW_GLIBC = {"system": replace(HEALTHY.system, libc="glibc 2.41")}
TOOLCHAINS = [
    ({}, "nvcc 12.4 in /opt/cuda and gcc 12"),
    (toolkit(OLD_NVCC), "nvcc 12.1 in /opt/old and gcc 12"),
    (toolkit(OLD_NVCC, (NVCC,)), "nvcc 12.4 in /opt/cuda and gcc 12"),
    (toolkit(replace(NVCC, version="13.0")), "nvcc 12.4 from conda-forge and gcc 12"),
    (toolkit(replace(NVCC, headers=False)), "nvcc 12.4 from conda-forge and gcc 12"),
    (toolkit(replace(NVCC, targets=(70, 80))), "nvcc 12.4 from conda-forge and gcc 12"),
    ({"torch": CU130}, "nvcc 13.0 from NVIDIA's wheels and gcc 12"),
    (toolkit(compiler=gcc("14.2.0")), "nvcc 12.4 in /opt/cuda and gcc 11 from conda-forge"),
    (toolkit(compiler=gcc("8.5.0")), "nvcc 12.4 in /opt/cuda and gcc 11 from conda-forge"),
    (toolkit(compiler=None), "nvcc 12.4 in /opt/cuda and gcc 11 from conda-forge"),
    (NEW_GLIBC, "nvcc 12.4 in /opt/cuda and gcc 11 from conda-forge"),
    ({"torch": Torch("2.13.0+cpu"), **toolkit(compiler=gcc("15.1.0"))}, "gcc 15"),
]


@pytest.mark.parametrize(("changes", "chosen"), TOOLCHAINS)
def test_the_toolchain_that_is_chosen(programs, changes, chosen):
    programs("micromamba")
    assert first(**changes).title == chosen


def test_another_gcc_on_the_machine_comes_before_a_download(programs):
    programs("micromamba", "gcc-13", "g++-13", "gcc-14", "g++-14")
    variables = first(**toolkit(compiler=gcc("14.2.0"))).variables
    assert (variables["CC"], variables["CXX"]) == ("gcc-13", "g++-13")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (toolkit(None), "Install CUDA toolkit 12.4 .* or put micromamba"),
        ({"torch": CU118}, "no nvcc before CUDA 12"),
        (toolkit(compiler=gcc("14.2.0")), r"Install g\+\+ 11"),
        ({"python": replace(HEALTHY.python, headers=False)}, "no Python.h"),
    ],
)
def test_what_cannot_be_had_is_said(programs, changes, said):
    programs()
    with pytest.raises(Obstacle, match=said):
        first(**changes)


def test_a_torch_with_no_headers_beside_it_gets_the_libraries_too(programs):
    programs("micromamba")
    assert "libcusparse-dev" not in first(**toolkit(None)).toolkit.download.specs
    from_conda = first(packages=(replace(TORCH, installer="conda"),), **toolkit(None))
    assert "libcusparse-dev" in from_conda.toolkit.download.specs


def test_no_advice_installs_a_toolkit_into_the_environment(programs):
    programs("micromamba")
    facts = replace(HEALTHY, python=replace(HEALTHY.python, conda="micromamba"), **toolkit(None))
    create, export = advice.matching_toolkit(facts, facts.torch).splitlines()
    assert f"-p {downloads.cache_folder()}" in create and f"CUDA_HOME={downloads.cache_folder()}" in export


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        (System(cpus=64, memory_available=500 * GIB), 64),
        (System(cpus=64, memory_available=500 * GIB, memory_limit=16 * GIB), 5),
        (System(cpus=64, memory_available=GIB), 1),
        (System(), 1),
    ],
)
def test_the_jobs_fit_in_memory(system, expected):
    assert recipe.jobs(system, 3 * GIB) == expected


def test_the_tools_of_a_build_are_read_from_its_files(programs, tmp_path):
    programs("micromamba")
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["torch==1.9", "numpy<1.20", "xformers", "scipy", "setuptools>=61"]',
        "setup.py": "from Cython.Build import cythonize\nimport helper_of_ours\nrun(['cmake', '.'])",
        "src/a.cpp": "#include <google/dense_hash_map>",
    }
    found = first(folder=str(write(tmp_path / "lab", files)), packages=(TORCH, Package("numpy", "1.26.4")))
    assert set(found.python_tools.specs) == {
        "setuptools<82",
        "wheel",
        "packaging",
        "ninja",
        "scipy",
        "cython",
        "cmake<4",
    }
    assert found.libraries.specs == ("sparsehash",)
    write(tmp_path / "lab", {"third_party/google/dense_hash_map": ""})
    assert first(folder=str(tmp_path / "lab")).libraries is None


def test_an_old_torch_gets_an_old_setuptools():
    assert first(replace(HEALTHY.torch, version="2.1.2")).python_tools.specs[0] == "setuptools<70"


@pytest.mark.parametrize(("version", "tag"), [("2.5.1", "0.4.0"), ("2.8.0", "0.5.0"), ("2.14.1", "0.8.0")])
def test_pyg_lib_is_built_from_the_tag_for_this_torch(version, tag):
    build = Build("pyg-lib", "git+https://github.com/pyg-team/pyg-lib.git")
    said = recipe.text(build, HEALTHY, H100, replace(HEALTHY.torch, version=version))
    assert f"pyg-lib.git@{tag} " in said and "'cmake<4'" in said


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


def test_a_copy_leaves_out_data_and_old_builds(tmp_path):
    kept = ["setup.py", "lab/__init__.py", "lab/weights/small.pth", "src/build/rules.h", "lib/libvendor.so"]
    left = ["build/temp/a.o", "lab.egg-info/PKG-INFO", "output/last.ckpt", "venv/pyvenv.cfg", "venv/lib/x.py"]
    left += [f"data/labels/{number}.txt" for number in range(501)]
    root = write(tmp_path / "project", dict.fromkeys(kept + left, ""))
    (root / "alias").symlink_to(root / "src")
    (tmp_path / "copy").mkdir()
    copying.copy_tree(str(root), str(tmp_path / "copy"))
    assert {name for name in contents(tmp_path / "copy") if not name.startswith("alias")} == set(kept)
    assert (tmp_path / "copy/alias").resolve() == tmp_path / "copy/src"


def scratch_tools(tmp_path):
    (tmp_path / "scratch").mkdir()
    return Tools(str(tmp_path / "scratch"))


@pytest.fixture
def sources(tmp_path):
    return Sources(HEALTHY, for_wheels(HEALTHY.python, scratch_tools(tmp_path)))


def test_empty_submodules_are_fetched_in_the_copy_alone(tmp_path, sources):
    inner = repository(tmp_path / "glm", {"glm.h": ""})
    ops = repository(tmp_path / "ops", {"setup.py": ""}, glm=inner)
    upstream = repository(tmp_path / "upstream", {"train.py": ""}, ops=ops, viewer=inner)
    git(tmp_path, "clone", upstream, "clone")
    clone, before = tmp_path / "clone", contents(tmp_path / "clone")
    build = Build("ops", str(clone / "ops"), clone=str(clone))
    sources.verify(build)
    copy = Path(sources.get(build).folder)
    assert (copy / "glm/glm.h").exists() and not os.listdir(copy.parent / "viewer")
    assert sources.copy_of(str(clone)) == str(copy.parent) and sources.copy_of(str(inner)) == str(inner)
    assert git(copy.parent, "rev-parse", "HEAD") == git(clone, "rev-parse", "HEAD")
    assert contents(clone) == before


def test_an_archive_with_empty_submodules_is_an_obstacle(tmp_path, sources):
    root = write(tmp_path / "zip", {".gitmodules": '[submodule "ops"]\npath = ops\nurl = ../ops'})
    (root / "ops").mkdir()
    with pytest.raises(Obstacle, match="git clone --recursive"):
        sources.verify(Build("ops", str(root / "ops"), clone=str(root)))


def test_what_a_setup_reaches_up_to_is_copied(tmp_path, sources):
    root = write(tmp_path / "tree", {"include/a.h": "", "python/setup.py": "include_dirs = ['../include']"})
    assert Path(sources.get(Build("lab", str(root / "python"))).folder, "../include/a.h").exists()


def test_a_git_source_is_verified_and_records_its_commit(tmp_path, sources):
    upstream = repository(tmp_path / "upstream", {"lib/setup.py": ""})
    git(upstream, "tag", "v1")
    with pytest.raises(Obstacle, match="no branch or tag v2"):
        sources.verify(Build("lab", f"git+{upstream.as_uri()}@v2"))
    build = Build("lab", f"git+{upstream.as_uri()}@v1#subdirectory=lib")
    sources.verify(build)
    folder, origin = sources.get(build)
    vcs = {"vcs": "git", "commit_id": git(upstream, "rev-parse", "HEAD"), "requested_revision": "v1"}
    assert os.listdir(folder) == ["setup.py"]
    assert origin == {"url": upstream.as_uri(), "vcs_info": vcs, "subdirectory": "lib"}


def test_a_host_that_does_not_answer_is_no_obstacle(sources, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with socket.socket() as closed, pytest.raises(Unreachable, match=r"^127\.0\.0\.1$"):
        closed.bind(("127.0.0.1", 0))
        sources.verify(Build("lab", f"git+http://me:secret@127.0.0.1:{closed.getsockname()[1]}/lab.git"))


# The rest use the real pip and compilers.

C_SETUP = """
import os, setuptools
open("lab/version.py", "w").write("generated = True")
open("lab/settings.py", "w").write("overwritten = True")
fast = setuptools.Extension("lab.fast", ["fast.c"], runtime_library_dirs=[os.path.abspath("lib"), "/opt/kept"])
setuptools.setup(name="lab", version="1.0", packages=["lab"], ext_modules=[fast], install_requires=["absent>=2"])
"""
C_MODULE = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
C_PACKAGE = {"setup.py": C_SETUP, "fast.c": C_MODULE, "lab/__init__.py": "", "lab/settings.py": "mine = True"}


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def overlay(patient, shared_cache, monkeypatch):
    """An environment that borrows this one's torch and pip."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    (patient.site / "pip/__init__.py").unlink()
    (patient.site / "pip").rmdir()
    patient.write("borrowed.pth", "\n".join(path for path in sys.path if path.endswith("site-packages")))
    return patient


def builder_for(patient, tmp_path, torch=None, **changes):
    facts = replace(envdoctor.check(python=patient.python, quick=True).facts, **changes)
    tools = scratch_tools(tmp_path)
    return Builder(facts, H100, torch or facts.torch, tools, for_wheels(facts.python, tools))


def origin_of(patient):
    path = patient.site / "lab-1.0.dist-info/direct_url.json"
    assert path.exists() == ("direct_url.json" in path.with_name("RECORD").read_text())
    return json.loads(path.read_text()) if path.exists() else None


def imported_from(patient, module):
    return Path(
        subprocess.check_output([patient.python, "-c", f"import {module} as m; print(m.__file__)"], text=True).strip()
    )


@pytest.mark.slow
def test_an_editable_build_adds_only_new_files_and_only_for_real(overlay, tmp_path):
    folder = write(tmp_path / "o'brien/my lab", C_PACKAGE)
    before, protected = contents(folder), []
    builder = builder_for(overlay, tmp_path, Torch("2.13.0+cpu"))
    python = builder.facts.python
    built = builder.build(Build("lab", str(folder), editable=True), python)
    assert built.name == "lab"

    builder.install(built, python, protected.append, rehearsal=True)
    assert imported_from(overlay, "lab.fast").parent == Path(builder.copy_of(str(folder)), "lab")
    assert contents(folder) == before and not protected

    builder.install(built, python, protected.append, rehearsal=False)
    after, binary = contents(folder), imported_from(overlay, "lab.fast")
    assert sorted(protected) == [str(binary), str(folder / "lab/version.py")]
    assert len(after) == len(before) + 2 and before.items() <= after.items()
    search_path = (Elf(str(binary)).runpath or Elf(str(binary)).rpath).split(":")
    assert {str(folder / "lib"), "/opt/kept"} <= set(search_path) and "scratch" not in str(search_path)
    assert origin_of(overlay) == {"url": folder.as_uri(), "dir_info": {"editable": True}}


@pytest.mark.slow
def test_a_source_distribution_is_not_run_until_it_is_built(overlay, tmp_path, monkeypatch):
    ran = tmp_path / "ran"
    write(tmp_path / "lab-1.0", {**C_PACKAGE, "setup.py": f"open({str(ran)!r}, 'w')\n{C_SETUP}"})
    (tmp_path / "index").mkdir()
    with tarfile.open(tmp_path / "index/lab-1.0.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "lab-1.0", "lab-1.0")
    builder = builder_for(overlay, tmp_path, Torch("2.13.0+cpu"))
    with monkeypatch.context() as only_this_index:
        next(Recipes(builder.facts, H100, builder.torch).of(LAB)).python_tools.get(builder.installer)
        only_this_index.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
        only_this_index.setenv("PIP_NO_INDEX", "1")
        assert builder.assess(LAB).obstacle is None and not ran.exists()
        assert "No source distribution" in builder.assess(Build("lab", "lab==2.0")).obstacle
    builder.install(builder.build(LAB, builder.facts.python), builder.facts.python, print, rehearsal=False)
    assert imported_from(overlay, "lab.fast").parent == overlay.site / "lab" and origin_of(overlay) is None


@pytest.mark.slow
def test_a_failed_build_is_explained_and_keeps_its_log(overlay, tmp_path):
    folder = write(tmp_path / "lab", {**C_PACKAGE, "fast.c": "#include <THC/THC.h>"})
    builder = builder_for(overlay, tmp_path, Torch("2.13.0+cpu"))
    with pytest.raises(BuildFailed) as raised:
        builder.build(Build("lab", str(folder)), builder.facts.python)
    failure = raised.value
    assert "THC/THC.h: No such file" in failure.error and failure.causes[0].summary in str(failure)
    assert failure.log in str(failure) and "THC/THC.h" in Path(failure.log).read_text()


#: As old research code has it: its own GPUs, an old standard, a question to the GPU, and a header left out.
CUDA_SETUP = """
import os, setuptools, torch
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
os.environ["TORCH_CUDA_ARCH_LIST"] = "3.7+PTX;5.0"
assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
flags = {"nvcc": ["-std=c++14", "-gencode", "arch=compute_35,code=sm_35"]}
fast = CUDAExtension("lab.fast", ["fast.cu"], extra_compile_args=flags, libraries=["cusparse"])
setuptools.setup(name="lab", version="1.0", packages=["lab"], ext_modules=[fast], cmdclass={"build_ext": BuildExtension})
"""
CUDA_MODULE = f"""{C_MODULE}
#include <cusparse.h>
static_assert(__cplusplus >= 201703L);
__global__ void fill(float *out) {{ *out = FLT_MAX; }}
void launch(float *out, cusparseHandle_t *handle) {{ fill<<<1, 1>>>(out); cusparseCreate(handle); }}
"""


@pytest.mark.nvcc
@pytest.mark.parametrize("by_hand", [True, False])
def test_old_cuda_code_builds_with_no_toolkit_on_the_machine(overlay, tmp_path, by_hand):
    folder = write(tmp_path / "my lab", {"setup.py": CUDA_SETUP, "fast.cu": CUDA_MODULE, "lab/__init__.py": ""})
    builder, build = builder_for(overlay, tmp_path, **toolkit(None)), Build("lab", str(folder))
    assessment = builder.assess(build)
    assert "from NVIDIA's wheels" in assessment.toolchain
    if by_hand:
        real.follow(assessment.commands, dict(os.environ))
    else:
        builder.install(builder.build(build, builder.facts.python), builder.facts.python, print, rehearsal=False)
    binary = imported_from(overlay, "torch, lab.fast")
    assert set(fatbin.read(Elf(str(binary)))[0]) == {"sm_90", "compute_90"}
    assert origin_of(overlay) == {"url": folder.as_uri(), "dir_info": {}}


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
