"""The installed command on the stand-in driver: what --ignore, --target and a launcher may not hide."""

from pathlib import Path

import pytest

JOB = {"SLURM_JOB_ID": 7, "SLURMD_NODENAME": "gpu1", "SLURM_GPUS_ON_NODE": 8}
STEP = JOB | {"SLURM_STEP_TASKS_PER_NODE": 8, "SLURM_PROCID": 0, "SLURM_LOCALID": 0}
ALL_EIGHT = {"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}


def torchrun(local_rank):
    return {
        "TORCHELASTIC_RUN_ID": "x",
        "RANK": local_rank,
        "LOCAL_RANK": local_rank,
        "WORLD_SIZE": 8,
        "LOCAL_WORLD_SIZE": 8,
    }


# Each row: the scenario, the options, the variables, the verdict's exit code, and the errors and warnings.
ROWS = [
    ("gpus=2 ecc@1=1 fault@1=flip", "--ignore gpu-ecc-errors", {}, 1, "gpu-wrong-answer"),
    ("gpus=2 lost@1=1 fault@0=flip", "--ignore gpu-lost", {}, 1, "gpu-wrong-answer"),
    ("gpus=2 ecc@0=1 fault@1=flip", "", {}, 1, "gpu-ecc-errors gpu-wrong-answer"),
    ("gpus=8", "--ignore visible-devices-invalid --min-gpus 8", {"CUDA_VISIBLE_DEVICES": "0,1,9"}, 1, "too-few-gpus"),
    ("gpus=4 lost@3=1 fault@0=flip", "", {"CUDA_VISIBLE_DEVICES": "0,1"}, 1, "gpu-wrong-answer gpu-lost"),
    ("gpus=4 lost@3=1", "", {"CUDA_VISIBLE_DEVICES": "0,1"}, 0, "gpu-lost"),
    ("gpus=4 lost@3=1", "", {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, 1, "gpu-lost"),
    ("gpus=2 handle@1=999", "", {}, 0, "gpu-lost"),
    ("mode=3 tenant=600", "--ignore gpu-unavailable", {}, 3, "gpu-untested"),
    ("gpus=8 init=802", "--target h100", {}, 1, "driver-not-ready"),
    ("gpus=8 init=803", "--target-driver 550", {}, 1, "driver-mismatch"),
    ("gpus=8 init=999", "--target h100", {}, 1, "driver-init-failed"),
    ("lost=1", "--target h100", {}, 1, "gpu-lost"),
    ("gpus=0", "--min-free-memory 20G", {}, 1, "too-few-gpus"),
    ("gpus=2", "--min-free-memory 20G --target h100", {"CUDA_VISIBLE_DEVICES": ""}, 1, "too-few-gpus"),
    ("gpus=7", "", JOB, 1, "too-few-gpus"),
    ("gpus=7", "", STEP | ALL_EIGHT, 1, "too-few-gpus visible-devices-invalid"),
    ("gpus=8 lost@3=1", "", JOB | ALL_EIGHT, 1, "gpu-lost"),
    ("gpus=8 lost@3=1", "--ignore gpu-lost --ignore visible-devices-invalid", JOB | ALL_EIGHT, 1, "too-few-gpus"),
    ("gpus=8", "", JOB | {"CUDA_VISIBLE_DEVICES": "0,1"}, 0, "too-few-gpus"),
    ("gpus=8", "", STEP | {"CUDA_VISIBLE_DEVICES": "3"}, 0, ""),
    ("gpus=1", "", STEP | {"SLURM_GPUS_PER_TASK": "a100:2", "CUDA_VISIBLE_DEVICES": "0"}, 1, "too-few-gpus"),
    ("gpus=2", "", STEP | {"SLURM_TRES_PER_TASK": "cpu=4,gres/gpu=2", "CUDA_VISIBLE_DEVICES": "0"}, 0, "too-few-gpus"),
    ("gpus=1", "", STEP | {"SLURM_GPUS_PER_TASK": 1, "CUDA_VISIBLE_DEVICES": "0"}, 0, ""),
    ("gpus=1 mig=1", "", JOB, 0, ""),
    ("gpus=4", "", torchrun(7), 1, "too-few-gpus"),
    ("gpus=4", "", torchrun(3), 0, ""),
    ("gpus=8", "", torchrun(7) | {"CUDA_VISIBLE_DEVICES": "7"}, 0, ""),
    ("gpus=4 fault@2=flip", "", STEP | {"SLURM_GPUS_ON_NODE": 4, "SLURM_PTY_PORT": 4000}, 1, "gpu-wrong-answer"),
]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "options", "variables", "code", "ids"), ROWS)
def test_a_pre_flight(quick, scenario, options, variables, code, ids):
    result = quick(scenario, *options.split(), **variables)
    assert (result.code, result.ids) == (code, ids.split())


def test_a_jetsons_gpu_is_listed_once(quick):
    assert [(gpu["device"], gpu["bus"]) for gpu in quick("integrated=1").facts["gpus"]] == [("cuda:0", "0000:10:00")]


@pytest.mark.slow
def test_a_cold_start_of_eight_gpus_gets_more_time_than_one_would(quick):
    result = quick("gpus=8 init_ms=33000")
    assert (result.code, result.json["gpus_tested"]) == (0, 8)


def test_torch_refusing_cudnn_for_this_gpu(full):
    result = full(PRETEND_CUDNN="cuDNN version 91900 is not compatible with devices with SM < 7.5.")
    assert result.errors == [("cudnn-mismatch", "torch")]


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "words"), [("pending", "no kernel image"), ("stale", "never written")])
def test_a_launch_that_fails_silently_behind_a_right_answer(full, fault, words):
    result = full(FAKE_CLUSTER=fault)
    assert result.errors == [("extension-probe-failed", "torch-cluster")]
    assert words in result.finding("extension-probe-failed")["evidence"]


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "imports"), [("", 1), ("starts-cuda", 5)])
def test_a_library_is_imported_once_unless_that_starts_cuda(full, fault, imports):
    result = full("gpus=3 mode=3", FAKE_CLUSTER=fault, FAKE_CLUSTER_LOG=Path("../log").absolute())
    assert (result.ids, len(result.probes(route="torch_cluster", status="passed"))) == ([], 8)
    assert Path("../log").read_text().count("imported") == imports
