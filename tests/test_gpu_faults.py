"""The installed command, on the stand-in driver: what our own kernels catch."""

import pytest

from envdoctor.probes import sources

from . import standin


@pytest.mark.parametrize("gpus", [1, 8])
def test_healthy_gpus_pass(quick, gpus):
    result = quick(f"gpus={gpus}")
    assert (result.code, result.ids, result.json["gpus_tested"]) == (0, [], gpus)
    assert len(result.probes(route="nvrtc", status="passed")) == len(result.probes()) == 4 * gpus
    assert result.facts["driver"]["libcuda"].endswith("libcuda.so.1")
    assert (result.facts["driver"]["version"], result.facts["driver"]["cuda"]) == ("620.10", "13.5")


def test_each_kind_of_gpu_gets_its_own_code(quick):
    result = quick("gpus=3 sm@0=75 sm@1=86 sm@2=90")
    assert [gpu["capability"] for gpu in result.facts["gpus"]] == ["7.5", "8.6", "9.0"]
    assert result.statuses() == {"passed"}


def test_a_gpu_newer_than_nvrtc_gets_ptx(quick):
    result = quick("sm=150")
    assert result.statuses() == {"passed"}
    assert "compute_" in result.step("build nvrtc")["detail"]


def test_gpus_are_matched_by_uuid_and_read_before_our_context_opens(quick):
    first, second = quick("gpus=2 reverse=1 tenant@0=4096").facts["gpus"]
    assert (first["device"], first["processes"], first["memory_free"]) == ("cuda:0", 0, (81920 - 512) << 20)
    assert (second["device"], second["processes"], second["process_memory"]) == ("cuda:1", 1, 4096 << 20)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("noop", "never written"),
        ("flip", "wrong values"),
        ("partial", "partly written"),
        ("stray", "wrote out of bounds"),
    ],
)
def test_a_wrong_answer_is_named_by_kind_and_blamed_on_the_gpu(quick, fault, kind):
    result = quick(f"fault={fault}")
    assert result.ids == ["gpu-wrong-answer"]
    assert [probe["mismatch"]["kind"] for probe in result.probes(route="nvrtc")] == [kind] * 4
    assert result.statuses(route="host") == {"passed"}, "the control runs once a GPU disagrees"
    assert result.finding("gpu-wrong-answer")["layer"] == "gpu"


def test_one_flipped_bit_is_shown_with_the_memory_at_that_moment(quick):
    (probe,) = quick("fault=flip kernel=random_walk tenant=2048").probes(status="mismatch")
    assert probe["mismatch"]["first"] == [{"index": 0, "expected": "0", "actual": "1"}]
    assert (probe["mismatch"]["differing"], probe["mismatch"]["total"]) == (1, 12)
    assert probe["memory"] == {"free": (81920 - 512 - 2048 - 512) << 20, "processes": 1, "held": 2048 << 20}


def test_a_fault_on_the_second_gpu_only(quick):
    result = quick("gpus=2 fault@1=flip")
    assert result.finding("gpu-wrong-answer")["devices"] == ["cuda:1"]
    assert result.statuses(device="cuda:0") == {"passed"}


def test_one_fault_on_many_gpus_is_one_finding(quick):
    finding = quick("gpus=3 fault=noop").finding("gpu-wrong-answer")
    assert finding["summary"].startswith("cuda:0, cuda:1 and cuda:2 gave wrong answers")


def test_no_kernel_image(quick):
    result = quick("fault=noimage")
    assert (result.ids, result.json["gpus_tested"]) == (["driver-rejects-kernels"], 0)
    assert "CUDA_ERROR_NO_BINARY_FOR_GPU" in result.finding("driver-rejects-kernels")["evidence"]


@pytest.mark.slow
def test_kernels_that_do_not_load_do_not_blame_a_gpu_that_torch_can_use(full):
    result = full("fault=noimage")
    assert (result.code, set(result.ids)) == (0, {"toolkit-wrong-code"})


@pytest.mark.parametrize("scenario", ["fault=oom", "context=2"])
def test_out_of_memory_is_never_a_wrong_answer(quick, scenario):
    result = quick(scenario)
    assert result.ids == ["memory-exhausted"]
    assert result.statuses() == {"error"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "status", "kind", "words"),
    [
        ("fault=sticky", "error", "gpu-kernel-failed", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("launch=crash", "crashed", "gpu-kernel-failed", "SIGABRT"),
        ("launch=hang", "timeout", "gpu-hang", "no answer within 4 s"),
    ],
)
def test_a_death_costs_only_its_own_probe(quick, scenario, status, kind, words):
    result = quick(f"{scenario} kernel=scatter_max", "--timeout", 4)
    assert [probe["status"] for probe in result.probes()] == ["passed", status, "passed", "passed"]
    assert result.ids == [kind]
    assert words in result.finding(kind)["evidence"]


@pytest.mark.slow
def test_a_gpu_that_keeps_hanging_is_given_up(quick):
    result = quick("gpus=2 launch@0=hang", "--timeout", 4)
    assert [probe["status"] for probe in result.probes(device="cuda:0")] == ["timeout", "timeout", "skipped", "skipped"]
    assert result.statuses(device="cuda:1") == {"passed"}


def test_a_gpu_that_computes_otherwise_is_caught(quick, tmp_path):
    source = sources.launchable(cuda=False).replace("challenger > holder", "challenger < holder")
    result = quick(STANDIN_KERNELS=standin.build_kernels(tmp_path / "other.so", source))
    assert [probe["op"] for probe in result.probes(status="mismatch")] == ["scatter_max"]


def test_every_route_takes_its_turn_in_exclusive_mode(full):
    result = full("gpus=2 mode=3")
    assert (result.code, result.ids) == (0, [])
    for route in ("nvrtc", "torch", "torch_cluster"):
        assert result.statuses(route=route, device="cuda:1") == {"passed"}


def test_the_default_check_takes_little_gpu_memory(quick, tmp_path):
    assert quick().code == 0
    most = max(int(line.split()[1]) for line in (tmp_path / "state/usage.log").read_text().splitlines())
    assert 0 < most - (512 << 20) <= 64 << 20


def test_the_table_of_verdicts(full):
    gpu = full("fault=flip", PRETEND_TORCH_WRONG=1, FAKE_CLUSTER="noop")
    assert gpu.errors == [("gpu-wrong-answer", None)]
    torch = full(PRETEND_TORCH_WRONG=1, FAKE_CLUSTER="noop")
    assert torch.errors == [("torch-probe-failed", "torch")]
    assert torch.json["headline"].startswith("The GPU and driver are sound. At fault: torch.")
    library = full(FAKE_CLUSTER="noop")
    assert library.errors == [("extension-probe-failed", "torch-cluster")]
    assert library.json["headline"].startswith("The GPU, driver and torch are sound. At fault: torch-cluster.")
    assert library.statuses(route="torch_cluster", device="cpu") == {"passed"}


def test_a_silent_failure_and_its_reason_are_one_finding(full):
    result = full("sm=100", FAKE_CLUSTER="noop")
    finding = result.finding("extension-missing-arch")
    assert result.errors == [("extension-missing-arch", "torch-cluster")]
    assert "_rw_cuda.so holds sm_90 and no PTX" in finding["evidence"]
    assert "never written" in finding["evidence"] and "got [-1, -1, -1, -1]" in finding["evidence"]
    assert "TORCH_CUDA_ARCH_LIST=10.0+PTX" in finding["fix"]
