"""A real Slurm of two nodes, in a network namespace of its own. The GPUs are the stand-in driver's."""

import json
import os
import pty
import stat
import subprocess
import time
from pathlib import Path

import pytest

from .support import command

pytestmark = pytest.mark.slurm

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
GresTypes=gpu
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
NodeName=gpu1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 CPUs=8 Gres=gpu:8
NodeName=gpu2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 CPUs=8 Gres=gpu:8
PartitionName=all Nodes=ALL Default=YES State=UP
"""
# Each node gets GPUs of its own, in the state that the test describes.
PROLOG = """#!/bin/sh
mkdir -p $STANDIN_STATE/$SLURMD_NODENAME
echo export STANDIN_STATE=$STANDIN_STATE/$SLURMD_NODENAME
if [ $SLURMD_NODENAME = gpu2 ]; then echo "export STANDIN=$ON_GPU2 $STANDIN"; fi
"""


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """What to put before a command for it to run on the cluster's login node."""
    folder, namespace = tmp_path_factory.mktemp("slurm"), f"envdoctor-{os.getpid()}"
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(folder=folder, host=os.uname().nodename.partition(".")[0])
        + f"TaskProlog={folder}/prolog\n"
    )
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/nvidia[0-7]\n")
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # never used; version 2 would want systemd
    (folder / "prolog").write_text(PROLOG)
    (folder / "prolog").chmod(0o755)
    for number in range(8):
        os.mknod(folder / f"nvidia{number}", stat.S_IFCHR, os.stat(os.devnull).st_rdev)  # Slurm wants devices
    prefix, daemons = ["nsenter", f"--net=/run/netns/{namespace}", "env", f"SLURM_CONF={folder}/slurm.conf"], []
    subprocess.run(["ip", "netns", "add", namespace], check=True)
    try:
        # Name look-ups give no address until some interface other than lo has one.
        for step in (
            "link set lo up",
            "link add v0 type veth peer name v1",
            "addr add 192.0.2.1/24 dev v0",
            "link set v0 up",
            "link set v1 up",
        ):
            subprocess.run(["ip", "-n", namespace, *step.split()], check=True)
        with open(folder / "log", "w") as log:
            for daemon in ("slurmctld -D", "slurmd -D -N gpu1", "slurmd -D -N gpu2"):
                daemons.append(subprocess.Popen([*prefix, *daemon.split()], stdout=log, stderr=log))
        deadline = time.monotonic() + 30
        while command.run("-h", "-o", "%D %t", command=[*prefix, "sinfo"]).stdout.strip() != "2 idle":
            assert time.monotonic() < deadline, (folder / "log").read_text()[-1500:]
            time.sleep(0.5)
        yield prefix
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
        subprocess.run(["ip", "netns", "delete", namespace], check=True)


def srun(inside, options, *arguments, env):
    return command.run(
        "check", "--quick", *arguments, command=[*inside, "srun", *options.split(), *command.ENVDOCTOR], env=env
    )


@pytest.mark.parametrize("fault", ["", "fault@3=flip driver=615.10"])
def test_the_sbatch_recipe(inside, machine, still_env, fault):
    Path("job.sh").write_text(
        command.documented("clusters.md", "#SBATCH").replace("--quick", f"--quick --python {still_env.python}")
    )
    Path("train.py").write_text("print('training')")
    done = command.run(
        "--wait", "--output=job.log", "job.sh", command=[*inside, "sbatch"], env=machine("gpus=8", ON_GPU2=fault)
    )
    lines = Path("job.log").read_text().splitlines()
    assert (done.returncode, "training" in lines) == ((1, False) if fault else (0, True)), lines
    assert ["8 GPUs tested" in line for line in lines if line.startswith("envdoctor gpu1")] == [True]
    (reports,) = Path("reports").iterdir()
    assert sorted(path.name for path in reports.iterdir()) == ["gpu1-0.json", "gpu2-1.json"]
    assert command.run("compare", reports, "--bad-nodes").stdout.strip() == ("gpu2" if fault else "")
    if fault:
        said = [line for line in lines if line.startswith("envdoctor gpu2")]
        assert "gpu-wrong-answer: cuda:3" in said[1] and "fix: " in said[-1]
        assert said == lines[lines.index(said[0]) :][: len(said)], "one task's lines stay together"


@pytest.mark.parametrize("binding", ["--gpus-per-task=1", "--gres=gpu:4"])
def test_one_task_a_gpu(inside, machine, still_env, binding):
    done = srun(
        inside,
        f"-N2 --ntasks-per-node=4 {binding}",
        "--python",
        still_env.python,
        "-o",
        "r.json",
        "--min-gpus",
        1,
        "--min-free-memory",
        "99%",
        env=machine("gpus=8 mode=3"),
    )
    assert (done.returncode, done.stdout.count("1 GPU tested"), len(done.stdout.splitlines())) == (0, 8, 8), done.stdout
    reports = [json.loads(path.read_text())["facts"] for path in Path().glob("r-*.json")]
    assert (
        len({(facts["job"]["node"], gpu["bus"]) for facts in reports for gpu in facts["gpus"] if gpu["assigned"]}) == 8
    )


def test_an_allocation_with_no_gpu_behind_it(inside, machine):
    assert srun(inside, "-N1", env=machine("gpus=0")).returncode == 0
    done = srun(inside, "-N1 --gres=gpu:1", env=machine("gpus=0"))
    assert (done.returncode, "too-few-gpus" in done.stdout) == (1, True)


def test_distributed_across_nodes(inside, machine):
    done = srun(inside, "-N2", "--distributed", env=machine("gpus=0"))
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 1), done.stdout
    assert "2 ranks on 2 nodes" in done.stdout
    done = srun(inside, "-N2", "--distributed", env=machine("gpus=0", ON_GPU2="init=802"))
    assert done.returncode == 1 and "rank 1 on gpu2: driver-not-ready" in done.stdout


def test_an_interactive_shell_tests_every_gpu_and_a_step_inside_it_divides_them(inside, machine, still_env):
    check = f"{command.ENVDOCTOR[0]} check --quick --python {still_env.python}"
    script = f'[ "$SLURM_PROCID" = 0 ] || exit 0; {check} -o shell.json; srun --overlap -n4 {check} -o nested.json'
    ours, theirs = pty.openpty()
    done = subprocess.run(
        [*inside, "srun", "-N1", "-n8", "--gres=gpu:4", "--pty", "sh", "-c", script],
        env=command.environment(machine("gpus=8")),
        stdin=theirs,
        stdout=theirs,
        timeout=120,
        check=False,
    )
    os.close(ours)
    os.close(theirs)
    tested = {path.name: json.loads(path.read_text())["gpus_tested"] for path in Path().glob("*.json")}
    assert (done.returncode, tested) == (0, {"shell.json": 4, **{f"nested-{rank}.json": 1 for rank in range(4)}})
