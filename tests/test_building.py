"""Builds from source with the real pip and compilers, and how the result is installed."""

import json
import os
import subprocess
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

import envdoctor
from envdoctor.gather.binaries import fatbin
from envdoctor.gather.binaries.elf import Elf
from envdoctor.model.machine import Card
from envdoctor.model.packages import Torch
from envdoctor.model.toolkit import Toolkit
from envdoctor.repair.actions import Build
from envdoctor.repair.building.builder import Builder, BuildFailed
from envdoctor.repair.building.recipe import Recipes
from envdoctor.repair.installers import for_wheels
from envdoctor.repair.tools import Tools

from .support import real
from .support.evidence import GCC
from .support.files import read, write

H100 = [Card("h100", "H100", 90, ())]
LAB = Build("lab", "lab==1.0")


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


@pytest.fixture(autouse=True)
def _build_tools_are_downloaded_once(shared_cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    monkeypatch.delenv("MAX_JOBS", raising=False)


def builder_for(user_env, tmp_path, torch=None, **changes):
    facts = replace(envdoctor.check(python=user_env.python, quick=True).facts, **changes)
    tools = Tools(tempfile.mkdtemp(prefix="scratch", dir=tmp_path))
    return Builder(facts, H100, torch or facts.torch, tools, for_wheels(facts.python, tools))


def origin_of(user_env):
    path = user_env.site / "lab-1.0.dist-info/direct_url.json"
    assert path.exists() == ("direct_url.json" in path.with_name("RECORD").read_text())
    return json.loads(path.read_text()) if path.exists() else None


def imported_from(user_env, module):
    return Path(
        subprocess.check_output([user_env.python, "-c", f"import {module} as m; print(m.__file__)"], text=True).strip()
    )


@pytest.mark.slow
def test_an_editable_build_adds_only_new_files_and_only_for_real(overlay, tmp_path):
    folder = write(tmp_path / "o'brien/my lab", C_PACKAGE)
    before, protected = read(folder), []
    builder = builder_for(overlay, tmp_path, Torch("2.13.0+cpu"))
    python = builder.facts.python
    built = builder.build(Build("lab", str(folder), editable=True), python)
    assert built.name == "lab"

    builder.install(built, python, protected.append, rehearsal=True)
    assert imported_from(overlay, "lab.fast").parent == Path(builder.copy_of(str(folder)), "lab")
    assert read(folder) == before and not protected

    builder.install(built, python, protected.append, rehearsal=False)
    after, binary = read(folder), imported_from(overlay, "lab.fast")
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
    builder, build = builder_for(overlay, tmp_path, toolkit=Toolkit(None, (), GCC, GCC)), Build("lab", str(folder))
    assessment = builder.assess(build)
    assert "from NVIDIA's wheels" in assessment.toolchain
    if by_hand:
        real.follow(assessment.commands, dict(os.environ))
    else:
        builder.install(builder.build(build, builder.facts.python), builder.facts.python, print, rehearsal=False)
    binary = imported_from(overlay, "torch, lab.fast")
    assert set(fatbin.read(Elf(str(binary)))[0]) == {"sm_90", "compute_90"}
    assert origin_of(overlay) == {"url": folder.as_uri(), "dir_info": {}}
