"""With the real nvcc, and the CUDA build of torch that the development install brings."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from envdoctor.gather.binaries import fatbin
from envdoctor.gather.binaries.elf import Elf
from envdoctor.probes import sources

from .support import command, lab, real, user_envs

pytestmark = pytest.mark.nvcc


@pytest.fixture
def toolkit(machine):
    assert torch.version.cuda, "these tests need a CUDA build of torch"
    return machine("gpus=0 nvml=9", CUDA_HOME=real.cuda_home())


@pytest.mark.parametrize("compression", [[], ["-Xfatbin", "-compress-all"]])
def test_the_reader_agrees_with_cuobjdump(compression):
    Path("kernels.cu").write_text(sources.kernels())
    codes = [("75", "sm_75"), ("86", "sm_86"), ("90a", "sm_90a"), ("100f", "sm_100f"), ("80", "compute_80")]
    flags = [f"-gencode=arch=compute_{arch},code={code}" for arch, code in codes]
    subprocess.run(
        [
            f"{real.cuda_home()}/bin/nvcc",
            "-shared",
            "-Xcompiler",
            "-fPIC",
            *flags,
            *compression,
            "kernels.cu",
            "-o",
            "k.so",
        ],
        check=True,
    )
    targets, isa = fatbin.read(Elf("k.so"))
    assert set(targets) == {code for _, code in codes}
    dump = subprocess.check_output([real.environment("nvidia") / "bin/cuobjdump", "-lelf", "-lptx", "k.so"], text=True)
    listed = {
        f"{'sm' if kind == 'cubin' else 'compute'}_{sm}" for sm, kind in re.findall(r"\.sm_(\w+)\.(cubin|ptx)", dump)
    }
    assert {target.rstrip("f") for target in listed} == {target.rstrip("f") for target in targets}
    assert f".version {isa}" in subprocess.check_output(
        [real.environment("nvidia") / "bin/cuobjdump", "-ptx", "k.so"], text=True
    )


def test_nvccs_kernels_run_on_the_stand_in(full):
    assert full(CUDA_HOME=real.cuda_home()).statuses(route="nvcc", device="cuda:0") == {"passed"}


def test_deep_builds_and_audits_an_extension_with_no_gpu(toolkit):
    result = command.check(
        "--deep", "--duration", 2, "--target", "h100", env={**toolkit, "TORCH_CUDA_ARCH_LIST": "8.0"}
    )
    assert result.step("build extension")["status"] == "passed"
    assert (result.code, result.ids) == (0, ["arch-list-wrong"])
    assert "the trial build holds sm_80" in result.finding("arch-list-wrong")["evidence"]
    assert set(result.facts["torch"]["archs"]) == set(
        fatbin.read(Elf(f"{Path(torch.__file__).parent}/lib/libtorch_cuda.so"), sample=True)[0]
    )


def test_a_failed_build_quotes_its_first_error(toolkit):
    result = command.check("--deep", "--duration", 1, env={**toolkit, "NVCC_PREPEND_FLAGS": "-include absent.h"})
    evidence = [finding["evidence"] for finding in result.json["findings"] if finding["id"] == "toolkit-build-failed"]
    assert result.code == 0 and len(evidence) == 2
    assert all(len(lines) == 1 and "absent.h: No such file" in lines[0] for lines in evidence)


def test_a_wrong_architecture_is_found_and_its_fix_works(toolkit, overlay, tmp_path):
    checkout = lab.write_checkout(tmp_path / "my ops")
    variables = command.environment({**toolkit, "TORCH_CUDA_ARCH_LIST": "7.5"})
    subprocess.run(
        [overlay.python, "-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps", "-e", checkout],
        env=variables,
        check=True,
    )

    def check():
        return command.check("--quick", "--python", overlay.python, "--target", "h100", env=toolkit)

    result = check()
    assert result.errors == [("extension-missing-arch", "torch-cluster")]
    real.follow(result.finding("extension-missing-arch")["fix"], command.environment(toolkit))
    assert check().errors == []
    assert command.check("--python", overlay.python, env=toolkit).statuses(route="torch_cluster") == {"passed"}


@pytest.mark.parametrize("name", ["libcudart.so.{}", "libnvJitLink.so.{}"])
def test_the_audit_agrees_with_the_loader_on_a_shadowed_library(toolkit, tmp_path, name):
    user_envs.library(tmp_path / "module" / name.format(torch.version.cuda.split(".")[0]), "int nothing;")
    variables = {**toolkit, "LD_LIBRARY_PATH": f"{toolkit['LD_LIBRARY_PATH']}:{tmp_path}/module"}
    breaks = command.run("-c", "import torch", command=[sys.executable], env=variables).returncode
    assert command.check("--quick", env=variables).errors == [("library-shadowed", "torch")] * breaks
