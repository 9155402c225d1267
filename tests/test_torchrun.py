"""Under the real torchrun. The all-reduce uses gloo."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from envdoctor.checking.ranks import AllReduceResult, diagnose
from envdoctor.model.report import Rank

from .support import command

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--no-python"]
# Spoils the all-reduce of one rank.
SABOTAGE = """
import os, sys, time
if os.environ.get("RANK", "none") in os.environ.get("SPOILED", "1") and sys.argv[0].endswith("boot.py"):
    real_import = __builtins__["__import__"]
    def spoiling_import(name, *args, **kwargs):
        module = real_import(name, *args, **kwargs)
        dist = sys.modules.get("torch.distributed")
        if name == "torch.distributed" and args and (args[0] or {}).get("__name__", "").endswith("probes.distributed"):
            torch, real = sys.modules["torch"], dist.all_reduce
            {action}
        return module
    __builtins__["__import__"] = spoiling_import
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(tasks, *arguments, env, prefix=()):
    launcher = [*TORCHRUN, "--master-port", free_port(), "--nproc-per-node", tasks, *prefix, *command.ENVDOCTOR]
    return command.run(
        "check", "--quick", "-o", "reports/{job}/{host}-{rank}.json", *arguments, command=launcher, env=env
    )


def saved():
    return [json.loads(path.read_text()) for path in sorted(Path("reports").glob("*/*.json"))]


def test_each_task_probes_its_own_gpu_and_prints_one_line(machine, still_env):
    done = torchrun(
        2, "--python", still_env.python, "--min-gpus", 2, "--min-free-memory", "99%", env=machine("gpus=2 mode=3")
    )
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2), done.stdout
    assert [{probe["device"] for probe in report["probes"]} for report in saved()] == [{"cuda:0"}, {"cuda:1"}]


@pytest.mark.slow
def test_tasks_on_one_gpu_do_not_count_each_other(machine, still_env):
    late = ["sh", "-c", 'sleep $((RANK * 2)); exec "$@"', "sh"]
    done = torchrun(
        2, "--python", still_env.python, "--min-free-memory", "99%", env=machine("launch_ms=150"), prefix=late
    )
    assert done.returncode == 0, done.stdout
    assert [report["facts"]["gpus"][0]["processes"] for report in saved()] == [0, 0]


@pytest.mark.slow
def test_the_recipe_prints_one_summary_for_a_healthy_job(machine):
    line = (
        command.documented("clusters.md", "torchrun --")
        .partition("||")[0]
        .replace("8", f"2 --master-addr 127.0.0.1 --master-port {free_port()}")
    )
    done = command.run("-c", line, command=["sh"], env=machine("gpus=0"))
    (line,) = done.stdout.splitlines()
    assert (done.returncode, "2 ranks on 1 node, no GPU tested, all-reduce with gloo right" in line) == (0, True)
    assert [[rank["state"] for rank in report["ranks"]] for report in saved()] == [["ok", "ok"]] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "state"),
    [
        ("dist.all_reduce = lambda values: real(values.add_(values > 1))", "wrong"),
        ("torch.zeros = lambda *args, **kwargs: time.sleep(600)", "hung"),
    ],
)
def test_a_wrong_or_hung_rank_is_named_and_every_report_is_written(machine, tmp_path, action, state):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE.replace("{action}", action))
    done = torchrun(3, "--distributed", "--timeout", 25, env=machine("gpus=0", PYTHONPATH=tmp_path))
    assert done.returncode == 1 and "Rank 1 " in done.stdout, done.stdout
    assert [report["ranks"][1]["state"] for report in saved()] == [state] * 3
    assert all(rank["state"] in ("ok", "waiting") for rank in saved()[0]["ranks"][::2])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "kind"),
    [
        ("torch.zeros = lambda *args, **kwargs: time.sleep(600)", "distributed-rank-missing"),
        ("dist.all_reduce = lambda values: time.sleep(600)", "distributed-timeout"),
    ],
)
def test_every_rank_hangs_before_the_all_reduce_or_in_it(machine, tmp_path, action, kind):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE.replace("{action}", action))
    done = torchrun(2, "--distributed", "--timeout", 20, env=machine("gpus=0", PYTHONPATH=tmp_path, SPOILED="0 1"))
    assert (done.returncode, kind in done.stdout, "StopIteration" in done.stderr) == (1, True, False), done.stdout
    assert [[f["id"] for f in report["findings"] if f["severity"] == "error"] for report in saved()] == [[kind]] * 2


@pytest.mark.slow
def test_a_first_all_reduce_that_takes_longer_than_a_probe_may(machine, tmp_path):
    action = "dist.all_reduce = lambda values: (time.sleep(35), real(values))"
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE.replace("{action}", action))
    done = torchrun(2, "--distributed", env=machine("gpus=0", PYTHONPATH=tmp_path))
    assert (done.returncode, "all-reduce with gloo right" in done.stdout) == (0, True), done.stdout


def test_the_python_call_takes_distributed(machine):
    code = "import envdoctor; print([rank.state for rank in envdoctor.check(quick=True, distributed=True).ranks])"
    variables = {"SLURM_JOB_ID": 1, "SLURMD_NODENAME": "n", "MASTER_PORT": free_port()}
    done = command.run("-c", code, command=[sys.executable], env=machine("gpus=0", **variables))
    assert done.stdout == "['ok']\n", done.stderr


@pytest.mark.slow
def test_a_rank_that_never_comes_is_named(machine):
    variables = {"SLURM_JOB_ID": 1, "SLURMD_NODENAME": "n", "SLURM_STEP_TASKS_PER_NODE": 3, "MASTER_PORT": free_port()}
    arguments = [*command.ENVDOCTOR, "check", "--quick", "--distributed", "--timeout", "20"]
    tasks = [
        subprocess.Popen(
            arguments,
            env=command.environment(machine("gpus=0", SLURM_PROCID=rank, **variables)),
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in (0, 2)
    ]
    said = [task.communicate(timeout=120)[0] for task in tasks]
    assert [task.returncode for task in tasks] == [1, 1]
    assert "Rank 1 did not answer in time" in said[0] and said[1] == ""


def test_causes_are_blamed_and_not_those_who_waited():
    def states(started, *results):
        return [
            rank.state
            for rank in diagnose(
                [Rank(n, "waiting") for n in range(3)],
                started,
                {
                    n: AllReduceResult(status, tuple(rows or ()), detail)
                    for n, (status, rows, detail) in enumerate(results)
                },
            )
        ]

    fine, hung, reset, died = (
        ("passed", [], ""),
        ("timeout", None, "no answer"),
        ("error", None, "reset by peer"),
        ("crashed", None, "SIGSEGV"),
    )
    assert states({0, 1, 2}, fine, ("passed", [0], ""), fine) == ["ok", "wrong", "ok"]
    assert states({0, 1, 2}, reset, died, reset) == ["waiting", "error", "waiting"]
    assert states({0, 1}, hung, hung, hung) == ["waiting", "waiting", "hung"]
    assert states({0, 1, 2}, hung, hung, hung) == ["error"] * 3
