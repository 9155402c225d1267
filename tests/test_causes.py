"""Which finding accounts for which failure, what --require makes of it, and that the fixes agree."""

from dataclasses import replace

import pytest

from envdoctor.model import needs
from envdoctor.model.options import Options
from envdoctor.model.packages import Binary, LoadFault, Package, Torch
from envdoctor.model.report import Probe
from envdoctor.model.steps import Step

from .support.evidence import CLUSTER, GPU, HEALTHY, PASSED, TORCH, WRONG, also, extension, judged, nvcc

PYG = Package("torch-geometric", "2.6.1", "torch_geometric", "/env")
WRONG_FPS = (*PASSED, Probe("fps", "torch_cluster", "cuda:0", "mismatch", mismatch=WRONG))
OLD_TORCH = {"torch": replace(HEALTHY.torch, version="2.2.2"), "packages": (replace(TORCH, version="2.2.2"), CLUSTER, Package("numpy", "2.1.0"))}  # fmt: skip


def errors(report):
    return [finding.id for finding in report.findings if finding.severity == "error"]


def import_fails(detail):
    return (Step("import torch_cluster", "error", detail=detail),)


def shadowed(kind, library):
    return replace(CLUSTER, binaries=(Binary("a.so", ("sm_90",), faults=(LoadFault(kind, library, "a detail"),)),))


@pytest.mark.parametrize(
    ("detail", "ids"),
    [
        ("ModuleNotFoundError: No module named 'scipy'", ["numpy-mismatch", "extension-import-failed"]),
        ("RuntimeError: something else", ["numpy-mismatch", "extension-import-failed"]),
        ("RuntimeError: Numpy is not available", ["numpy-mismatch"]),
    ],
)
def test_torchs_trouble_with_numpy_explains_only_an_error_about_numpy(detail, ids):
    assert errors(judged(steps=import_fails(detail), **OLD_TORCH)) == ids


@pytest.mark.parametrize(
    ("package", "cause"),
    [
        (replace(CLUSTER, shadows="/env/torch_cluster"), "package-shadowed"),
        (shadowed("shadowed-symbol", "libcublas.so.12"), "library-shadowed"),
        (shadowed("shadowed", "libcudnn.so.9"), "library-shadowed"),
    ],
)
def test_ignoring_a_shadow_leaves_the_import_that_it_broke(package, cause):
    evidence = {"steps": import_fails("OSError: libcudnn.so.9: undefined symbol"), **also(package)}
    assert errors(judged(**evidence)) == [cause]
    assert errors(judged(Options(ignore=(cause,)), **evidence)) == ["extension-import-failed"]


def test_a_shadowed_library_that_loads_explains_no_wrong_answer():
    report = judged(probes=WRONG_FPS, **also(shadowed("shadowed", "libcudnn.so.9")))
    assert [(f.id, f.severity) for f in report.findings] == [("extension-probe-failed", "error"), ("library-shadowed", "warning")]  # fmt: skip


def test_a_compiler_that_nvcc_rejects_does_not_explain_nvrtc():
    too_new = nvcc(replace(HEALTHY.toolkit.compiler, version="14.1.0"))
    report = judged(steps=(Step("build nvrtc", "error", detail="no builtins"),), **too_new)
    assert sorted(finding.id for finding in report.findings) == ["compiler-unsupported", "toolkit-build-failed"]


@pytest.mark.parametrize(
    ("pyg", "evidence", "code"),
    [
        (PYG, {"probes": WRONG_FPS}, 1),
        (replace(PYG, version="2.8.0"), {"probes": WRONG_FPS}, 0),
        (replace(PYG, disabled=("torch_cluster",)), {"steps": import_fails("OSError: broken")}, 0),
        (PYG, {"steps": (Step("import torch_cluster", "crashed"), Step("import torch_geometric", "crashed"))}, 1),
    ],
)
def test_a_back_end_matters_if_the_required_library_uses_it(pyg, evidence, code):
    steps = (*evidence.get("steps", ()), Step("import torch_geometric", "passed"))
    report = judged(Options(require=("torch_geometric",)), **{**evidence, "steps": steps}, **also(pyg, CLUSTER))
    assert report.exit_code == code
    assert {finding.package for finding in report.findings if finding.severity == "error"} <= {"torch-cluster"}


CANNOT_COMPILE = (Probe("fps", "nvrtc", "cuda:0", "skipped", "it cannot compile for sm_61"),)
PASCAL = {"gpus": (replace(GPU, capability="6.1"),)}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (PASCAL, "torch-missing-arch"),
        ({"torch": Torch("2.5.1+cpu")}, "torch-cpu-only"),
        ({"torch": None, "packages": ()}, "torch-missing"),
        ({"driver": replace(HEALTHY.driver, cuda="11.4")}, "driver-too-old"),
    ],
)
def test_a_gpu_that_nothing_compiles_for_is_part_of_the_fault_in_torch(changes, cause):
    (finding,) = judged(probes=CANNOT_COMPILE, **changes).findings
    assert (finding.id, "gpu-untested" in finding.effects) == (cause, True)
    assert not judged(Options(ignore=(cause,)), probes=CANNOT_COMPILE, **changes).ok


def test_a_gpu_that_was_left_alone_is_no_fault_of_torch():
    in_use = (Probe("fps", "nvrtc", "cuda:0", "skipped", "it is in use"),)
    report = judged(probes=in_use, steps=(Step("build nvrtc", "passed"),), **PASCAL)
    assert [finding.id for finding in report.findings] == ["torch-missing-arch", "gpu-untested"]


def test_findings_state_their_needs_as_data():
    (finding,) = judged(**also(extension("lab", "1", targets=("sm_70",)))).findings
    assert finding.needs == (needs.MatchingBuild("lab", gpu_code=True),)


def test_every_fix_is_for_the_torch_that_the_report_calls_for():
    scatter = extension("torch-scatter", "2.1.2", module="torch_scatter", built_for="==2.1.*")
    report = judged(
        gpus=(replace(GPU, capability="12.0"),),
        driver=replace(HEALTHY.driver, cuda="12.8"),
        torch=Torch("2.2.2+cu121", "12.1", archs=("sm_90",)),
        packages=(replace(TORCH, version="2.2.2"), scatter, Package("numpy", "2.1.0")),
    )
    fixes = {finding.id: finding.fix for finding in report.findings}
    assert "'torch==2.11.*' --index-url https://download.pytorch.org/whl/cu128" in fixes["torch-missing-arch"]
    assert "torch-2.11.0+cu128.html" in fixes["extension-torch-mismatch"]
    assert "numpy<2" not in fixes["numpy-mismatch"]


@pytest.mark.parametrize(("python", "wanted"), [("3.11.9", "'torch==2.15.*'"), ("3.10.4", "'torch==2.14.*'"), ("3.9.1", "'torch==2.8.*'"), ("3.8.1", "No published")])  # fmt: skip
def test_the_wheel_that_is_chosen_exists_for_this_python(python, wanted):
    report = judged(Options(targets=("5090",)), python=replace(HEALTHY.python, version=python), driver=replace(HEALTHY.driver, cuda="13.0"))  # fmt: skip
    assert wanted in next(finding.fix for finding in report.findings if finding.id == "torch-missing-arch")


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("spconv", "  /env/bin/python -m pip install spconv-cu124"),
        ("torch_geometric", "  /env/bin/python -m pip install torch-geometric"),
        ("torchvision", "pip install torchvision==0.20.1"),
        ("our_private_ops", "Install our_private_ops into this environment, or name the right one with --python."),
    ],
)
def test_the_fix_for_a_required_package_that_is_absent(name, fix):
    (finding,) = judged(Options(require=(name,))).findings
    assert finding.fix.endswith(fix) and len(finding.fix.splitlines()) == 1
