"""Which toolchain, tools and variables a build from source is given."""

from dataclasses import replace

import pytest

from envdoctor.model.machine import Card, System
from envdoctor.model.packages import Package, Torch
from envdoctor.model.toolkit import Compiler, Toolkit
from envdoctor.repair.actions import Build
from envdoctor.repair.building import advice, downloads, recipe
from envdoctor.repair.building.recipe import Recipes
from envdoctor.repair.building.toolchain import Obstacle

from .support.evidence import GCC, GIB, HEALTHY, NVCC, TORCH
from .support.files import write

H100 = [Card("h100", "H100", 90, ())]
LAB = Build("lab", "lab==1.0")
CU130 = Torch("2.14.1+cu130", "13.0", archs=("sm_80", "sm_90"))
CU118 = Torch("2.0.1+cu118", "11.8", archs=("sm_80", "sm_90"))


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("MAX_JOBS", raising=False)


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


def toolkit(selected=NVCC, others=(), compiler=GCC):
    return {"toolkit": Toolkit(selected, others, compiler, compiler)}


def first(torch=HEALTHY.torch, build=LAB, folder=None, **changes):
    return next(Recipes(replace(HEALTHY, **changes), H100, torch).of(build, folder))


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


def test_the_toolkit_supplies_curand_for_a_torch_that_does_not_bring_it(programs, tmp_path):
    programs()
    home = write(tmp_path / "cuda", {"include/cuda_runtime.h": ""})
    here = toolkit(replace(NVCC, home=str(home), version="13.0"))
    later = replace(CU130, version="2.15.0+cu132", cuda="13.2")
    assert first(CU130, **here).toolkit.home == str(home)
    assert first(later, **here).toolkit.download.specs[0].endswith(",profiler,curand]==13.2.*")
    (home / "include/curand.h").touch()
    assert first(later, **here).toolkit.home == str(home)


def test_a_build_for_cuda_leaves_out_the_modules_that_would_never_load():
    scatter = Build("torch-scatter", "torch-scatter")
    assert first(build=scatter).variables["FORCE_ONLY_CUDA"] == "1"
    assert "FORCE_ONLY_CUDA" not in first(Torch("2.13.0+cpu"), scatter).variables | first().variables


def test_a_checkout_of_mmcv_is_built_with_its_operations():
    assert first(build=Build("mmcv", "/src/mmcv")).variables["MMCV_WITH_OPS"] == "1"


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
