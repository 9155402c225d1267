"""Who is blamed when one of torch's probes fails."""

from dataclasses import replace

import pytest

from envdoctor.model.machine import GpuMemory
from envdoctor.model.packages import Binary, LoadFault, Package
from envdoctor.model.report import Probe
from envdoctor.model.routes import CORE_OPS

from .support.evidence import (
    CLUSTER,
    DEFAULT_OPS,
    GIB,
    GPU,
    PASSED,
    TORCH,
    WRONG,
    also,
    assert_fires_and_stays_quiet,
    judged,
)


def torch_probes(device="cuda:0", detail="RuntimeError: no", memory=None, **statuses):
    """All of torch's default operations pass on this device, except as `statuses` says."""
    probes = []
    for op, status in (dict.fromkeys(DEFAULT_OPS, "passed") | statuses).items():
        probe = Probe(op, "torch", device, status)
        if status != "passed":
            probe = replace(probe, detail=detail, mismatch=WRONG if status == "mismatch" else None, memory=memory)
        probes.append(probe)
    return tuple(probes)


def ran(*others, **how):
    return {"probes": (*PASSED, *torch_probes(**how), *others)}


ROWS = [
    ("cuda-library-failed", ran(fft="error"), ran()),
    ("torch-compile-wrong", ran(triton="mismatch"), ran(triton="passed")),
    ("torch-compile-failed", ran(compile="error"), ran(compile="passed")),
    ("torch-probe-skipped", ran(matmul_bfloat16="skipped"), ran(**dict.fromkeys(DEFAULT_OPS, "skipped"))),
]


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS, ids=[row[0] for row in ROWS])
def test_fires_and_stays_quiet(kind, fires, quiet):
    assert_fires_and_stays_quiet(kind, fires, quiet)


@pytest.mark.parametrize("status", ["mismatch", "error", "crashed", "timeout"])
@pytest.mark.parametrize(
    ("failing", "blamed"),
    [
        ("matmul_half attention_without_cudnn attention", "cuBLAS"),
        ("matmul backward convolution convolution_backward solve", "cuBLAS"),
        ("convolution convolution_backward", "cuDNN"),
        ("convolution_backward", "cuDNN"),
        ("attention", "cuDNN"),
        ("attention_without_cudnn attention", "torch"),
        ("backward convolution_backward", "torch"),
        ("sparse_matmul", "cuSPARSE"),
        ("fft", "cuFFT"),
        ("solve", "cuSOLVER"),
        ("fps matmul fft", "torch"),
    ],
)
def test_one_fault_is_one_finding_that_names_the_part(failing, blamed, status):
    report = judged(**ran(**dict.fromkeys(failing.split(), status)))
    assert [finding.summary.split()[0] for finding in report.findings] == [blamed]
    assert report.headline == f"The GPU and driver are sound. At fault: {blamed}. 1 GPU tested."


def test_no_library_of_nvidias_is_blamed_for_the_cpu():
    assert [finding.id for finding in judged(**ran(device="cpu", fft="error")).findings] == ["torch-probe-failed"]


def test_the_wheel_is_named_and_not_its_namesake():
    wheels = also(Package("nvidia-cusparse-cu12", "12.3"), Package("nvidia-cusparselt-cu12", "0.6"))
    finding = judged(**ran(sparse_matmul="error"), **wheels).findings[0]
    assert finding.evidence[-1] == "installed: nvidia-cusparse-cu12 12.3"
    assert "--force-reinstall" in finding.fix


def test_a_known_cause_takes_in_the_librarys_failure():
    def ids(op, **facts):
        return [finding.id for finding in judged(**ran(**{op: "error"}), **facts).findings]

    refused = {"unknown": {"torch.cudnn": "RuntimeError: cuDNN version incompatibility"}}
    assert ids("convolution", **refused) == ["cudnn-mismatch"]
    assert sorted(ids("fft", **refused)) == ["cuda-library-failed", "cudnn-mismatch"]
    fault = LoadFault("shadowed", "libcudnn.so.9", "/opt/cuda/lib64 comes first")
    shadowed = replace(TORCH, binaries=(Binary("_C.so", (), faults=(fault,)),))
    assert ids("convolution", packages=(shadowed,)) == ["library-shadowed"]


def test_a_full_gpu_is_not_a_broken_library():
    def ids(free):
        evidence = ran(fft="error", detail="RuntimeError: CUFFT_INTERNAL_ERROR", memory=GpuMemory(free))
        return [finding.id for finding in judged(**evidence).findings]

    assert (ids(GIB // 100), ids(GIB)) == (["memory-exhausted"], ["cuda-library-failed"])


def test_a_card_is_blamed_when_its_twin_gets_the_same_product_right():
    def ids(model):
        gpus = GPU, replace(GPU, device="cuda:1", name=model, index=1)
        evidence = ran(*torch_probes("cuda:1"), matmul_half="mismatch")
        return [(finding.id, finding.devices) for finding in judged(**evidence, gpus=gpus).findings]

    assert ids("H100") == [("gpu-wrong-answer", ("cuda:0",))]
    assert ids("H200") == [("cuda-library-failed", ("cuda:0",))]


def test_a_library_of_nvidias_explains_only_an_extension_whose_error_names_it():
    def ids(said, **statuses):
        evidence = ran(Probe("fps", "torch_cluster", "cuda:0", "error", said), **statuses)
        return [finding.id for finding in judged(**evidence, **also(CLUSTER)).findings]

    assert ids("CUBLAS_STATUS_INTERNAL_ERROR", matmul="error") == ["cuda-library-failed"]
    assert ids("an illegal access", matmul="error") == ["cuda-library-failed", "extension-probe-failed"]
    assert ids("an illegal access", backward="error") == ["torch-probe-failed", "extension-probe-failed"]


def test_torch_is_called_sound_only_for_what_ran():
    def headline(*probes):
        wrong = Probe("fps", "torch_cluster", "cuda:0", "mismatch", mismatch=WRONG)
        return judged(probes=(*PASSED, *probes, wrong), **also(CLUSTER)).headline.partition(" At fault")[0]

    assert headline(*torch_probes()) == "The GPU, driver and torch are sound."
    assert headline(*torch_probes(matmul_bfloat16="skipped")).endswith("as far as it was tried (not matmul bfloat16).")
    assert "(not matmul, matmul half and " in headline(*torch_probes()[: len(CORE_OPS)])
    assert headline() == "The GPU and driver are sound."


def test_a_skip_leaves_the_verdict_alone_and_a_compiler_that_raises_only_warns():
    assert judged(**ran(matmul_bfloat16="skipped", triton="skipped")).verdict == "pass"
    report = judged(**ran(triton="error", compile="error"))
    assert (report.verdict, [finding.summary.split()[0] for finding in report.findings]) == ("warn", ["Triton"])


def test_the_command_names_each_library_for_a_wrong_answer_an_exception_and_a_crash(full):
    faults = "conv2d:crash fft_rfft:raise linalg_solve:wrong _sparse_mm:wrong"
    result = full(PRETEND_FAULTS=faults, PRETEND_CAPABILITY="7.5")
    summaries = [finding["summary"] for finding in result.json["findings"] if finding["severity"] == "error"]
    assert [summary.partition(" on ")[0] for summary in summaries] == [
        "cuDNN crashes",
        "cuSPARSE gives wrong answers",
        "cuFFT fails",
        "cuSOLVER gives wrong answers",
    ]
    assert "bfloat16 needs compute capability 8.0" in result.finding("torch-probe-skipped")["evidence"]
    assert result.statuses(route="torch", device="cpu") == result.statuses(route="torch_cluster") == {"passed"}
