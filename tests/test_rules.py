"""Every rule on literal evidence: a case where it fires alone, and a look-alike where nothing does."""

from dataclasses import replace

import pytest

from envdoctor import wording
from envdoctor.checking import plan
from envdoctor.judge import InputEvidence, judge
from envdoctor.judge.evidence import Casualty, InvalidInput, Script
from envdoctor.model.install import InstallState, StrayCommand
from envdoctor.model.job import Job
from envdoctor.model.machine import Driver, Gpu, Xid
from envdoctor.model.options import Options
from envdoctor.model.packages import Binary, FailedLoad, LoadFault, Package, Plugin, Torch
from envdoctor.model.report import Probe, Rank
from envdoctor.model.steps import Step
from envdoctor.model.toolkit import Compiler, Toolkit

from .support.evidence import (
    CLUSTER,
    GCC,
    GIB,
    GPU,
    HEALTHY,
    NO_DRIVER,
    NVCC,
    PASSED,
    WRONG,
    also,
    assert_fires_and_stays_quiet,
    extension,
    judged,
    nvcc,
    system,
    variables,
)

VOLTA = {"gpus": (replace(GPU, capability="7.0"),)}
SPARSE = extension("torch-sparse", "0.6.18", module="torch_sparse")
PYG = Package("torch-geometric", "2.6.1", "torch_geometric", disabled=("torch_scatter", "pyg_lib"))

LOST = Gpu(lost=True, index=1)


def gpu(**changes):
    return {"gpus": (replace(GPU, **changes),)}


def driver(**changes):
    return {"driver": replace(HEALTHY.driver, **changes)}


def cuda_error(code):
    return driver(init_code=code) | {"gpus": (replace(GPU, device=None, assigned=False),), "probes": PASSED[1:]}


def probe(route, status, op="fps", device="cuda:0", **more):
    more = {"mismatch": WRONG, **more} if status == "mismatch" else more
    return {"probes": (*PASSED, Probe(op, route, device, status, **more))}


def step(name, status, detail="it broke"):
    return {"steps": (Step(name, status, detail=detail),)}


def fault(kind, subject="x"):
    return also(extension("lab", "1", LoadFault(kind, subject, "a detail")))


def options(**values):
    return {"options": Options(**values)}


OPS = extension("my-ops", "1.0", import_name="my_ops")
IMPORTED = step("import my_ops", "passed")
HIDES_RANDOM = {"install": InstallState(hiding_standard_modules=("/work/random.py",))}
# Each row: the id, what makes it fire, and a look-alike that must stay quiet.
ROWS = [
    (
        "extension-not-loaded",
        also(replace(OPS, failed_loads=(FailedLoad("_C.so", "ImportError: no"),))) | IMPORTED,
        also(OPS) | IMPORTED,
    ),
    (
        "import-skipped",
        also(OPS) | {"steps": (Step("import torch", "passed"), Step("import my_ops", "skipped", detail="it compiles"))},
        also(OPS) | IMPORTED,
    ),
    ("gpu-health-unknown", driver(nvml_code=999), driver(nvml_code=0)),
    ("plugin-unusable", also(replace(OPS, plugin=Plugin("my-ops", error="no manifest"))), also(OPS)),
    ("driver-missing", NO_DRIVER | system(kernel_module=None), NO_DRIVER | system(nvidia_cards=0)),
    ("driver-missing", NO_DRIVER, NO_DRIVER | {"job": Job("slurm", "1", "n", scheduled=True, gpus=0)}),
    ("container-without-gpu", NO_DRIVER | system(container=True), NO_DRIVER | system(container=True) | variables(NVIDIA_VISIBLE_DEVICES="void")),
    ("container-without-gpu", NO_DRIVER | system(container=True), NO_DRIVER | system(container=True) | variables(CUDA_VISIBLE_DEVICES="") | {"options": Options(targets=("h100",))}),
    ("too-few-gpus", NO_DRIVER | system(nvidia_cards=0) | {"job": Job("slurm", "1", "n", scheduled=True, gpus=8)}, {"job": Job("slurm", "1", "n", scheduled=True, gpus=8, bound=True)}),
    ("driver-too-old", {"driver": Driver("470.82", "11.4", "/lib", 0)}, {"driver": Driver("525.60.13", "12.0", "/lib", 0)}),
    ("driver-too-old", {"driver": Driver("470.82", "11.4", "/lib", 0)}, {"driver": Driver("470.82", "12.4", "/compat/libcuda.so", 0)}),
    ("driver-wrong-for-gpu", {"options": Options(targets=("v100",), target_driver="590.44")}, {"options": Options(targets=("v100",), target_driver="580.65")}),
    ("driver-forced-jit", variables(CUDA_FORCE_PTX_JIT="1"), variables(CUDA_FORCE_PTX_JIT="0")),
    ("gpu-xid", system(xids=(Xid("0000:3b:00", 79, 5),)), system(xids=(Xid("0000:3b:00", 31, 5), Xid("0000:5e:00", 79, 5))) | variables(CUDA_VISIBLE_DEVICES="0")),
    ("gpu-xid", system(xids=(Xid("0000:5e:00", 79, 5),)), system(xids=(Xid("0000:5e:00", 79, 5),), container=True)),
    ("gpu-xid", gpu(bus=None) | system(xids=(Xid("0000:3b:00", 79, 5),), container=True), gpu(bus=None)),
    ("gpu-too-old", VOLTA | also(extension("flash-attn", "2.6.3", targets=("sm_80",))), VOLTA | also(extension("flash-attn", "1.0.9"))),
    ("gpu-untested", {"probes": (Probe("fps", "nvrtc", "cuda:0", "skipped", "NVRTC was not found"),)}, {}),
    ("memory-unknown", {"gpus": (replace(GPU, memory_free=None),), "options": Options(min_free_memory="1G")}, {"gpus": (replace(GPU, memory_free=None),)}),
    ("memory-shared", {"gpus": (replace(GPU, processes=2),)}, {}),
    ("memory-host-limit", system(memory_limit=GIB), system(memory_limit=None)),
    ("shm-too-small", system(shm_free=64 << 20), system(shm_free=None)),
    ("toolkit-missing", {"toolkit": Toolkit(compiler=GCC)}, {"toolkit": Toolkit(compiler=GCC), "torch": Torch("2.5.1", hip="6.2")}),
    ("cuda-home-invalid", nvcc(nvcc=None, version=None), {}),
    ("cuda-home-invalid", nvcc(headers=False), {}),
    ("nvcc-torch-mismatch", nvcc(version="11.8"), {}),
    ("cuda-home-conflict", nvcc(others=(replace(NVCC, origin="PATH", version="11.8"),)), nvcc(others=(replace(NVCC, origin="folder", version="11.8"),))),
    ("compiler-unsupported", nvcc(replace(GCC, version="14.1.0")), nvcc(replace(GCC, version="13.9.0"))),
    ("compiler-unsupported", nvcc(Compiler("c++", "clang", "17.0")), nvcc(Compiler("c++", "clang", "16.0"))),
    ("compiler-unsupported", nvcc(replace(GCC, version="10.2.1")) | {"torch": replace(HEALTHY.torch, version="2.13.0")}, nvcc(replace(GCC, version="10.2.1"))),
    ("nvcc-unsupported-gpu", nvcc(targets=(70, 80)), nvcc(targets=())),
    ("arch-list-wrong", variables(TORCH_CUDA_ARCH_LIST="7.0;8.0"), variables(TORCH_CUDA_ARCH_LIST="7.0 8.0+PTX")),
    ("arch-list-wrong", variables(TORCH_CUDA_ARCH_LIST="8.0,9.0"), variables(TORCH_CUDA_ARCH_LIST="Ampere")),
    ("arch-list-wrong", also(extension("envdoctor-extension", None, targets=("sm_75",))), also(extension("envdoctor-extension", None))),
    ("python-headers-missing", {"python": replace(HEALTHY.python, headers=False)}, {}),
    ("python-too-old", {"python": replace(HEALTHY.python, version="3.7.9")}, {"python": replace(HEALTHY.python, version="3.8.0")}),
    ("toolkit-build-failed", {"steps": (Step("build nvcc", "error", detail="a.cu: error: no"),)}, {"steps": (Step("build nvcc", "skipped"),)}),
    ("toolkit-wrong-code", {"probes": (*PASSED, Probe("fps", "nvcc", "cuda:0", "mismatch", mismatch=WRONG))}, {}),
    ("envdoctor-damaged", {"probes": tuple(replace(probe, status="mismatch", mismatch=WRONG) for probe in PASSED)}, {}),
    ("step-failed", {"steps": (Step("read the system", "crashed"),)}, {"steps": (Step("read the system", "passed"),)}),
    ("cudnn-mismatch", {"unknown": {"torch.cudnn": "RuntimeError: cuDNN version incompatibility"}}, {"unknown": {"torch.cudnn": "torch was not imported"}}),
    ("numpy-mismatch", also(Package("numpy", "2.0.0"), Package("spconv-cu120", "2.3.6", "spconv")), also(Package("numpy", "2.0.0"), Package("spconv-cu120", "2.3.8", "spconv"))),
    ("driver-stub", also(extension("lab", "1", LoadFault("stub", "libcuda.so.1", "stubs"))), also(extension("lab", "1"))),
    ("pyg-backend-disabled", also(PYG, extension("torch-scatter", "2.1.2", module="torch_scatter")), also(PYG)),
    ("torch-missing-arch", {"gpus": (replace(GPU, capability="6.1"),)} | nvcc(targets=()), {"gpus": (replace(GPU, capability="8.7"),)} | nvcc(targets=())),
    ("torch-cpu-only", {"torch": Torch("2.5.1+cpu")}, {"torch": Torch("2.5.1+cpu")} | NO_DRIVER | system(nvidia_cards=0)),
    ("extension-import-failed", also(SPARSE) | {"steps": (Step("import torch_sparse", "error", detail="ModuleNotFoundError: No module named 'torch_scatter'"),)}, also(SPARSE)),
    ("distributed-unreachable", {"steps": (Step("meet the other ranks", "timeout"),)}, {"steps": (Step("meet the other ranks", "passed"),)}),
    ("distributed-rank-missing", {"ranks": (Rank(1, "missing"),)}, {"ranks": (Rank(1, "ok"),)}),
    ("distributed-wrong-answer", {"ranks": (Rank(1, "wrong"),)}, {"ranks": (Rank(1, "waiting"),)}),
    ("distributed-rank-failed", {"ranks": (Rank(1, "ok", verdict="fail"),)}, {"ranks": (Rank(1, "ok", verdict="warn"),)}),
    ("distributed-rank-incomplete", {"ranks": (Rank(1, "ok", verdict="incomplete"),)}, {"ranks": (Rank(1, "ok", verdict="pass"),)}),
    ("distributed-timeout", {"ranks": (Rank(0, "error", timed_out=True),)} | step("all-reduce with NCCL", "timeout"), {"ranks": (Rank(0, "ok"),)}),
    ("driver-unresponsive", step("read NVML", "timeout"), step("read NVML", "passed")),
    ("driver-mismatch", cuda_error(803), driver(nvml_code=0)),
    ("driver-not-ready", cuda_error(802), {}),
    ("driver-compat-unsupported", cuda_error(804), driver(libcuda="/compat/libcuda.so.1")),
    ("driver-init-failed", cuda_error(999), cuda_error(100) | {"gpus": ()} | system(nvidia_cards=0)),
    ("driver-wrong-for-gpu", options(targets=("k80",), target_driver="535") | {"torch": Torch("1.13.1", "11.7", archs=("sm_37", "sm_90"))} | nvcc(version="11.7", targets=()), options(targets=("k80",), target_driver="470") | {"torch": Torch("1.13.1", "11.7", archs=("sm_37", "sm_90"))} | nvcc(version="11.7", targets=())),
    ("driver-ptx-too-new", also(Package("lab", "1", binaries=(Binary("a.so", ("compute_80",), "8.7"),))), also(Package("lab", "1", binaries=(Binary("a.so", ("sm_90", "compute_80"), "8.7"),)))),
    ("driver-rejects-kernels", {"probes": (Probe("fps", "nvrtc", "cuda:0", "error", "no image", code=209),)}, {}),
    ("gpu-lost", {"gpus": (GPU, LOST)}, {"gpus": (GPU, Gpu(index=1))}),
    ("gpu-remap-failed", gpu(remap_failed=True), gpu(remap_failed=False)),
    ("gpu-remap-pending", gpu(remap_pending=True), gpu(remap_pending=False)),
    ("gpu-ecc-errors", gpu(ecc_errors=1), {"gpus": (GPU, Gpu(ecc_errors=9))}),
    ("gpu-reset-required", gpu(recovery="reboot"), {"gpus": (GPU, Gpu(recovery="reboot"))}),
    ("gpu-slowdown", gpu(slowdown=("heat",)), {}),
    ("gpu-unavailable", gpu(compute_mode="exclusive") | {"probes": (Probe("fps", "nvrtc", "cuda:0", "error", "refused", code=46),)}, gpu(compute_mode="exclusive", memory_free=70 * GIB)),
    ("gpu-wrong-answer", probe("nvrtc", "mismatch"), probe("nvrtc", "passed")),
    ("gpu-hang", probe("nvrtc", "timeout"), probe("nvrtc", "skipped")),
    ("gpu-kernel-failed", probe("nvrtc", "error", code=700), {}),
    ("gpu-memory-corrupt", probe("driver", "mismatch", "memory_test"), probe("driver", "passed", "memory_test")),
    ("gpu-copy-corrupt", probe("driver", "mismatch", "peer_copy", peer="cuda:1"), probe("driver", "passed", "peer_copy", peer="cuda:1")),
    ("deep-not-squeezed", probe("driver", "skipped", "squeeze"), probe("driver", "passed", "memory_test")),
    ("gpus-hidden", cuda_error(100) | variables(CUDA_VISIBLE_DEVICES=""), variables(CUDA_VISIBLE_DEVICES="0")),
    ("visible-devices-invalid", variables(CUDA_VISIBLE_DEVICES="0,3"), variables(CUDA_VISIBLE_DEVICES="0,-1,3")),
    ("memory-below-minimum", options(min_free_memory="80G"), options(min_free_memory="79G")),
    ("memory-crowded", gpu(memory_free=GIB, processes=1), gpu(memory_total=GIB, memory_free=GIB)),
    ("memory-exhausted", probe("torch", "error", detail="CUDA out of memory"), probe("torch", "passed")),
    ("memory-pressure-garbage", also(CLUSTER) | probe("torch_cluster", "mismatch", phase="squeezed"), also(CLUSTER) | probe("torch_cluster", "passed", phase="squeezed")),
    ("python-unusable", step("start Python", "crashed"), step("start Python", "passed")),
    ("python-not-on-path", {"python": replace(HEALTHY.python, other_on_path="/b/python")}, {"python": replace(HEALTHY.python, other_on_path="/b/python")} | options(python_given=True)),
    ("environment-moved", {"install": InstallState(stray_commands=(StrayCommand("pip", "/b/bin/python", True),))}, {}),
    ("torch-missing", {"torch": None, "packages": ()}, {}),
    ("torch-import-failed", step("import torch", "error"), step("import torch", "passed")),
    ("torch-probe-failed", probe("torch", "mismatch"), probe("torch", "skipped")),
    ("cudnn-mismatch", {"unknown": {"torch.cudnn": "RuntimeError: cuDNN version 91900 is not compatible with devices with SM < 7.5."}}, {"unknown": {"torch.cudnn": "RuntimeError: CUDA error: busy"}}),
    ("package-shadowed", also(replace(CLUSTER, shadows="/env/torch_cluster")), also(CLUSTER)),
    ("package-not-built", also(replace(CLUSTER, binaries=())), also(Package("torch-geometric", "2.6.1", "torch_geometric"))),
    ("package-rivals", also(extension("mmcv", "2.1.0", module="mmcv", duplicates=("mmcv-full 1.7.2 in /env",))), also(extension("mmcv", "2.1.0", module="mmcv"))),
    ("standard-module-hidden", HIDES_RANDOM | step("import torch", "error", "ImportError: cannot import name 'Random' from 'random' (/work/random.py)"), HIDES_RANDOM | step("import torch", "passed")),
    ("package-duplicate", also(replace(CLUSTER, duplicates=("torch-cluster 1.6.0 in /env",))), also(CLUSTER)),
    ("package-missing", options(require=("lab",)), options(require=("Lab",)) | also(extension("lab", "1"))),
    ("package-missing", options(require=("lab",)) | also(Package("lab", "1", files_missing=True)), options(require=("lab",)) | also(Package("lab", "1"))),
    ("request-unverified", options(require=("lab",)) | also(Package("lab", "1", import_name="lab")), options(require=("lab",), depth="quick") | also(Package("lab", "1", import_name="lab"))),
    ("binary-truncated", fault("truncated"), also(extension("lab", "1"))),
    ("binary-unreadable", also(Package("lab", "1", binaries=(Binary("a.so", unknown="odd"),))), also(extension("lab", "1"))),
    ("library-shadowed", fault("shadowed-symbol", "libcublas.so.12"), also(extension("lab", "1"))),
    ("library-missing", fault("library", "libsparsehash.so"), also(replace(CLUSTER, loaded_files=("a.so",), binaries=(Binary("a.so", ("sm_90",), faults=(LoadFault("library", "libx.so"),)),))) | step("import torch_cluster", "passed")),
    ("glibc-too-old", fault("version", "GLIBC_2.99"), also(extension("lab", "1"))),
    ("libstdcxx-too-old", fault("version", "GLIBCXX_3.4.99"), also(extension("lab", "1"))),
    ("extension-abi-mismatch", fault("abi"), also(extension("lab", "1"))),
    ("extension-torch-mismatch", also(extension("lab", "1", built_for="==2.1.*")), also(extension("lab", "1", built_for="==2.5.0"))),
    ("extension-cuda-mismatch", also(Package("lab", "1", binaries=(Binary("a.so", cuda=11),))), also(Package("lab", "1", binaries=(Binary("a.so", cuda=12),)))),
    ("extension-missing-arch", also(extension("lab", "1", targets=("sm_80",))), also(extension("lab", "1", targets=("sm_90a",)))),
    ("extension-cpu-only", also(extension("torch-cluster", "1.6.3", module="torch_cluster", targets=())), also(extension("tokenizer", "1", targets=()))),
    ("extension-probe-failed", also(CLUSTER) | probe("torch_cluster", "crashed"), also(CLUSTER) | probe("torch_cluster", "passed")),
    ("extension-side-stream", also(CLUSTER) | probe("torch_cluster", "mismatch", phase="side-stream"), also(CLUSTER) | probe("torch_cluster", "passed", phase="side-stream")),
    ("pyg-ignores-torch-cluster", also(replace(PYG, version="2.8.0"), CLUSTER), also(PYG, CLUSTER)),
    ("nothing-probed", NO_DRIVER | system(nvidia_cards=0) | options(depth="quick") | {"probes": (Probe("fps", "host", "cpu", "skipped"),)}, NO_DRIVER | system(nvidia_cards=0)),
    ("check-interrupted", {"interrupted": True}, {}),
    ("step-timed-out", step("build host", "timeout"), step("build host", "skipped")),
    ("probe-unexplained", probe("unheard_of", "error"), probe("unheard_of", "passed")),
    ("rule-failed", options(min_free_memory="plenty"), options(min_free_memory="1G")),
]  # fmt: skip

FINISHED = {"script": Script("finished", checked=3)}
INPUT_ROWS = [
    ("script-failed", {"script": Script("raised", "KeyError: 1", checked=3)}, FINISHED),
    ("script-failed", {"script": Script("exited", "sys.exit(7)", checked=3)}, FINISHED),
    ("script-failed", {"script": Script("crashed", "Signal 11 (SIGSEGV) received", checked=3)}, FINISHED),
    ("script-child-failed", {"script": Script("finished", others=(Casualty("rank 1", False, "KeyError"),))}, FINISHED),
    (
        "extension-launch-failed",
        {"script": Script("stopped"), "invalid": (InvalidInput("extension-launch-failed", "error", "x"),)},
        FINISHED,
    ),
    ("script-unfinished", {"script": Script("unknown")}, FINISHED),
    ("script-not-checked", {"script": Script("finished")}, FINISHED),
    ("data-not-recognised", {"unchecked": ("a.pt",)}, {}),
    ("data-not-recognised", {"steps": (Step("read a file", "crashed", detail="a.pt: killed"),)}, {}),
]


@pytest.mark.parametrize(("kind", "fires", "quiet"), INPUT_ROWS, ids=[row[0] for row in INPUT_ROWS])
def test_an_input_rule_fires_and_stays_quiet(kind, fires, quiet):
    report = judge(InputEvidence(**fires))
    assert ([finding.id for finding in report.findings], report.ok) == ([kind], False)
    assert judge(InputEvidence(**quiet)).verdict == "pass"


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS, ids=[row[0] for row in ROWS])
def test_fires_and_stays_quiet(kind, fires, quiet):
    assert_fires_and_stays_quiet(kind, fires, quiet)


def test_a_gpu_that_only_ptx_covers_gets_the_long_deadline():
    def slow(*targets):
        facts = replace(HEALTHY, **also(extension("pytorch3d", "0.7", module="pytorch3d", targets=targets)))
        return [(task.route_name, task.device) for task in plan.library_tasks(facts, facts.packages[1]) if task.slow]

    assert (slow("sm_80", "compute_80"), slow("sm_90")) == ([("pytorch3d", "cuda:0")], [])


def test_a_minor_difference_of_nvcc_is_only_a_note():
    assert judged(**nvcc(version="12.1")).verdict == "pass"


def test_a_failed_build_joins_its_cause():
    steps = (Step("build nvcc", "error", detail="host_config.h:143: error: unsupported GNU version!"),)
    (finding,) = judged(steps=steps, **nvcc(replace(GCC, version="14.1.0"))).findings
    assert (finding.id, finding.severity) == ("compiler-unsupported", "warning")
    assert "unsupported GNU version" in finding.evidence[-1] and "export CC=gcc-13 CXX=g++-13" in finding.fix


def test_a_source_build_is_given_the_toolkit_that_fits():
    toolkit = nvcc(version="11.8", others=(replace(NVCC, home="/opt/cuda 12"),))
    package = extension("lab", "1.0", targets=("sm_70",), source="/src/lab")
    last = judged(**toolkit, **also(package)).findings[0].fix.splitlines()[-1]
    assert last.startswith("  TORCH_CUDA_ARCH_LIST=9.0+PTX FORCE_CUDA=1 ") and " CUDA_HOME='/opt/cuda 12' " in last
    assert last.endswith("pip install --force-reinstall --no-deps --no-build-isolation --no-cache-dir /src/lab")


def test_a_package_from_no_index_is_never_fetched_from_one():
    private = replace(extension("lab", "1.0", targets=("sm_70",)), installer=None)
    assert judged(**also(private)).findings[0].fix.endswith("--no-cache-dir .")


def test_wsl_is_never_told_to_install_a_linux_driver():
    assert "in Windows" in judged(**NO_DRIVER | system(wsl=True)).findings[0].fix


def test_a_real_launch_overrules_the_tables():
    probes = (*PASSED, Probe("fps", "torch", "cuda:0", "passed"))
    assert (
        judged(
            probes=probes, driver=Driver("470", "11.4", "/lib", 0), torch=replace(HEALTHY.torch, archs=("sm_70",))
        ).findings
        == ()
    )


def test_a_request_for_gigabytes_is_garbage_and_not_a_full_gpu():
    def ids(amount):
        probe = Probe(
            "fps", "pytorch3d", "cuda:0", "error", f"OutOfMemoryError: CUDA out of memory. Tried to allocate {amount}"
        )
        return [
            f.id
            for f in judged(probes=(*PASSED, probe), **also(extension("pytorch3d", "0.7", module="pytorch3d"))).findings
        ]

    assert wording.is_out_of_memory(
        'RuntimeError: NVML_SUCCESS == r INTERNAL ASSERT FAILED at "CUDACachingAllocator.cpp":844'
    )
    assert (ids("2.00 MiB"), ids("35.79 GiB")) == (["memory-exhausted"], ["extension-probe-failed"])


def test_a_back_end_disabled_by_its_broken_dependency_is_not_blamed():
    pyg = replace(PYG, disabled=("torch_scatter", "torch_sparse"))
    packages = also(pyg, extension("torch-scatter", "2.1.2", module="torch_scatter"), SPARSE)
    steps = [Step(f"import {name}", "error", detail="OSError: broken") for name in pyg.disabled]

    def blamed(steps):
        return [(f.id, f.package) for f in judged(steps=tuple(steps), **packages).findings]

    assert blamed(steps) == [("extension-import-failed", "torch-scatter")]
    assert ("pyg-backend-disabled", "torch-sparse") in blamed([])
