"""--require: a package must be there, whole and importable, and so must what it depends on."""

import pytest

from .support import command


@pytest.mark.parametrize(
    ("record", "code", "ids"),
    [
        ("", 1, ["package-missing"]),
        ("flash_attn/__init__.py,,\nflash_attn_2_cuda.so,,\n", 1, ["package-missing"]),
        ("flash_attn-2.6.3.dist-info/RECORD,,\n", 1, ["package-missing"]),
        ("../../../bin/flash,,\n", 0, []),
    ],
)
def test_a_required_package_with_only_its_metadata_left(patient, machine, record, code, ids):
    (patient.add_torch().register("flash-attn", "2.6.3") / "RECORD").write_text(record)
    result = command.check("--quick", "--python", patient.python, "--require", "flash_attn", env=machine())
    assert (result.code, result.ids) == (code, ids)


def test_every_required_package_is_imported(patient, machine):
    patient.add_working_torch()
    patient.add_extension("torch-cluster", "1.5.0", source="", init="raise ImportError('too old to probe')")
    patient.add_extension("torchsparse", "2.1.0", source="", init="raise RuntimeError('Found no NVIDIA driver')")
    for distribution, module, text in [
        ("opencv-python", "cv2", "import absent"),
        ("Lab-Tools", "LabTools", ""),
        ("unwanted", "unwanted", "raise ImportError"),
    ]:
        patient.write(f"{module}/__init__.py", text)
        patient.register(distribution, "1.0", module=module)
    patient.write("space/part/__init__.py")
    patient.register("space-part", "1.0", module="space")
    names = ["torch_cluster", "torchsparse", "opencv-python", "lab-tools", "space-part"]
    result = command.check("--python", patient.python, *(f"--require={name}" for name in names), env=machine("gpus=0"))
    assert result.errors == [("extension-import-failed", "torch-cluster"), ("extension-import-failed", "opencv-python")]
    assert result.finding("request-unverified")["package"] == "torchsparse"
    assert result.step("import LabTools")["status"] == result.step("import space.part")["status"] == "passed"


def test_a_required_package_that_was_purged_down_to_its_bytecode(patient, machine):
    source = patient.add_torch().write("lab/__init__.py")
    patient.write("lab/__pycache__/__init__.cpython-311.pyc")
    patient.register("lab", "1.0")
    source.unlink()
    result = command.check("--quick", "--python", patient.python, "--require", "lab", env=machine())
    assert result.errors == [("package-missing", "lab")]


def test_what_a_required_package_depends_on_is_required_too(patient, machine):
    patient.add_torch().add_extension("lab-ops", targets=("sm_70",)).add_extension("extra-ops", targets=("sm_70",))
    for name, needs in (
        ("app", "Requires-Dist: middle>=1\nRequires-Dist: extra-ops; extra == 'x'"),
        ("middle", "Requires-Dist: Lab_Ops"),
    ):
        patient.write(f"{name}/__init__.py")
        patient.register(name, "1", metadata=needs)
    result = command.check("--quick", "--python", patient.python, "--require", "app", env=machine())
    assert result.errors == [("extension-missing-arch", "lab-ops")]
