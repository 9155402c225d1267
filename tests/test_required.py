"""--require: a package must be there, whole and importable, and so must what it depends on."""

import pytest

from .support import command


@pytest.mark.slow
@pytest.mark.parametrize(
    ("record", "code", "ids"),
    [
        ("", 1, ["package-missing"]),
        ("flash_attn/__init__.py,,\nflash_attn_2_cuda.so,,\n", 1, ["package-missing"]),
        ("flash_attn-2.6.3.dist-info/RECORD,,\n", 1, ["package-missing"]),
        ("../../../bin/flash,,\n", 0, []),
    ],
)
def test_a_required_package_with_only_its_metadata_left(user_env, machine, record, code, ids):
    (user_env.add_torch().register("flash-attn", "2.6.3") / "RECORD").write_text(record)
    result = command.check("--quick", "--python", user_env.python, "--require", "flash_attn", env=machine())
    assert (result.code, result.ids) == (code, ids)


def test_every_required_package_is_imported(user_env, machine):
    user_env.add_working_torch()
    user_env.add_extension("torch-cluster", "1.5.0", source="", init="raise ImportError('too old to probe')")
    user_env.add_extension("torchsparse", "2.1.0", source="", init="raise RuntimeError('Found no NVIDIA driver')")
    for distribution, module, text in [
        ("opencv-python", "cv2", "import absent"),
        ("Lab-Tools", "LabTools", ""),
        ("unwanted", "unwanted", "raise ImportError"),
    ]:
        user_env.write(f"{module}/__init__.py", text)
        user_env.register(distribution, "1.0", module=module)
    user_env.write("space/part/__init__.py")
    user_env.register("space-part", "1.0", module="space")
    names = ["torch_cluster", "torchsparse", "opencv-python", "lab-tools", "space-part"]
    result = command.check("--python", user_env.python, *(f"--require={name}" for name in names), env=machine("gpus=0"))
    assert result.errors == [("extension-import-failed", "torch-cluster"), ("extension-import-failed", "opencv-python")]
    assert result.finding("request-unverified")["package"] == "torchsparse"
    assert result.step("import LabTools")["status"] == result.step("import space.part")["status"] == "passed"


def test_a_required_package_that_was_purged_down_to_its_bytecode(user_env, machine):
    source = user_env.add_torch().write("lab/__init__.py")
    user_env.write("lab/__pycache__/__init__.cpython-311.pyc")
    user_env.register("lab", "1.0")
    source.unlink()
    result = command.check("--quick", "--python", user_env.python, "--require", "lab", env=machine())
    assert result.errors == [("package-missing", "lab")]


def test_what_a_required_package_depends_on_is_required_too(user_env, machine):
    user_env.add_torch().add_extension("lab-ops", targets=("sm_70",)).add_extension("extra-ops", targets=("sm_70",))
    for name, needs in (
        ("app", "Requires-Dist: middle>=1\nRequires-Dist: extra-ops; extra == 'x'"),
        ("middle", "Requires-Dist: Lab_Ops"),
    ):
        user_env.write(f"{name}/__init__.py")
        user_env.register(name, "1", metadata=needs)
    result = command.check("--quick", "--python", user_env.python, "--require", "app", env=machine())
    assert result.errors == [("extension-missing-arch", "lab-ops")]
