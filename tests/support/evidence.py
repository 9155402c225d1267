"""Literal evidence of a healthy machine with one GPU, and changes to it. Each change is a dict for `judged`."""

from dataclasses import replace

from envdoctor.judge import Evidence, judge, torch_parts
from envdoctor.model import steps
from envdoctor.model.facts import Facts, Python
from envdoctor.model.install import Provider
from envdoctor.model.machine import Driver, Gpu, System
from envdoctor.model.options import Options
from envdoctor.model.packages import Binary, Blame, Package, Torch
from envdoctor.model.report import Mismatch, Probe
from envdoctor.model.steps import Step
from envdoctor.model.toolkit import Compiler, CudaToolkit, Toolkit

GIB = 1 << 30
GPU = Gpu("cuda:0", True, "H100", "9.0", "0000:3b:00", 80 * GIB, 79 * GIB, GIB, 0, index=0)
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
DEFAULT_OPS = [name for name, op in torch_parts.operations().items() if not op.deep_only]
PASSED = (Probe("fps", "nvrtc", "cuda:0", "passed"), Probe("fps", "host", "cpu", "passed"))
STEPS = (Step("scan packages", "passed"), Step("find toolkits", "passed"))
WRONG = Mismatch("wrong values", "ties", "picked", 1, 7)
NO_DRIVER = {"driver": Driver(), "gpus": (), "probes": PASSED[1:], "steps": (Step("load libcuda", "skipped"),)}


def system(**changes):
    return {"system": replace(HEALTHY.system, **changes)}


def nvcc(compiler=GCC, others=(), **changes):
    return {"toolkit": Toolkit(replace(NVCC, **changes), others, compiler, compiler)}


def variables(**values):
    return {"environment": values}


def also(*packages):
    return {"packages": (TORCH, *packages)}


def failing_on_torch(name, binaries=()):
    blame = Blame(Provider("lab", "1.0"), Provider("torch", "2.16.0"))
    package = Package("lab", "1.0", import_name="lab", blame=blame, binaries=binaries)
    error = f"AttributeError: module 'torch.jit' has no attribute '{name}'"
    return also(package) | {"steps": (Step(steps.importing("lab"), "error", detail=error),)}


def extension(name, version, *faults, module=None, targets=("sm_70", "sm_90"), **more):
    return Package(name, version, module, "/env", "pip", binaries=(Binary("_C.so", targets, faults=faults),), **more)


CLUSTER = extension("torch-cluster", "1.6.3", module="torch_cluster")


def judged(options=None, probes=PASSED, steps=(), ranks=(), interrupted=False, **changes):
    return judge(
        Evidence(
            facts=replace(HEALTHY, **changes),
            options=options or Options(),
            probes=probes,
            steps=STEPS + steps,
            ranks=ranks,
            interrupted=interrupted,
        )
    )


def assert_fires_and_stays_quiet(kind, fires, quiet):
    found = judged(**fires).findings
    assert [finding.id for finding in found] == [kind], found
    assert found[0].fix or found[0].severity == "info", found
    unexpected = judged(**quiet).findings
    assert unexpected == (), unexpected
