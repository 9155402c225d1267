"""--deep, on the stand-in driver. Its GPUs are small, because their memory is really allocated."""

import pytest

from .support import command

SMALL = "total=640"


@pytest.fixture
def deep(machine, user_env):
    """With a torch that cannot be imported, so that only our own kernels run."""
    user_env.add_torch(init="raise ImportError('not today')")

    def run(scenario, duration=3):
        arguments = "--python", user_env.python, "--duration", duration, "--ignore", "torch-import-failed"
        return command.check("--deep", *arguments, env=machine(f"{SMALL} {scenario}", CUDA_HOME="/nowhere"))

    return run


def most_held(tmp_path, gpu=0):
    lines = [line.split() for line in (tmp_path / "state/usage.log").read_text().splitlines()]
    return max(int(held) for number, held in lines if int(number) == gpu) >> 20


def why_not_squeezed(result, gpu):
    findings = [each for each in result.json["findings"] if each["id"] == "deep-not-squeezed"]
    return " ".join(line for each in findings if f"cuda:{gpu}" in each["devices"] for line in each["evidence"])


def test_healthy_gpus_are_repeated_squeezed_tested_and_copied_between(deep, tmp_path):
    result = deep("gpus=2 mode=3")
    assert (result.code, result.ids) == (0, [])
    for device in ("cuda:0", "cuda:1"):
        for phase in ("repeated", "side-stream", "squeezed"):
            probes = result.probes(route="nvrtc", device=device, phase=phase)
            assert [(probe["status"], probe["failures"]) for probe in probes] == [("passed", 0)] * 4
        assert result.statuses(op="memory_test", device=device) == {"passed"}
    assert [(p["device"], p["peer"], p["status"]) for p in result.probes(op="peer_copy")] == [
        ("cuda:0", "cuda:1", "passed"),
        ("cuda:1", "cuda:0", "passed"),
    ]
    assert result.statuses(route="host", phase="repeated") == {"passed"}
    assert most_held(tmp_path) > 630


@pytest.mark.slow
def test_a_fault_that_comes_and_goes(deep, quick):
    assert quick("fault=flaky kernel=random_walk").code == 0
    result = deep("fault=flaky kernel=random_walk lacks=processes", duration=30)
    assert result.ids == ["gpu-wrong-answer"]
    assert "10 of 400 runs failed; the first: wrong values" in result.finding("gpu-wrong-answer")["evidence"]


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ("fault=sidestream", "gpu-wrong-answer"),
        ("fault=weakcell", "gpu-memory-corrupt"),
        ("fault=noop kernel=memory", "gpu-wrong-answer"),
        ("gpus=2 fault@1=iommu", "gpu-copy-corrupt"),
    ],
)
@pytest.mark.slow
def test_what_only_deep_can_see(deep, scenario, kind):
    assert deep(scenario).ids == [kind]


def test_only_a_gpu_that_is_ours_alone_is_squeezed(deep, tmp_path):
    reasons = {
        "total@0=8192 tenant@0=1000": "someone else is using it",
        "total@1=8192 tenant@1=1000 hidden@1=1": "someone else is using it",
        "lacks@2=processes": "not known",
        "integrated@3=1": "shared with the host",
        "display@4=1": "drives a display",
        "coherent@5=1": "shared with the host",
    }
    result = deep(f"gpus={len(reasons)} {' '.join(reasons)}", duration=1)
    for gpu, reason in enumerate(reasons.values()):
        assert reason in why_not_squeezed(result, gpu)
        assert result.statuses(route="nvrtc", phase="repeated", device=f"cuda:{gpu}") == {"passed"}
        assert most_held(tmp_path, gpu) < 64


@pytest.mark.slow
def test_it_lets_go_when_a_tenant_appears(deep, tmp_path):
    result = deep("gpus=2 total@0=1024 total@1=1024 fault=newcomer hidden@1=1")
    for gpu in (0, 1):
        assert "began to use it" in why_not_squeezed(result, gpu)
        assert most_held(tmp_path, gpu) < 600, "it went no further than the first step"


@pytest.mark.parametrize(
    ("fault", "ids"),
    [
        ("honest", []),
        ("pressure", ["memory-pressure-garbage"]),
        ("lazy", ["memory-pressure-garbage"]),
        ("no-room", ["memory-pressure-garbage"]),
        ("flaky", ["extension-probe-failed"]),
        ("stream", ["extension-side-stream"]),
    ],
)
@pytest.mark.slow
def test_libraries_under_repeats_and_pressure(full, fault, ids):
    result = full(SMALL, "--deep", "--duration", 4, FAKE_CLUSTER=fault, CUDA_HOME="/nowhere")
    assert result.ids == ids
    assert result.probes(route="torch_cluster", phase="squeezed")
    if fault == "honest":
        runs = {probe["op"]: probe["runs"] for probe in result.probes(route="torch_cluster", phase="squeezed")}
        assert min(runs.values()) >= 7, "each level reached the library, also the one with no memory at all"
        assert [probe["phase"] for probe in result.probes(op="triton", status="passed")] == ["once"]
        assert [probe["device"] for probe in result.probes(op="compile", status="passed")] == ["cuda:0", "cpu"]
        assert [probe["phase"] for probe in result.probes(op="fft", device="cuda:0")] == ["once", "repeated", "side-stream"]  # fmt: skip
    if fault == "flaky":
        assert (
            result.probes(route="torch_cluster", op="fps", device="cpu", phase="repeated")[0]["mismatch"]["kind"]
            == "wrong size"
        )
