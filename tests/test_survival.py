"""The doctor outlives whatever it examines, and leaves nothing behind."""

import os
import resource
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from envdoctor.workers import shortages

from .support import command


@pytest.fixture
def scratch(tmp_path):
    """Variables that mark a run's processes and files. Afterwards, none of either may be left."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    yield {"TMPDIR": str(folder), "TEST_MARK": str(tmp_path)}
    assert marked(tmp_path) == []
    assert list(folder.iterdir()) == []


def marked(tmp_path):
    return [
        p.info
        for p in psutil.process_iter(["environ", "cmdline"])
        if (p.info["environ"] or {}).get("TEST_MARK") == str(tmp_path)
    ]


def test_no_torch_no_pip_no_driver_no_compiler_and_no_home(user_env, machine, scratch):
    user_env.remove_pip()
    result = command.check(
        "--python",
        user_env.folder,
        env=machine("gpus=0 nvml=9", PATH="", HOME="/proc/none", CUDA_HOME="/nowhere", **scratch),
    )
    assert result.errors == [("torch-missing", "torch")]
    assert "-m ensurepip" in result.finding("torch-missing")["fix"]
    assert result.probes(route="host")[0]["detail"] == "no C++ compiler was found"


def test_nothing_probed_is_no_pass(still_env, machine):
    result = command.check("--quick", "--python", still_env.python, env=machine("gpus=0", PATH=""))
    assert (result.verdict, result.ids) == ("incomplete", ["nothing-probed"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("init", "status", "words"),
    [
        ("import ctypes; ctypes.string_at(0)", "crashed", "SIGSEGV"),
        ("import os; os.write(2, b'last words\\n'); os._exit(7)", "crashed", "last words"),
        ("import ctypes, os, time; os.fork() or time.sleep(600); ctypes.string_at(0)", "crashed", "SIGSEGV"),
        ("raise SystemExit(0)", "error", "SystemExit"),
        ("raise OSError('libfoo.so: cannot open shared object file')", "error", "libfoo.so"),
    ],
)
def test_an_import_that_dies(user_env, machine, scratch, init, status, words):
    result = command.check("--python", user_env.add_torch(init=init).python, env=machine(**scratch))
    assert result.errors == [("torch-import-failed", "torch")]
    assert result.step("import torch")["status"] == status
    assert words in result.finding("torch-import-failed")["evidence"]
    assert result.statuses(route="torch") == {"skipped"}
    assert result.statuses(route="nvrtc") == result.statuses(route="host") == {"passed"}


@pytest.mark.slow
def test_an_import_that_hangs_with_a_child_of_its_own(user_env, machine, scratch):
    init = "import signal, subprocess; signal.signal(15, signal.SIG_IGN); subprocess.run(['sleep', '600'])"
    result = command.check("--python", user_env.add_torch(init=init).python, "--timeout", 4, env=machine(**scratch))
    assert (result.verdict, result.ids) == ("incomplete", ["step-timed-out"])
    assert "import torch" in result.finding("step-timed-out")["summary"]


def test_quick_never_imports_torch_and_changes_nothing(user_env, machine, tmp_path):
    user_env.add_torch(init=f"open({str(tmp_path / 'imported')!r}, 'w'); Tensor = 0")
    before = set(user_env.folder.rglob("*"))
    assert command.check("--quick", "--python", user_env.python, env=machine()).code == 0
    assert not (tmp_path / "imported").exists()
    command.check("--python", user_env.python, env=machine())
    assert (tmp_path / "imported").exists()
    assert set(user_env.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("fault", "status"), [("exit", "crashed"), pytest.param("hang", "timeout", marks=pytest.mark.slow)]
)
def test_a_library_that_dies_costs_only_its_own_probe(full, scratch, fault, status):
    result = full("gpus=0", "--timeout", 12 if fault == "hang" else 60, FAKE_CLUSTER=fault, **scratch)
    assert [probe["status"] for probe in result.probes(route="torch_cluster")] == [status, "passed"]
    assert result.statuses(route="torch") == {"passed"}
    assert result.errors == [("extension-probe-failed", "torch-cluster")]
    assert fault == "hang" or "CUDA kernel failed" in result.finding("extension-probe-failed")["evidence"]


def test_importing_a_library_starts_no_compile(user_env, machine, tmp_path):
    compiler = tmp_path / "spy"
    compiler.write_text(f'#!/bin/sh\ncase "$*" in *hidden.cpp*) touch {tmp_path}/compiled;; esac\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    user_env.add_working_torch().write("pointnet2_ops/hidden.cpp")
    user_env.write(
        "pointnet2_ops/__init__.py",
        "try:\n import pointnet2_ops._ext\nexcept ImportError:\n"
        " from torch.utils.cpp_extension import load\n load('_ext', [__path__[0] + '/hidden.cpp'])",
    )
    result = command.check("--python", user_env.python, env=machine("gpus=0", CXX=compiler))
    assert result.errors == [("package-not-built", "pointnet2-ops")]
    assert result.step("import pointnet2_ops")["detail"] == "it compiles code when it is imported"
    assert not (tmp_path / "compiled").exists()


def test_the_examined_python_sees_its_own_path_and_none_of_ours(user_env, machine):
    init = "import importlib.util as u, os, sys\nraise ImportError([sys.path[0] == os.getcwd(), *map(u.find_spec, ['psutil', 'envdoctor', 'worker'])])"
    user_env.add_torch(init=init).write("sitecustomize.py", "print('noise at start-up')")
    for name in ("json", "random", "socket"):  # a user's files must not break our own imports
        with open(f"{name}.py", "w") as file:
            file.write("raise SystemExit")
    result = command.check("--python", user_env.python, env=machine())
    assert result.step("import torch")["detail"] == "ImportError: [True, None, None, None]"
    assert result.statuses(route="nvrtc") == {"passed"}


@pytest.mark.parametrize("wrong", [["--no-such-option"], ["--target", "abacus"], ["--output", "report.exe"]])
def test_wrong_usage_leaves_nothing_of_the_head_start(scratch, wrong):
    assert command.run("check", *wrong, env=scratch).returncode == 2


@pytest.mark.parametrize("before", ["exec <&-", "trap '' CHLD"])
def test_a_check_does_not_depend_on_what_it_inherits(still_env, machine, scratch, before):
    line = f'{before}; exec "$0" check --quick --python "$1" --format json'
    done = command.run("-c", line, *command.ENVDOCTOR, still_env.python, command=["bash"], env=machine(**scratch))
    assert (command.Result(done).ids, done.stderr) == ([], "")


def test_a_report_is_never_written_to_a_workers_descriptor():
    done = command.run("check", "--quick", "--output", "/dev/fd/4")
    assert (done.returncode, done.stderr) == (2, "envdoctor: --output /dev/fd/4: that descriptor is not open\n")


def test_something_that_is_not_python(machine, scratch):
    result = command.check("--quick", "--python", "/bin/false", env=machine(**scratch))
    assert result.ids == ["python-unusable"]
    assert result.json["gpus_tested"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_a_whole_report(user_env, machine, scratch, tmp_path, number):
    user_env.add_torch(init=f"import time; open({str(tmp_path / 'importing')!r}, 'w'); time.sleep(600)")
    arguments = [*command.ENVDOCTOR, "check", "--python", user_env.python, "--format", "json"]
    environment = command.environment(machine("launch=hang", **scratch))
    process = subprocess.Popen(
        arguments,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while not ((tmp_path / "importing").exists() and (tmp_path / "state/usage.log").exists()):
        time.sleep(0.05)
    os.kill(process.pid, number)
    output = process.communicate(timeout=20)[0]
    result = command.Result(subprocess.CompletedProcess([], process.returncode, output, ""))
    assert (result.verdict, result.ids) == ("incomplete", ["check-interrupted"])
    assert "import torch" in result.finding("check-interrupted")["evidence"]


@pytest.mark.parametrize("file", ["torch/__init__.py", "sitecustomize.py"])
def test_workers_and_files_do_not_outlive_a_killed_doctor(user_env, machine, tmp_path, scratch, file):
    """The second file runs as the interpreter starts, before any code of ours."""
    hang = f"import subprocess; open({str(tmp_path / 'hanging')!r}, 'w'); subprocess.run(['sleep', '600'])"
    user_env.add_torch().write(file, hang)
    environment = command.environment(machine("launch=hang", **scratch))
    process = subprocess.Popen([*command.ENVDOCTOR, "check", "--python", user_env.python], env=environment)
    while not (tmp_path / "hanging").exists():
        time.sleep(0.05)
    process.kill()
    process.wait()
    deadline = time.monotonic() + 20
    while marked(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert marked(tmp_path) == []


def test_an_interpreter_wrapper_that_clears_the_temporary_folder(live_env, machine, scratch, tmp_path):
    wrapper = tmp_path / "python"
    wrapper.write_text(f'#!/bin/sh\nunset TMPDIR\nexec {live_env.python} "$@"\n')
    wrapper.chmod(0o755)
    result = command.check("--python", wrapper, env=machine("gpus=0", **scratch))
    assert (result.code, result.ids, result.statuses(route="torch")) == (0, [], {"passed"})


@pytest.mark.parametrize("limit", [16, 24, 64])
def test_too_few_open_files_is_named_and_no_package_is_blamed(machine, scratch, limit):
    line = f'ulimit -n {limit}; exec "$0" check --quick'
    done = command.run("-c", line, *command.ENVDOCTOR, command=["sh"], env=machine("gpus=0", **scratch))
    assert (done.returncode, "ulimit -n" in done.stderr) in ((3, True), (0, False)), done.stdout
    assert limit == 64 or done.returncode == 3


@pytest.mark.parametrize(
    ("said", "named"),
    [
        ("OpenBLAS blas_thread_init: pthread_create failed for thread 1 of 2", True),
        ("c++: fatal error: cannot execute cc1plus: vfork: Resource temporarily unavailable", True),
        ("pthread_create failed" + '\n  Binary file "/lib/libc.so.6", at abort+0xd3 [0x7f58]' * 9, True),
        ("BlockingIOError: [Errno 11] Resource temporarily unavailable: my.lock", False),
    ],
)
def test_a_limit_on_processes_is_not_blamed_on_torch(user_env, machine, scratch, said, named):
    user_env.add_torch(init=f"import os; os.write(2, {said.encode()!r}); os.abort()")
    done = command.run("check", "--python", user_env.python, env=machine("gpus=0", **scratch))
    assert (done.returncode, "ulimit -u" in done.stderr) == ((3, True) if named else (1, False))


@pytest.mark.parametrize(("limit", "code"), [("150000", 3), ("8000000", 3), ("unlimited", 1)])
def test_a_limit_on_address_space_is_not_blamed_on_torch(user_env, machine, scratch, limit, code):
    user_env.add_torch(init="raise MemoryError('std::bad_alloc')")
    line = f'ulimit -v {limit}; exec "$0" check --python "$1"'
    done = command.run(
        "-c", line, *command.ENVDOCTOR, user_env.python, command=["sh"], env=machine("gpus=0", **scratch)
    )
    assert (done.returncode, "ulimit -v" in done.stderr) == (code, code == 3)


@pytest.mark.parametrize("infinity", [-1, 2**64 - 1], ids=["before Python 3.15", "since"])
def test_no_limit_is_no_shortage(tmp_path, monkeypatch, infinity):
    monkeypatch.setattr(resource, "RLIM_INFINITY", infinity)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (infinity, infinity))
    assert shortages.behind("MemoryError", str(tmp_path)) is None


def test_a_failure_on_a_full_temporary_disk_is_blamed_on_that(tmp_path, monkeypatch):
    assert shortages.behind("nvcc failed", str(tmp_path)) is None
    full = shutil.disk_usage(tmp_path)._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    assert "TMPDIR" in str(shortages.behind("nvcc failed", str(tmp_path)))
