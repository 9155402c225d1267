"""--probe, and probes that a package ships. The examples are those of docs/own-probes.md."""

from pathlib import Path

import pytest

import envdoctor

from .support import command

LAB_KERNELS = """
import torch
def row_norms(points):
    norms = points.norm(dim=1)
    return norms.roll(1) if torch.pretended_gpu == 1 else norms
"""
HEAD = "import torch\nfrom envdoctor.probes.api import compared\nrandom = lambda: torch.randn(4, 3)\n"


def example(name):
    return command.documented("own-probes.md", f"\n# {name}\n")


def ship(user_env, name, manifest, probe):
    user_env.write(f"{name}/doctor/manifest.toml", manifest)
    user_env.write(f"{name}/doctor/probe.py", probe)
    user_env.add_extension(name, "1.0", source="", init=LAB_KERNELS.replace("== 1", "== 9"))
    entry = example("pyproject.toml").splitlines()[-1].replace('"', "").replace("lab_kernels", name)
    user_env.write(f"{name}-1.0.dist-info/entry_points.txt", f"[envdoctor.libraries]\n{entry}\n")


def test_the_example_file_runs_on_every_device_and_finds_the_wrong_one(full):
    Path("my_ops.py").write_text(example("my_ops.py"), encoding="utf-8-sig", newline="\r\n")
    Path("lab_kernels.py").write_text(LAB_KERNELS)
    result = full("gpus=2", "--probe", "my_ops.py", "--require", "torch")
    statuses = {probe["device"]: probe["status"] for probe in result.probes(route="my_ops.py", op="row_norms")}
    assert statuses == {"cpu": "passed", "cuda:0": "passed", "cuda:1": "mismatch"}
    assert result.errors == [("extension-probe-failed", "my_ops.py")]
    assert result.finding("extension-probe-failed")["summary"] == "my_ops.py gives wrong answers on cuda:1."
    assert sorted(path.name for path in Path().iterdir()) == ["lab_kernels.py", "my_ops.py"]


@pytest.mark.slow
def test_deep_repeats_and_squeezes_a_file(full):
    Path("my_ops.py").write_text(example("my_ops.py"))
    Path("lab_kernels.py").write_text(LAB_KERNELS)
    result = full("total=2048", "--probe", "my_ops.py", "--deep", "--duration", 4)
    passed = result.probes(route="my_ops.py", device="cuda:0", status="passed")
    assert {"once", "repeated", "side-stream", "squeezed"} == {probe["phase"] for probe in passed}


def test_what_can_go_wrong_in_a_file_or_in_a_package_s_probes(user_env):
    files = {
        "close": "compared(lambda x: (x + 1e-6, {'n': 3}), lambda x: (x, {'n': 3}), random)",
        "grad": "compared(lambda x: (x.square().sum().backward(), x.grad.to_sparse()), lambda x: (None, 2 * x), lambda: random().requires_grad_())",
        "nan": "compared(lambda x: x * torch.nan, lambda x: x, random)",
        "shape": "compared(lambda x: x.view(3, 4), lambda x: x, random)",
        "index": "compared(lambda x: (x, 10**6 + 1), lambda x: (x, 10**6), random)",
        "reference": "compared(lambda x: x, lambda x: 1 / 0, random)",
        "cuda": "compared(lambda x: torch._assert(False, 'x must be a CUDA tensor'), lambda x: x, random)",
        "declared": "compared(lambda x: 1 / 0, lambda x: x, random, gpu_only=True)",
        "not_a_probe": "print",
        "syntax": "(",
    }
    for name, probe in files.items():
        Path(f"{name}.py").write_text(f"{HEAD}PROBES = {{'an \"op\"': {probe}}}\n")
    manifest, probe = example("lab_kernels/doctor/manifest.toml"), example("lab_kernels/doctor/probe.py")
    ship(user_env.add_working_torch(), "lab_kernels", manifest, probe)
    ship(user_env, "wrong", manifest, probe.replace("[5, 3]", "[5, 4]"))
    ship(user_env, "typo", manifest.replace("ops", "opps"), probe)
    ship(user_env, "raises", manifest, "import absent")
    ship(user_env, "lacks", manifest.replace("row_norms", "other"), probe)

    arguments = [word for name in files for word in ("--probe", f"{name}.py")]
    result = command.check("--python", user_env.python, *arguments, env={"CUDA_VISIBLE_DEVICES": ""})
    found = {
        each["package"]: each for each in result.json["findings"] if each["package"] and each["severity"] != "info"
    }
    assert {name: each["id"] for name, each in found.items()} == {
        **dict.fromkeys(["nan.py", "shape.py", "index.py", "reference.py", "wrong"], "extension-probe-failed"),
        **dict.fromkeys(["cuda.py", "declared.py"], "request-unverified"),
        **dict.fromkeys(["not_a_probe.py", "syntax.py"], "extension-import-failed"),
        **dict.fromkeys(["typo", "raises", "lacks"], "plugin-unusable"),
    }
    assert (
        result.statuses(route="lab_kernels")
        == result.statuses(route="close.py")
        == result.statuses(route="grad.py")
        == {"passed"}
    )
    assert "its reference raised ZeroDivisionError" in found["reference.py"]["evidence"][0]
    assert "opps" in found["typo"]["evidence"][0]
    assert result.step("import typo")["status"] == result.step("import raises")["status"] == "passed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probes": "absent.py"}, "not a Python file"),
        ({"probes": Path("a.py"), "quick": True}, "--quick"),
        ({"probes": ["a.py", "./a.py"]}, "two files"),
    ],
)
def test_wrong_usage(options, message):
    Path("a.py").touch()
    with pytest.raises(ValueError, match=message):
        envdoctor.check(**options)
