"""`envdoctor run` and the script's threads, children, signals and extensions."""

import json
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil
import pytest

from envdoctor.probes.watch import runtimes

from .support import careless, command, real, user_envs

LAUNCH_FAILED = "extension-launch-failed"


def run(text, *options, before=(), **settings):
    """The finished process, and the report."""
    Path("train.py").write_text(text)
    done = command.run("run", "-o", "r.json", *options, *before, "train.py", timeout=200, **settings)
    return done, json.loads(Path("r.json").read_text())


def said(report):
    return json.dumps(report["findings"])


WORK = """
import multiprocessing.pool, os, queue, subprocess, sys, threading, torch
def refused(n=1): torch.ones(1)[torch.tensor([n])]
def stopped(n=1): torch.nn.BCEWithLogitsLoss()(torch.ones(1), torch.tensor([n * 9.]))
def ranked(rank): stopped(rank)
if __name__ == "__main__":
    """


@pytest.mark.slow
@pytest.mark.parametrize(
    ("main", "words"),
    [
        ("multiprocessing.pool.ThreadPool(1).map(stopped, [1])", "thread Thread-"),
        ("q = queue.Queue(); threading.Thread(target=lambda: q.put(refused()), name='feeder').start(); q.get()", "thread feeder: index[0] is 1"),
        ("threading.Thread(target=queue.Queue().get).start(); stopped()", "target[0] is 9"),
        ("multiprocessing.get_context('fork').Pool(1).map(refused, [1])", "child process"),
        ("p = multiprocessing.get_context('fork').Process(target=lambda: {}['lr']); p.start(); p.join()", "KeyError"),
        ("list(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=lambda _: refused()))", "DataLoader worker 0: index"),
        ("torch.multiprocessing.spawn(ranked, nprocs=2)", "rank 1: target[0] is 9"),
        ("refused() if 'RANK' in os.environ else subprocess.run([sys.executable, __file__], env={'RANK': '3'})", "rank 3: index"),
    ],
    ids=["thread pool", "queue", "left waiting", "pool", "fork", "loader", "spawn", "subprocess"],
)  # fmt: skip
def test_a_failure_in_a_thread_or_a_child_ends_in_one_report(main, words):
    done, report = run(WORK + main)
    assert (done.returncode, len(report["findings"]), words in said(report)) == (1, 1, True), done.stderr
    assert done.stderr.count("FAIL ") == 1


@pytest.mark.slow
def test_torchrun_gives_one_report_that_names_the_rank():
    text = "import os, time, torch\ntorch.ones(1)[torch.tensor([int(os.environ['RANK'])])]\ntime.sleep(500)"
    done, report = run(text, "-m", before=["torch.distributed.run", "--standalone", "--nproc-per-node=2"])
    assert (done.returncode, [each["summary"][:22] for each in report["findings"]]) == (1, ["rank 1: index[0] is 1,"])


@pytest.mark.slow
def test_a_crash_has_its_stack_its_causes_and_the_versions():
    done, report = run("import ctypes\ndef read():\n    ctypes.string_at(0)\nread()")
    assert (done.returncode, report["verdict"]) == (-signal.SIGSEGV, "fail")
    assert "train.py:3: ctypes.string_at(0)" in said(report) and "SIGSEGV" in said(report)
    assert report["causes"] and report["facts"]["torch"]["version"]


@pytest.mark.slow
def test_an_exception_is_explained_whatever_the_excepthook(user_env):
    text = "import sys\nsys.excepthook = lambda *_: None\nraise RuntimeError('CUDA out of memory. Tried to allocate 2.00 MiB')"
    _, report = run(text, "--python", user_env.python)
    assert "train.py:3" in said(report) and "memory" in report["causes"][0]["id"]


def test_a_helper_may_fail_and_the_environments_own_sitecustomize_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    text = "import os, subprocess, sys, sitecustomize\nsubprocess.run([sys.executable, '-c', 'import absent'])\nprint(sitecustomize.mark, os.environ['PYTHONPATH'])"
    done, report = run(text, env={"PYTHONPATH": tmp_path})
    assert (done.returncode, done.stdout, report["verdict"]) == (0, f"theirs {tmp_path}\n", "incomplete")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_envdoctor_reaches_the_script(user_env, number):
    Path("train.py").write_text(
        "import os, signal, sys, time\nsignal.signal(signal.SIGUSR1, lambda *_: sys.exit(5))\n"
        "print(os.getpid(), flush=True); time.sleep(100)"
    )
    words = [*command.ENVDOCTOR, "run", "--python", user_env.python, "-o", "r.json", "train.py"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=command.environment({"TMPDIR": Path.cwd()})) as doctor:
        script = psutil.Process(int(doctor.stdout.readline()))
        time.sleep(0.2)
        doctor.send_signal(number)
        assert doctor.stdout.read() == b""  # so the script has ended too
    assert doctor.returncode == (5 if number == signal.SIGUSR1 else -number), script
    report = json.loads(Path("r.json").read_text())
    assert report["verdict"] != "pass" and (number != signal.SIGTERM or "train.py:3" in said(report))


LAUNCHES = """
import torch, careless
careless.launch(0)
careless.launch(9, torch.ones(0))
print(careless.last_error())
careless.launch(209)
print(careless.last_error())
"""


@pytest.mark.slow
@pytest.mark.parametrize("static", [False, True])
def test_an_unchecked_launch_is_named_and_left_for_the_script_to_see(static):
    careless.module(Path("careless.so").absolute(), static=static, device_code=user_envs.fatbin("sm_70"))
    done, report = run(LAUNCHES)
    assert (done.returncode, done.stdout, [each["id"] for each in report["findings"]]) == (1, "9\n", [LAUNCH_FAILED])
    for words in ("careless.launch returned with CUDA error 209", "no kernel image", "train.py:6", "holds sm_70"):
        assert words in said(report)
    if not static:
        done, report = run(LAUNCHES, "--ignore", LAUNCH_FAILED)
        assert (done.returncode, done.stdout, report["verdict"]) == (0, "9\n209\n", "pass")


@pytest.mark.slow
def test_the_audit_says_why(user_env, machine):
    user_env.add_working_torch().write("lab/__init__.py", "from .careless import launch")
    careless.module(user_env.site / "lab/careless.so", device_code=user_envs.fatbin("sm_70"))
    user_env.register("lab", "1.0")
    text = "import torch, lab\ntorch.cuda.set_device(0)\nlab.launch(209)"
    _, report = run(text, "--python", user_env.python, env=machine())
    assert "extension-missing-arch" in said(report) and "envdoctor fix --python" in report["findings"][0]["fix"]


@pytest.mark.slow
def test_an_operator_is_seen_through_torchscript():
    import torch

    home = Path(torch.__file__).parent
    source = f"#include <torch/library.h>\n{careless.DECLARATIONS}"
    source += 'TORCH_LIBRARY(lab, m) { m.def("walk", [](int64_t code) { standinLaunch(code); return code; }); }'
    flags = ["-std=c++20", f"-I{home}/include", f"-L{home}/lib", "-ltorch_cpu", "-lc10", *careless.runtime(Path.cwd())]
    user_envs.library(Path("ops.so").absolute(), source, *flags)
    text = (
        "import torch\ntorch.ops.load_library('ops.so')\n@torch.jit.script\ndef walk(code: int): return torch.ops.lab.walk(code)\n"
        "walk(0)\ntorch.ops.lab.walk(0)\nwalk(209)"
    )
    _, report = run(text)
    assert "function walk returned with CUDA error 209" in said(report) and "ops.so" in said(report)
    _, report = run(text.replace("walk(0)\nwalk", "walk(209)\nwalk"))
    assert "torch.ops.lab.walk returned with CUDA error 209" in said(report)


@pytest.mark.nvcc
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_real_runtime_is_found_in_what_nvcc_builds(linking):
    home = real.cuda_home()
    flags = [f"-cudart={linking}", f"-I{sysconfig.get_path('include')}", f"-Xlinker=-rpath,{home}/lib64"]
    source = command.ROOT / "tools/proof/scripts/careless.cu"
    subprocess.run([f"{home}/bin/nvcc", "-shared", "-Xcompiler=-fPIC", *flags, source, "-o", "careless.so"], check=True)
    text = (
        f"import careless\nfrom {runtimes.__name__} import of\nruntime = of(careless.__file__)\ncareless.launch()\n"
        "print(runtime.describe(209).decode(), runtime.peek() == runtime.peek() == careless.last_error())"
    )
    done = command.run("-c", text, command=[sys.executable])
    assert done.stdout == "no kernel image is available for execution on the device True\n", done.stderr
