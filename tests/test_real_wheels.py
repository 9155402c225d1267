"""Published wheels beside this environment's own CUDA torch, and beside conda's CPU one."""

import subprocess
import sys

import pytest
import torch

from .support import real
from .support.user_envs import borrow_packages

pytestmark = pytest.mark.conda


def install(site, *wheels):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, *wheels], check=True)


def about(result, package):
    return [(each["severity"], each["id"]) for each in result.json["findings"] if each["package"] == package]


def test_wheels_with_a_binary_for_each_torch(check, tmp_path):
    """Under torch 2.7, the first has one that fits, and DGL has none."""
    prefix = real.mix(tmp_path / "mix", "pyg")
    install(real.site(prefix), "torch-c-dlpack-ext==0.1.5", "dgl==2.1.0")
    result = check(prefix, "--quick")
    assert about(result, "torch-c-dlpack-ext") == []
    assert result.errors == [("extension-torch-mismatch", "dgl")]
    assert "libgraphbolt_pytorch_* for torch 2.0.0 to 2.2.1" in result.finding("extension-torch-mismatch")["evidence"]


def test_optional_files_and_cuda_code_that_does_not_link_to_torch(check, user_env):
    assert torch.version.cuda.startswith("13."), "this test needs a torch for CUDA 13"
    borrow_packages(user_env.site)
    install(user_env.site, "torchcodec==1.0.0", "torchao==0.18.0", "torch-c-dlpack-ext==0.1.5", "bitsandbytes==0.45.5")
    result = check(user_env.folder, "--quick", "--target", "a100")
    assert result.errors == [("extension-cuda-mismatch", "bitsandbytes")]
    assert about(result, "torch-c-dlpack-ext") == [("info", "extension-feature-unavailable")]
    for package in ("torchcodec", "torchao"):
        assert any(each["name"] == package and each["binaries"] for each in result.facts["packages"])
