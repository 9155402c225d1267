"""torch's probes of what training uses: their answers, their skips, and where they are run."""

import math
import random
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from envdoctor.checking import plan
from envdoctor.judge import torch_parts
from envdoctor.model.machine import Driver
from envdoctor.model.routes import CORE_OPS
from envdoctor.probes.libraries.torch import answers, compiled, training
from envdoctor.probes.libraries.torch.probe import PROBES
from envdoctor.probes.routes.library import LibraryRoute
from envdoctor.probes.worker import runner
from envdoctor.probes.worker.protocol import Skip

from .support import command, real
from .support.evidence import (
    DEFAULT_OPS,
    GIB,
    GPU,
    HEALTHY,
    TORCH,
)

TRAINING_OPS = [name for name in DEFAULT_OPS if name not in CORE_OPS]


@pytest.fixture
def route(monkeypatch):
    threads = torch.get_num_threads()
    monkeypatch.setattr(runner, "route", LibraryRoute(None, ".libraries.torch.probe"))
    yield runner.route
    torch.set_num_threads(threads)


def settings():
    return (
        torch.backends.cuda.cudnn_sdp_enabled(),
        torch.backends.cuda.matmul.allow_tf32,
        torch.backends.cudnn.allow_tf32,
        torch.is_grad_enabled(),
        torch.get_rng_state().tolist(),
    )


def test_the_manifest_and_the_probes_agree():
    assert set(PROBES) == set(torch_parts.operations())
    assert {basis for op in torch_parts.operations().values() for basis in op.built_on} <= set(PROBES)


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
@pytest.mark.parametrize("op", TRAINING_OPS)
def test_real_torch_gives_the_known_answer_to_changing_inputs_and_keeps_its_settings(route, op):
    before, cases = settings(), [route.op(op).variant(seed) for seed in range(5)]
    assert [runner.mismatch_in(op, case) for case in cases] == [None] * 5
    assert cases[0].expected != cases[1].expected
    assert settings() == before


@pytest.mark.parametrize("error", [0.5, math.nan])
@pytest.mark.parametrize("op", TRAINING_OPS)
def test_one_spoiled_value_in_any_output_is_caught(route, monkeypatch, op, error):
    case = route.cases(op)[0]
    for name in case.expected:
        outputs = {name: values.tolist() for name, values in case.expected.items()}
        outputs[name][-1] += error
        monkeypatch.setattr(route, "run", lambda *arguments, outputs=outputs: outputs)
        wrong = runner.probe(op)
        assert (wrong.output, wrong.differing) == (name, 1)


def as_tf32(tensor):
    """Cuts the mantissa to 10 bits, which is coarser than rounding it."""
    return (tensor.contiguous().view(torch.int32) & -(1 << 13)).view(torch.float32)


def test_winograd_in_tf32_stays_well_within_the_tolerance():
    """F(4x4, 3x3), with the usual points 0, ±1, ±2 and infinity."""
    of_data = [[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0], [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]]  # fmt: skip
    of_filter = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
    back = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
    b, g, a = torch.tensor(of_data).float(), torch.tensor(of_filter) / 24, torch.tensor(back).float()
    for seed in range(5):
        case = answers.convolution(random.Random(seed))
        images = torch.tensor(case.inputs["images"]).view(2, 8, 6, 6)
        filters = torch.tensor(case.inputs["filters"]).view(8, 8, 3, 3)
        tiles = torch.nn.functional.pad(images, (1, 3, 1, 3)).unfold(2, 6, 4).unfold(3, 6, 4)
        products = torch.einsum("ncyxij,kcij->nkyxij", as_tf32(b @ tiles @ b.T), as_tf32(g @ filters @ g.T))
        result = (a @ products @ a.T).transpose(3, 4).reshape(2, 8, 8, 8)[..., :6, :6]
        error = (result.flatten() - torch.tensor(case.expected["pixels"])).abs().max()
        assert 0 < error < case.absolute / 4


def test_attention_with_every_step_in_half_precision_stays_well_within_the_tolerance(route, monkeypatch):
    def unfused(queries, keys, values):
        root = answers.FEATURES**-0.25
        return ((queries.half() * root) @ (keys.half() * root).mT).softmax(-1) @ values.half()

    monkeypatch.setattr(training.functional, "scaled_dot_product_attention", unfused)
    case = route.cases("attention")[0]
    assert runner.mismatch_in("attention", case._replace(absolute=case.absolute / 2.5)) is None


@pytest.mark.parametrize(
    ("version", "skipped"),
    [((1, 13), ["attention_without_cudnn", "attention"]), ((1, 7), ["attention_without_cudnn", "attention", "fft", "solve", "matmul_bfloat16"])],
)  # fmt: skip
def test_an_old_torch_skips_only_what_it_lacks(route, monkeypatch, version, skipped):
    monkeypatch.setattr(training, "VERSION", version)
    for op in TRAINING_OPS:
        if op in skipped:
            with pytest.raises(Skip, match="before"):
                runner.probe(op)
        else:
            assert runner.probe(op) is None


@pytest.mark.parametrize(
    ("op", "lack", "reason"),
    [
        ("triton", "capability", "compute capability 7.0"),
        ("compile", "triton", "Triton is not installed"),
        ("triton", "CC", r"no C compiler \(/nowhere\)"),
        ("compile", "CC", "no C compiler"),
        ("triton", "headers", "Python.h is missing"),
        ("matmul_bfloat16", "capability", "compute capability 8.0"),
    ],
)
def test_what_a_gpu_machine_lacks_is_a_skip_with_its_reason(route, monkeypatch, op, lack, reason):
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (6, 1) if lack == "capability" else (9, 0))
    monkeypatch.setenv("CC", "/nowhere" if lack == "CC" else "sh")
    if lack == "triton":
        monkeypatch.setitem(sys.modules, "triton", None)
    if lack == "headers":
        monkeypatch.setattr(compiled.sysconfig, "get_path", lambda *names: "/nowhere")
    with pytest.raises(Skip, match=reason):
        runner.probe(op)


def test_a_compile_that_ran_nothing_compiled_is_no_pass(route, monkeypatch):
    monkeypatch.setenv("CXX", "sh")
    monkeypatch.setattr(torch, "compile", lambda function: function)
    with pytest.raises(Skip, match="switched off"):
        runner.probe("compile")


def test_the_error_inside_the_compilers_wrapper_is_the_one_reported(route, monkeypatch):
    def fail(*arguments):
        wrapper = RuntimeError("backend='inductor' raised:")
        wrapper.inner_exception = ImportError("cannot import name 'triton_key'")
        raise wrapper

    monkeypatch.setenv("CXX", "sh")
    monkeypatch.setattr(torch, "compile", lambda function: fail)
    with pytest.raises(ImportError, match="triton_key"):
        runner.probe("compile")


def planned(**changes):
    return [(task.device, task.ops, task.skip) for task in plan.library_tasks(replace(HEALTHY, **changes), TORCH)]


def test_only_deep_compiles_and_only_a_gpu_runs_triton():
    on_cpu, on_gpu = plan.library_tasks(HEALTHY, TORCH)
    assert (on_gpu.ops, on_gpu.light_ops, on_gpu.slow) == (tuple(DEFAULT_OPS), CORE_OPS, True)
    assert [plan.deep_task(task).ops for task in (on_cpu, on_gpu)] == [("compile",), ("triton", "compile")]
    assert plan.deep_task(on_gpu.skipped("it is busy")) is None


def test_nvidias_libraries_are_not_loaded_beside_a_tenant_with_little_room():
    crowded = replace(GPU, memory_free=2 * GIB, processes=1)
    assert planned(gpus=(crowded,))[1:] == [
        ("cuda:0", CORE_OPS, None),
        ("cuda:0", tuple(TRAINING_OPS), "it is in use, with only 2.0 GiB free"),
    ]
    assert planned(gpus=(replace(crowded, memory_free=5 * GIB),))[1:] == [("cuda:0", tuple(DEFAULT_OPS), None)]


def test_a_stuck_driver_keeps_the_backward_pass_off_the_cpu():
    def skips(driver):
        return [skip for device, ops, skip in planned(driver=driver, gpus=()) if device == "cpu" and "backward" in ops]

    assert skips(Driver(libcuda="/usr/lib/libcuda.so.1")) == ["the driver does not answer"]
    assert skips(Driver()) == skips(HEALTHY.driver) == [None]


@pytest.mark.conda
def test_torch_compile_runs_for_real_and_leaves_nothing_behind(machine, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    variables = machine("gpus=0 nvml=9", HOME=home, TMPDIR=home, TORCHINDUCTOR_CACHE_DIR=home / "mine")
    result = command.check("--python", real.environment("p3d"), "--deep", "--duration", 1, env=variables)
    assert [(probe["phase"], probe["status"]) for probe in result.probes(op="compile")] == [("once", "passed")]
    assert list(home.iterdir()) == []


@pytest.mark.nvcc
def test_the_triton_kernel_compiles_for_real_gpus(tmp_path):
    script = """
import triton
from triton.backends.compiler import GPUTarget
from envdoctor.probes.libraries.torch.triton_kernel import row_sums

source = triton.compiler.ASTSource(row_sums, {"left": "*fp32", "right": "*fp32", "sums": "*fp32", "width": "i32"})
print([triton.compile(source, target=GPUTarget("cuda", sm, 32)).asm["cubin"][1:4].decode() for sm in (75, 90, 120)])
"""
    variables = command.environment({"TRITON_CACHE_DIR": tmp_path})
    assert subprocess.check_output([sys.executable, "-c", script], env=variables, text=True) == f"{['ELF'] * 3}\n"
