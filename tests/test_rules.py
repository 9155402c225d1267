"""Rules whose causes cannot be staged on the stand-in driver, from literal facts."""

from dataclasses import replace

import pytest

from envdoctor import wording
from envdoctor.checking import plan
from envdoctor.judge import Evidence, judge
from envdoctor.model.facts import (
    Binary,
    Compiler,
    CudaToolkit,
    Driver,
    Facts,
    Gpu,
    Job,
    LoadFault,
    Package,
    Python,
    System,
    Toolkit,
    Torch,
    Xid,
)
from envdoctor.model.options import Options
from envdoctor.model.report import Mismatch, Probe, Rank
from envdoctor.model.steps import Step

GIB = 1 << 30
GPU = Gpu("cuda:0", True, "H100", "9.0", "0000:3b:00", 80 * GIB, 79 * GIB, GIB, 0)
NVCC = CudaToolkit("/opt/cuda", "CUDA_HOME", "/opt/cuda/bin/nvcc", "12.4", (70, 80, 90), True, 13, 17)
GCC = Compiler("c++", "gcc", "12.2.0")
TORCH = Package("torch", "2.5.1", "torch", "/env/torch", "pip", binaries=(Binary("_C.so", ()),))
HEALTHY = Facts(
    Python("/env/bin/python", "3.11.9", "/env", headers=True),
    System(
        machine="x86_64",
        libc="glibc 2.36",
        nvidia_cards=1,
        shm_free=8 * GIB,
        memory_limit=64 * GIB,
        kernel_module="550.54",
    ),
    Driver("550.54", "12.4", "/usr/lib/libcuda.so.550.54", 0, 0),
    (GPU,),
    Toolkit(NVCC, (), GCC, GCC),
    Torch("2.5.1+cu124", "12.4", archs=("sm_70", "sm_80", "sm_90")),
    (TORCH,),
)
PASSED = (Probe("fps", "nvrtc", "cuda:0", "passed"), Probe("fps", "host", "cpu", "passed"))
STEPS = (Step("scan packages", "passed"), Step("find toolkits", "passed"))
WRONG = Mismatch("wrong values", "ties", "picked", 1, 7)
NO_DRIVER = {"driver": Driver(), "gpus": (), "probes": PASSED[1:], "steps": (Step("load libcuda", "error"),)}


def system(**changes):
    return {"system": replace(HEALTHY.system, **changes)}


def nvcc(compiler=GCC, others=(), **changes):
    return {"toolkit": Toolkit(replace(NVCC, **changes), others, compiler, compiler)}


def variables(**values):
    return {"environment": values}


def also(*packages):
    return {"packages": (TORCH, *packages)}


def extension(name, version, *faults, module=None, targets=("sm_70", "sm_90"), **more):
    return Package(name, version, module, "/env", "pip", binaries=(Binary("_C.so", targets, faults=faults),), **more)


def judged(options=None, probes=PASSED, steps=(), ranks=(), **changes):
    return judge(Evidence(replace(HEALTHY, **changes), options or Options(), probes, STEPS + steps, ranks))


VOLTA = {"gpus": (replace(GPU, capability="7.0"),)}
SPARSE = extension("torch-sparse", "0.6.18", module="torch_sparse")
PYG = Package("torch-geometric", "2.6.1", "torch_geometric", disabled=("torch_scatter", "pyg_lib"))

# Each row: the id, what makes it fire, and a look-alike that must stay quiet.
ROWS = [
    ("driver-missing", NO_DRIVER | system(kernel_module=None), NO_DRIVER | system(nvidia_cards=0)),
    ("driver-missing", NO_DRIVER, NO_DRIVER | {"job": Job("slurm", "1", "n", scheduled=True, gpus=0)}),
    ("container-without-gpu", NO_DRIVER | system(container=True), NO_DRIVER | system(container=True) | variables(NVIDIA_VISIBLE_DEVICES="void")),
    ("container-without-gpu", NO_DRIVER | system(container=True), NO_DRIVER | system(container=True) | {"options": Options(targets=("h100",))}),
    ("too-few-gpus", NO_DRIVER | system(nvidia_cards=0) | {"job": Job("slurm", "1", "n", scheduled=True, gpus=8)}, {"job": Job("slurm", "1", "n", scheduled=True, gpus=8, bound=True)}),
    ("driver-too-old", {"driver": Driver("470.82", "11.4", "/lib", 0)}, {"driver": Driver("525.60.13", "12.0", "/lib", 0)}),
    ("driver-too-old", {"driver": Driver("470.82", "11.4", "/lib", 0)}, {"driver": Driver("470.82", "12.4", "/compat/libcuda.so", 0)}),
    ("driver-wrong-for-gpu", {"options": Options(targets=("v100",), target_driver="590.44")}, {"options": Options(targets=("v100",), target_driver="580.65")}),
    ("driver-forced-jit", variables(CUDA_FORCE_PTX_JIT="1"), variables(CUDA_FORCE_PTX_JIT="0")),
    ("gpu-xid", system(xids=(Xid("0000:3b:00", 79, 5),)), system(xids=(Xid("0000:3b:00", 31, 5), Xid("0000:5e:00", 79, 5)))),
    ("gpu-too-old", VOLTA | also(extension("flash-attn", "2.6.3")), VOLTA | also(extension("flash-attn", "1.0.9"))),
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
]  # fmt: skip


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS, ids=[row[0] for row in ROWS])
def test_fires_and_stays_quiet(kind, fires, quiet):
    found = [
        finding for finding in judged(**fires).findings if finding.id != "toolkit-wrong-code" or kind == finding.id
    ]
    assert [finding.id for finding in found] == [kind]
    assert found[0].fix or found[0].severity == "info"
    assert judged(**quiet).findings == ()


def test_a_gpu_that_only_ptx_covers_gets_the_long_deadline():
    def slow(*targets):
        facts = replace(HEALTHY, **also(extension("pytorch3d", "0.7", module="pytorch3d", targets=targets)))
        return [(visit.route, visit.device) for visit in plan.torch_visits(facts, Options()) if visit.slow]

    assert (slow("sm_80", "compute_80"), slow("sm_90")) == ([("pytorch3d", "cuda:0")], [])


def test_a_minor_difference_of_nvcc_is_only_a_note():
    assert judged(**nvcc(version="12.1")).verdict == "pass"


def test_a_failed_build_joins_its_cause():
    steps = (Step("build nvcc", "error", detail="host_config.h:143: error: unsupported GNU version!"),)
    (finding,) = judged(steps=steps, **nvcc(replace(GCC, version="14.1.0"))).findings
    assert (finding.id, finding.severity) == ("compiler-unsupported", "warning")
    assert "unsupported GNU version" in finding.evidence[-1] and "export CC=gcc-13 CXX=g++-13" in finding.fix


def test_a_source_build_is_told_to_fix_the_toolkit_first():
    toolkit = nvcc(version="11.8", others=(replace(NVCC, home="/opt/cuda 12"),))
    fix = judged(**toolkit, **also(extension("lab", "1.0", targets=("sm_70",)))).findings[0].fix.splitlines()
    assert fix[0] == "  export 'CUDA_HOME=/opt/cuda 12'"
    assert fix[-1].startswith("  TORCH_CUDA_ARCH_LIST=9.0+PTX FORCE_CUDA=1 /env/bin/python -m pip install")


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
