"""The installed command, on the stand-in driver: the driver, visibility, GPU health and memory."""

import pytest

from .support.user_envs import KEEPS_OLD_TORCH

FIRES = [
    ("init=34", "driver-stub"),
    ("init=802", "driver-not-ready"),
    ("init=803 nvml=18", "driver-mismatch"),
    ("nvml=18", "driver-mismatch"),
    ("init=804", "driver-compat-unsupported"),
    ("init=999", "driver-init-failed"),
    ("init=100", "driver-init-failed"),
    ("init=crash", "driver-unresponsive"),
    ("nvml=crash", "driver-unresponsive"),
    ("ecc=2", "gpu-ecc-errors"),
    ("ecc=2 remap_pending=1 recovery=1 fault=flip", "gpu-ecc-errors"),
    ("remap_failed=1", "gpu-remap-failed"),
    ("remap_pending=1", "gpu-remap-pending"),
    ("gpus=2 lost@1=1", "gpu-lost"),
    ("gpus=2 lost@1=1 handle@1=999", "gpu-lost"),
    ("gpus=2 lost@1=1 handle@1=8", "gpu-lost"),
    ("recovery=2", "gpu-reset-required"),
    ("clocks=0x48", "gpu-slowdown"),
    ("mode=2", "gpu-unavailable"),
    ("mode=3 tenant=600", "gpu-unavailable"),
    ("mode=3 tenant=100 hidden=1", "gpu-unavailable"),
    ("tenant=76000", "memory-crowded"),
    ("tenant=76000 hidden=1", "memory-crowded"),
]
QUIET = [
    "recovery=0",
    "clocks=0x8 flicker=1",
    "clocks=0x717",
    "mode=3",
    "mode=3 tenant=30 mps=1",
    "gpus=2 denied@1=1",
    "tenant=20000",
    "total=1024",
    "mig=1",
    "garbled=1",
    "lacks=processes,health,pci",
    "nvml=12 integrated=1",
    "lacks=memory integrated=1",
    "driver=535.104.05",
]


@pytest.mark.parametrize(("scenario", "kind"), FIRES)
def test_each_cause_gives_one_finding(quick, scenario, kind):
    result = quick(scenario)
    assert result.ids == [kind]
    assert result.finding(kind)["evidence"] and result.finding(kind)["fix"]


@pytest.mark.parametrize("scenario", QUIET)
def test_healthy_look_alikes(quick, scenario):
    result = quick(scenario, "--min-gpus", 1, "--min-free-memory", "100M")
    assert (result.code, result.ids, result.json["gpus_tested"]) == (0, [], 1)


@pytest.mark.parametrize(("call", "step"), [("init", "start CUDA"), ("nvml", "read NVML")])
@pytest.mark.slow
def test_a_hanging_driver_is_named_and_the_rest_still_runs(quick, call, step):
    result = quick(f"{call}=hang", "--timeout", 4)
    assert result.ids == ["driver-unresponsive"]
    assert result.step(step)["status"] == "timeout"
    assert "passed" in result.statuses()
    assert any("no answer" in reason for reason in result.facts["unknown"].values())


@KEEPS_OLD_TORCH
def test_a_driver_too_old_for_torch(quick):
    result = quick("cuda=11040 driver=470.82 sm=80")
    assert result.errors == [("driver-too-old", None)]
    assert "torch==2.4.1 --index-url https://download.pytorch.org/whl/cu118" in result.finding("driver-too-old")["fix"]


@pytest.mark.parametrize(
    ("value", "severity", "words"),
    [
        ("2", "error", "end at 1"),
        ("0,0", "error", "repeats"),
        ("all", "error", "'all'"),
        ("0,5", "warning", "names GPU 5"),
    ],
)
def test_a_bad_device_list(quick, value, severity, words):
    result = quick("gpus=2", CUDA_VISIBLE_DEVICES=value)
    finding = result.finding("visible-devices-invalid")
    assert (result.ids, finding["severity"]) == (["visible-devices-invalid"], severity)
    assert words in finding["summary"]


@pytest.mark.slow
@pytest.mark.parametrize(("value", "tested"), [("1", 1), ("1,0", 2), ("0,", 1), ("0,-1", 1), ("", 0), ("-1", 0)])
def test_a_good_device_list(quick, value, tested):
    result = quick("gpus=2", CUDA_VISIBLE_DEVICES=value)
    assert (result.code, result.ids, result.json["gpus_tested"]) == (0, [], tested)
    assert ("gpus-hidden" in result.text) == ("No GPU was tested" in result.json["headline"]) == (not tested)


@pytest.mark.parametrize("variables", [{"NVIDIA_VISIBLE_DEVICES": "void"}, {"SLURM_JOB_ID": 1, "SLURMD_NODENAME": "n"}])
def test_a_mark_of_no_gpus_excuses_nothing_where_there_are_some(quick, variables):
    """CDI sets `void` in containers that do have GPUs, and a Slurm with no GRES allocates none."""
    assert quick("gpus=2", CUDA_VISIBLE_DEVICES="5", **variables).ids == ["visible-devices-invalid"]


def test_another_jobs_bad_gpu_is_not_ours(quick):
    assert quick("gpus=2 ecc@1=5 fault@1=flip", CUDA_VISIBLE_DEVICES="0").ids == []


def test_min_gpus(quick):
    assert quick("gpus=2", "--min-gpus", 3).ids == ["too-few-gpus"]
    assert quick("gpus=2", "--min-gpus", 1, CUDA_VISIBLE_DEVICES="").ids == ["too-few-gpus"]
    assert quick("init=802", "--min-gpus", 1).ids == ["driver-not-ready"]


@pytest.mark.parametrize(
    ("amount", "enough"), [("90%", False), ("70%", True), ("61GiB", False), ("59G", True), ("63GB", True)]
)
def test_min_free_memory(quick, amount, enough):
    result = quick("tenant=20000", "--min-free-memory", amount)
    assert result.ids == ([] if enough else ["memory-below-minimum"])
    assert "1 other process holding 19.5 GiB" in result.text


def test_free_memory_without_nvml_comes_from_the_context(quick):
    assert quick("nvml=12 tenant=60000", "--min-free-memory", "50%").ids == ["memory-below-minimum"]


def test_a_nearly_full_gpu_is_left_alone_and_that_is_no_pass(quick, tmp_path):
    result = quick("tenant=80500")
    assert (result.verdict, result.ids, result.json["gpus_tested"]) == ("incomplete", ["memory-crowded"], 0)
    assert "only 908 MiB free" in result.probes()[0]["detail"]
    assert not (tmp_path / "state/usage.log").exists(), "no context was opened"


def test_strict_and_ignore(quick):
    assert quick("clocks=0x40").code == 0
    assert quick("clocks=0x40", "--strict").code == 1
    result = quick("ecc=1", "--ignore", "gpu-ecc-errors")
    assert (result.code, [finding["id"] for finding in result.json["ignored"]]) == (0, ["gpu-ecc-errors"])
