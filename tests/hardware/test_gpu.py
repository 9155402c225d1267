"""On a real GPU, with a CUDA torch and nvcc. Needs no network and no install: `python -m pytest -m gpu`."""

import os
import shutil
import subprocess
import sys

import pytest

from ..support import command, lab, real

pytestmark = pytest.mark.gpu

HOLD = "import sys, torch; held = torch.empty(torch.cuda.mem_get_info()[0] - ({} << 20), dtype=torch.uint8, device='cuda'); print(flush=True); sys.stdin.read()"
LAUNCH_ALL = """
import sys
from envdoctor.probes import runner
from envdoctor.probes.catalog import CORE_OPS
runner.open_route("cubin", 0, sys.argv[1])
sys.exit(any(map(runner.probe, CORE_OPS)))
"""


def run(*arguments, **variables):
    """In the machine's own environment, which says which GPUs are ours."""
    variables = {**os.environ, "CUDA_HOME": real.cuda_home(), **variables}
    return subprocess.run(
        list(map(str, arguments)), cwd=command.ROOT, env=variables, capture_output=True, text=True, check=False
    )


def check(*arguments, **variables):
    return command.Result(
        run(sys.executable, "-m", "envdoctor", "check", "--format", "json", *arguments, **variables), validate=False
    )


@pytest.fixture(scope="module", autouse=True)
def gpus():
    # Asked of nvidia-smi, so that an envdoctor that misses a GPU fails and does not skip.
    if (
        not shutil.which("nvidia-smi")
        or "GPU 0" not in subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    ):
        pytest.skip("nvidia-smi lists no GPU")
    found = [gpu for gpu in check("--quick").facts["gpus"] if gpu["device"]]
    assert found, "nvidia-smi lists a GPU, and envdoctor sees none"
    return found


@pytest.mark.parametrize(
    ("depth", "routes"),
    [("--quick", "nvrtc"), ("", "nvrtc nvcc torch"), ("--deep --duration 30", "nvrtc nvcc torch extension driver")],
)
def test_every_route_passes_and_none_is_skipped(gpus, depth, routes):
    result = check(*depth.split())
    assert (result.errors, result.json["gpus_tested"]) == ([], len(gpus))
    for gpu in gpus:
        assert gpu["memory_free"] and gpu["bus"], "NVML's GPU was matched to CUDA's"
        for route in routes.split():
            assert result.statuses(route=route, device=gpu["device"]) == {"passed"}, route


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(gpus, tmp_path, tool):
    from envdoctor.probes.cuda import compilers

    sanitizer = shutil.which("compute-sanitizer", path=f"{real.cuda_home()}/bin:{os.environ['PATH']}")
    assert sanitizer, "compute-sanitizer is not installed"
    image = compilers.nvcc(
        str(tmp_path), f"{real.cuda_home()}/bin/nvcc", [], int(gpus[0]["capability"].replace(".", ""))
    )["path"]
    done = run(sanitizer, "--tool", tool, "--error-exitcode", 9, sys.executable, "-c", LAUNCH_ALL, image)
    assert done.returncode == 0, done.stdout[-3000:]


def test_the_silent_failure_of_a_wrong_architecture_is_caught(gpus, tmp_path):
    checkout = lab.write_checkout(tmp_path / "checkout")
    other = "8.0" if gpus[0]["capability"].startswith("7.") else "7.5"
    variables = {**os.environ, "CUDA_HOME": real.cuda_home(), "TORCH_CUDA_ARCH_LIST": other}
    subprocess.run(
        [sys.executable, "setup.py", "build_ext", "--inplace"],
        cwd=checkout,
        env=variables,
        check=True,
        capture_output=True,
    )
    result = check(PYTHONPATH=str(checkout))
    assert result.errors == [("extension-missing-arch", "torch-cluster")]
    assert (
        result.probes(route="torch_cluster", op="random_walk", device="cuda:0")[0]["mismatch"]["kind"]
        == "never written"
    )


@pytest.mark.parametrize(("megabytes_left", "status"), [(2500, "passed"), (900, "skipped")])
def test_a_neighbour_that_holds_most_of_the_memory(megabytes_left, status):
    with subprocess.Popen(
        [sys.executable, "-c", HOLD.format(megabytes_left)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as neighbour:
        assert neighbour.stdout.readline() == b"\n"
        result = check("--quick", "--min-free-memory", "50%")
    assert result.errors == [("memory-below-minimum", None)]
    assert result.statuses(route="nvrtc", device="cuda:0") == {status}


def test_a_hundred_pre_flights_raise_no_alarm():
    results = [check("--quick", "--min-gpus", 1) for _ in range(100)]
    assert [(result.code, result.ids) for result in results] == [(0, [])] * 100


def test_nccl(gpus):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", len(gpus)]
    done = run(*launcher, "-m", "envdoctor", "check", "--quick", "--distributed")
    assert (done.returncode, "all-reduce with NCCL right" in done.stdout) == (0, True), done.stdout
