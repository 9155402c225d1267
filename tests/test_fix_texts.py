"""The fixes that `check` prints with no index: they agree with each other, and leave to `fix` what only an index knows."""

from dataclasses import replace

import pytest

from envdoctor.gather import manifests
from envdoctor.model import steps
from envdoctor.model.install import DamagedFile, InstallState, Provider
from envdoctor.model.options import Options
from envdoctor.model.packages import Binary, LoadFault, Package, Torch
from envdoctor.model.project import Demand, EmptySubmodule, Project
from envdoctor.model.steps import Step
from envdoctor.model.units import numbers
from envdoctor.report.render import text

from .support.evidence import (
    GPU,
    HEALTHY,
    NO_DRIVER,
    NVCC,
    TORCH,
    also,
    extension,
    failing_on_torch,
    judged,
    system,
    variables,
)

CONDA = {"python": replace(HEALTHY.python, conda="conda")}
CU130 = {
    "torch": Torch("2.14.1+cu130", "13.0", archs=("sm_75", "sm_90")),
    "driver": replace(HEALTHY.driver, cuda="13.0"),
}
V100 = {"gpus": (replace(GPU, capability="7.0"),)}
STALE = LoadFault("symbol", "c10::removed()", "_C.so needs c10::removed()")


def fix_of(kind, **changes):
    return next(finding.fix for finding in judged(**changes).findings if finding.id == kind)


def test_an_unknown_package_is_left_to_fix_with_the_same_options():
    options = Options(python_given=True, targets=("h100",), require=("lab",))
    report = judged(options, **also(extension("lab", "1.0", STALE)))
    assert report.findings[0].fix.endswith("\n  envdoctor fix --python /env/bin/python --target h100 --require lab")


def test_a_report_points_to_fix_once_and_only_where_an_install_would_help():
    reports = judged(**V100, **CU130), judged(**also(extension("lab", "1.0", STALE))), judged()
    assert [text.render(report).count("envdoctor fix") for report in reports] == [1, 1, 0]


def test_an_unknown_conda_package_is_not_built_in_the_current_folder():
    package = replace(extension("lab", "1.0", STALE), installer="conda")
    assert fix_of("extension-torch-mismatch", **CONDA, **also(package)).endswith("  envdoctor fix")


def test_a_new_torch_comes_with_its_torchvision():
    vision = extension("torchvision", "0.29.1", module="torchvision", targets=("sm_70",))
    fix = fix_of("torch-missing-arch", **CU130, **V100, packages=(replace(TORCH, version="2.14.1"), vision))
    index = "--index-url https://download.pytorch.org/whl/cu126"
    assert f"torch==2.14.1 {index}" in fix and f"torchvision==0.29.1 {index}" in fix


def test_a_damaged_nvidia_wheel_comes_from_the_users_index_unless_torch_is_replaced():
    nccl = DamagedFile("nvidia/nccl/lib/libnccl.so.2", "missing", Provider("nvidia-nccl-cu13", "2.30.7"), "torch")
    damaged = {**CU130, "install": InstallState(damaged=(nccl,))}
    assert fix_of("files-damaged", **damaged).endswith("--no-deps --no-cache-dir nvidia-nccl-cu13==2.30.7")
    assert "pip install" not in fix_of("files-damaged", **damaged, **V100)


def test_condas_torch_for_a_new_card_needs_a_build_for_cuda_12_8_or_later():
    fix = fix_of(
        "torch-missing-arch",
        **CONDA,
        gpus=(replace(GPU, capability="12.0"),),
        driver=replace(HEALTHY.driver, cuda="12.9"),
        torch=Torch("2.7.1", "12.6", archs=("sm_90",)),
        packages=(replace(TORCH, version="2.7.1", installer="conda"),),
    )
    assert "cuda(128|129)_" in fix and "'cuda-version>=12.8,<13'" in fix


@pytest.mark.parametrize("version", ["2.15.0", "2.16.0", "2.99.0"])
def test_an_old_card_gets_the_last_torch_that_was_built_for_it(version):
    torch = Torch(f"{version}+cu132", "13.2", archs=("sm_75", "sm_90"))
    fix = fix_of("torch-missing-arch", **CU130 | V100 | {"torch": torch})
    assert fix.endswith("'torch==2.14.*' --index-url https://download.pytorch.org/whl/cu126")


@pytest.mark.parametrize(("torch", "release"), [("2.14.1", "0.29.1"), ("2.15.1", "0.29.2"), ("2.99.0", "0.29.2")])
def test_one_torchvision_fits_every_later_torch(torch, release):
    assert manifests.named("torchvision").install.release_for(numbers(torch)) == release


def test_a_package_that_needs_what_torch_removed_gets_the_torch_that_had_it():
    plain = fix_of("extension-import-failed", **failing_on_torch("script"))
    assert plain.startswith("Take a later lab") and plain.endswith("install 'torch<2.16'")
    compiled = fix_of("extension-import-failed", **failing_on_torch("script", (Binary("_C.so", ()),)))
    assert compiled == "Take a later lab if one accepts it. Otherwise:\n  /env/bin/python -m pip install 'torch<2.16'"
    assert "torch<" not in fix_of("extension-import-failed", **failing_on_torch("never_was"))


def failed_import(error, python="3.13.1"):
    changes = also(extension("lab", "1.0", import_name="lab")) | {"steps": (Step("import lab", "error", detail=error),)}
    (finding,) = judged(python=replace(HEALTHY.python, version=python), **changes).findings
    return f"{finding.summary} {finding.fix}"


@pytest.mark.parametrize(
    ("error", "python", "said"),
    [
        ("ModuleNotFoundError: No module named 'imp'", "3.13.1", "does not work with Python 3.13.1. To look up"),
        ("ImportError: cannot import name 'Self' from 'typing'", "3.10.4", "does not work with Python 3.10.4."),
        ("ImportError: cannot import name 'Self' from 'typing'", "3.13.1", "Importing lab 1.0 fails."),
        ("ModuleNotFoundError: No module named 'distutils'", "3.13.1", "install 'setuptools>=68'"),
        ("ModuleNotFoundError: No module named '_lzma'", "3.13.1", "built or packaged without it"),
        ("ModuleNotFoundError: No module named 'yaml'", "3.13.1", "install PyYAML"),
    ],
)
def test_a_name_of_pythons_own_is_never_something_to_install(error, python, said):
    assert said.lower() in failed_import(error, python).lower()


@pytest.mark.parametrize(("python", "said"), [("3.15.1", "Python 3.14, which has torch 2.14"), ("3.14.2", "whl/cu126")])
def test_a_card_that_this_pythons_torch_has_dropped_gets_the_nearest_python(python, said):
    machine = CU130 | V100 | {"python": replace(HEALTHY.python, version=python)}
    assert said in fix_of("torch-missing-arch", **machine)


def test_a_new_card_keeps_its_torch_though_a_package_needs_one_from_before_that_card():
    old = failing_on_torch("script")
    old["steps"] = (replace(old["steps"][0], detail="ModuleNotFoundError: No module named 'torch._six'"),)
    machine = {"gpus": (replace(GPU, capability="12.0"),), "driver": CU130["driver"]}
    assert "'torch==2.15.*'" in fix_of("torch-missing-arch", **old, **machine)
    assert fix_of("extension-import-failed", **old, **machine).endswith("install 'torch<2'")


def test_an_old_glibc_gets_the_last_torch_that_was_built_for_it():
    too_new = Binary("_C.so", (), faults=(LoadFault("version", "GLIBC_2.28", "_C.so needs GLIBC_2.28"),))
    torch = replace(TORCH, version="2.14.1", binaries=(too_new,))
    fix = fix_of("glibc-too-old", **CU130, **system(libc="glibc 2.17"), packages=(torch,))
    assert fix.endswith("install --force-reinstall 'torch==2.6.*'")


def test_an_empty_environment_gets_a_torch_with_both_the_card_and_pygs_wheels():
    options = Options(targets=("5090",), require=("torch_scatter", "torch_cluster"))
    fixes = "\n".join(each.fix for each in judged(options, **NO_DRIVER, torch=None, packages=()).findings)
    assert "'torch==2.8.*'" in fixes and fixes.count("torch-2.8.0+cu128.html") == 2


def test_a_missing_ffmpeg_is_installed_by_conda_or_else_by_the_user():
    lacking = also(extension("codec", "0.7", LoadFault("library", "libavutil.so.59", "it needs libavutil.so.59")))
    assert fix_of("library-missing", **lacking).startswith("Install FFmpeg 7 or earlier")
    assert fix_of("library-missing", **lacking, **CONDA).endswith("'ffmpeg<8'")


def test_a_package_whose_files_are_gone_is_removed_and_installed():
    gone = Package("einops", "0.8", location="/env", installer="pip", files_missing=True)
    fix = fix_of("package-missing", options=Options(require=("einops",)), **also(gone))
    assert [line.split("pip ")[1] for line in fix.splitlines()] == ["uninstall -y einops", "install einops"]


@pytest.mark.parametrize(("nvcc", "chosen"), [("11.8", "torch 2.0 for CUDA 11.7"), ("12.4", "torch 2.1 for CUDA 12.1")])
def test_a_project_with_extensions_keeps_a_pin_for_cuda_11_only_with_that_nvcc(nvcc, chosen):
    submodule = EmptySubmodule("ops", is_package=True)
    project = Project("/clone", demands=(Demand("torch", "==2.0.1"),), empty_submodules=(submodule,))
    toolkit = replace(HEALTHY.toolkit, selected=replace(NVCC, version=nvcc))
    fix = fix_of("torch-missing-arch", **CU130, **V100, project=project, toolkit=toolkit)
    assert fix.startswith(f"Install {chosen}:")


@pytest.mark.parametrize("is_the_systems", [True, False])
def test_the_systems_own_python_gets_a_venv_since_pip_would_refuse(is_the_systems):
    python = replace(HEALTHY.python, externally_managed=is_the_systems)
    fix = fix_of("torch-missing", python=python, torch=None, packages=())
    assert ("-m venv" in fix) == (".venv/bin/python -m pip install" in fix) == is_the_systems


@pytest.mark.parametrize(
    ("location", "setting", "words"),
    [
        ("/apps/py/site-packages/lab", variables(PYTHONPATH="/apps/py/site-packages"), "Take /apps/py/site-packages off"),
        ("/home/a/.local/lib/python3.11/site-packages/lab", CONDA, "export PYTHONNOUSERSITE=1"),
        ("/home/a/.local/lib/python3.11/site-packages/lab", {}, "pip uninstall"),
        ("/env/lib/lab", CONDA, "pip uninstall"),
    ],
)  # fmt: skip
def test_a_copy_from_outside_the_environment_is_kept_out(location, setting, words):
    package = replace(extension("lab", "2.0"), location=location, duplicates=("lab 1.0 in /env/lib",))
    assert words in fix_of("package-duplicate", **setting, **also(package))


@pytest.mark.parametrize(("trace", "words"), [("ImportError: No module named util", "is Python 2"), ("Killed", "cannot be examined")])  # fmt: skip
def test_python_2_is_named(trace, words):
    assert words in judged(steps=(Step(steps.START_PYTHON, "crashed", trace=trace),)).findings[0].summary
