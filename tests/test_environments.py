"""Real libraries from conda-forge: healthy environments give no error, and broken mixes give the right cause."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from .support import command, real
from .support.user_envs import borrow_packages

pytestmark = pytest.mark.conda


@pytest.mark.parametrize(
    ("name", "routes"),
    [
        ("pyg", "torch_cluster torch_scatter torch_sparse pyg_lib torch_geometric spconv"),
        ("pyg118", "torch_cluster torch_scatter torch_sparse"),
        ("mmcv", "mmcv"),
        ("p3d", "pytorch3d torchvision"),
        ("old", ""),
    ],
)
def test_a_healthy_environment_gives_no_error_however_often_it_is_asked(check, name, routes):
    result = check(real.environment(name), "--deep", "--duration", 3, CXX="/nowhere")
    # That torch runs, and its cpp_extension cannot be imported with that setuptools.
    assert (result.code, result.ids) == (0, ["setuptools-unusable"] if name == "old" else [])
    lacking = {"old": "matmul_half attention", "p3d": "matmul_half", "mmcv": "matmul_half"}.get(name, "").split()
    assert [probe["op"] for probe in result.probes(route="torch", status="skipped")] == [*lacking, "compile"]
    assert result.statuses(route="torch", phase="repeated") == {"passed"}
    for route in routes.split():
        assert (
            result.statuses(route=route, device="cpu", phase="once")
            == result.statuses(route=route, phase="repeated")
            == {"passed"}
        )


def test_a_cpu_torch_builds_and_runs_the_extension(check):
    assert check(real.environment("p3d"), "--deep", "--duration", 1).statuses(route="extension") == {"passed"}


def test_real_cuda_binaries_against_targets(check):
    def errors(*arguments):
        return check(real.environment("pyg118"), "--quick", *arguments).errors

    assert errors("--target", "a100", "--target", "rtx 5090", "--target-driver", "570.26") == []
    assert errors("--target-driver", "440.33") == [("driver-too-old", None)]
    assert errors("--target", "h100", "--target-driver", "515.43") == [("driver-ptx-too-new", "torch")]


@pytest.mark.parametrize(
    ("base", "donor", "module", "kind"),
    [
        ("old", "pyg", "torch_scatter", "extension-torch-mismatch"),
        ("pyg", "pyg118", "torch_cluster", "extension-cuda-mismatch"),
        ("pyg118", "pyg", "torch_cluster", "extension-torch-mismatch"),
        ("pyg", "p3d", "pytorch3d", "package-not-built"),
    ],
)
@pytest.mark.parametrize("depth", [["--quick"], []])
def test_a_broken_mix(check, tmp_path, base, donor, module, kind, depth):
    result = check(real.mix(tmp_path / "mix", base, donor, module), *depth)
    assert result.errors == [(kind, module.replace("_", "-"))]
    assert result.finding(kind)["layer"] == "extension"


def test_an_extension_that_kills_the_process_and_takes_pyg_with_it(check, user_env):
    """Built for torch 2.7, under a much newer one."""
    donor = real.site(real.environment("pyg"))
    borrow_packages(user_env.site)
    for source in (donor / "torch_scatter", *donor.glob("torch_scatter-*")):
        shutil.copytree(source, user_env.site / source.name)
    (user_env.folder / "conda-meta").mkdir()
    shutil.copy(next(real.environment("pyg").glob("conda-meta/pytorch_scatter-*")), user_env.folder / "conda-meta")
    for depth in (["--quick"], []):
        result = check(user_env.folder, *depth, LD_PRELOAD=real.environment("pyg") / "lib/libstdc++.so.6")
        assert result.errors == [("extension-torch-mismatch", "torch-scatter")]
    assert ("libstdcxx-too-old", "torch-scatter") in check(user_env.folder, "--quick").errors


def test_a_truncated_binary_that_pyg_would_hide(check, tmp_path):
    prefix = real.mix(tmp_path / "mix", "pyg", "pyg", "torch_scatter")
    os.truncate(real.site(prefix) / "torch_scatter/_scatter_cpu.so", 20000)
    assert check(prefix).errors == [("binary-truncated", "torch-scatter")]


def test_numpy_2_under_an_old_torch_and_its_fix_works(check, tmp_path):
    prefix = real.mix(tmp_path / "mix", "old")
    subprocess.run([prefix / "bin/python", "-m", "pip", "install", "-q", "numpy>=2"], check=True)
    result = check(prefix)
    assert result.errors == [("numpy-mismatch", "torch")]
    real.follow(result.finding("numpy-mismatch")["fix"], command.environment())
    assert check(prefix).errors == []


def test_nvrtc_11_compiles_for_old_gpus_on_python_3_8(machine):
    nvrtc = real.environment("pyg118") / "lib"
    variables = machine("gpus=2 sm@0=50 sm@1=61 cuda=11080")
    variables["LD_LIBRARY_PATH"] += f":{nvrtc}"
    result = command.check("--quick", "--python", real.environment("mmcv"), env=variables)
    assert (result.facts["python"]["version"][:3], result.statuses(route="nvrtc")) == ("3.8", {"passed"})


@pytest.mark.parametrize(
    ("library", "code", "ids"), [("cuda-compat/libcuda.so.1", 100, []), ("lib/stubs/libcuda.so", 34, ["driver-stub"])]
)
def test_nvidias_own_libcuda_with_no_gpu(tmp_path, still_env, library, code, ids):
    (tmp_path / "libcuda.so.1").symlink_to(real.environment("nvidia") / library)
    result = command.check("--quick", "--python", still_env.python, env={"LD_LIBRARY_PATH": tmp_path})
    assert (result.code, result.facts["driver"]["init_code"], result.ids) == (0, code, ids)


@pytest.mark.parametrize("name", ["old", "mmcv"])
def test_data_and_run_on_an_old_torch_and_python(name):
    torch.save({"x": torch.ones(2, 2), "edge_index": torch.tensor([[0], [2]])}, "graph.pt")
    assert command.report("data", "graph.pt", "--python", real.environment(name)).ids == ["data-edge-out-of-range"]
    Path("train.py").write_text(
        "import torch\ntable = torch.nn.Embedding(2, 2)\nprint(torch.jit.script(table)(torch.tensor([1])).shape)\ntable(input=torch.tensor([2]))"
    )
    done = command.run("run", "--python", real.environment(name), "train.py")
    assert (done.returncode, done.stdout, "input[0] is 2" in done.stderr) == (1, "torch.Size([1, 2])\n", True)


def test_run_with_the_real_extensions():
    python, healthy = real.environment("pyg") / "bin/python", Path(__file__).with_name("scripts") / "healthy.py"
    assert command.run("run", "--python", python, healthy).stdout == command.run(healthy, command=[python]).stdout != ""
    Path("train.py").write_text(
        "import torch, torch_cluster, torch_scatter\nfrom torch_geometric.nn import fps\n"
        "@torch.jit.script\ndef top(x, i): return torch_scatter.scatter_max(x, i)[0]\n"
        "@torch.jit.script\ndef sample(x): return torch_cluster.fps(x, None, 0.5)\n"
        "print(top(torch.ones(2), torch.tensor([0, 0])), fps(torch.rand(8, 3), ratio=0.5).shape)\n"
        "torch_scatter.scatter_max(torch.ones(2), torch.tensor([0, 9]), dim_size=2)"
    )
    done = command.run("run", "--python", python, "train.py")
    assert (done.returncode, done.stdout, "index[1] is 9" in done.stderr) == (
        1,
        "tensor([1.]) torch.Size([4])\n",
        True,
    ), done.stderr


def test_the_doctor_on_its_oldest_python_and_an_examined_one_below_3_8(machine, tmp_path):
    old = real.environment("python37") / "bin/python"
    subprocess.run([real.environment("python310") / "bin/python", "-m", "venv", tmp_path / "doctor"], check=True)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            tmp_path / "doctor",
            "install",
            "-q",
            "typer",
            "rich",
            "packaging",
            "psutil",
            "nvidia-ml-py",
            "tomli",
        ],
        check=True,
    )
    result = command.check(
        "--python", old, command=[tmp_path / "doctor/bin/python", "-m", "envdoctor"], cwd=command.ROOT, env=machine()
    )
    assert (result.facts["python"]["version"][:3], result.statuses(route="host")) == ("3.7", {"passed"})
    assert {"torch-missing", "python-too-old"} <= set(result.ids)
