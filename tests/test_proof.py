"""Rehearses the hardware proof on the stand-in driver. None of this says anything of a real GPU."""

import json
import math
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tools.proof import builds
from tools.proof import machine as machines
from tools.proof.machine import Machine
from tools.proof.results import Results
from tools.proof.runner import Outcome, Runner, Status, exit_code
from tools.proof.step import SCRIPTS, Settings, Skipped, Step
from tools.proof.steps import STEPS, common, loops

from . import standin
from .hardware import rehearsal
from .support import command, real

PROVE = [sys.executable, command.ROOT / "tools/prove-on-gpu"]
H100 = Machine("H100", "9.0", "580.65", gpus=1, toolkit=None, rehearsal=False)
#: The stand-in really allocates what --deep fills.
SMALL = "total=640"
NO_TOOLKIT = {"CUDA_HOME": "/nowhere"}


def read(name):
    return Path("results", name).read_text()


def records(name):
    return [json.loads(line) for line in read(name).splitlines()]


def runner(budget=math.inf, machine=H100):
    return Runner(machine, Settings(), Results(Path("results").absolute(), machine.rehearsal), budget)


def python(code):
    """A step that runs this code."""
    return lambda run: run.run(sys.executable, "-c", code)


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return rehearsal.write_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return rehearsal.make_environment(tmp_path_factory.mktemp("environment"))


@pytest.fixture
def gpu_machine(machine, programs, tmp_path):
    """As `machine`, with nvidia-smi and compute-sanitizer, and without what only the other tests need."""
    path = f"{programs}{os.pathsep}{command.environment()['PATH']}"
    absent = tmp_path / "absent"
    absent.mkdir()
    for name in ("jsonschema", "elftools"):
        (absent / f"{name}.py").write_text("raise ImportError('not on the GPU machine')")
    return lambda scenario="", **variables: machine(scenario, PATH=path, PYTHONPATH=absent, **variables)


@pytest.fixture
def rehearse(gpu_machine, environment, monkeypatch):
    """rehearse("quick", "gpus=2") runs that step on such a machine, and returns its outcome."""

    def run(name, scenario="", variables=None, seconds=600, **settings):
        wanted = command.environment(gpu_machine(scenario, **(variables or {})))
        for variable in os.environ.keys() - wanted.keys():
            monkeypatch.delenv(variable)
        for variable, value in wanted.items():
            monkeypatch.setenv(variable, value)
        found = machines.examine()
        settings = Settings(**{"python": environment.python, "deep_seconds": 2, **settings})
        results = Results(Path("results").absolute(), found.rehearsal)
        return Runner(found, settings, results, math.inf).run(replace(STEPS[name], seconds=seconds))

    return run


def assert_rehearsed(outcome):
    assert outcome.status is Status.REHEARSED, f"{outcome}\n{read('rehearsal-output.txt')[-5000:]}"


def assert_failed(outcome, *phrases):
    assert outcome.status is Status.FAILED, outcome
    for phrase in phrases:
        assert phrase in str(outcome)


# Running steps


def test_it_goes_on_after_each_kind_of_failure_and_saves_as_it_goes():
    def unmet(run):
        run.expect("first", 1, 2)
        run.expect("second", 3, 4)

    def skips_after_failing(run):
        run.expect("first", 1, 2)
        raise Skipped("no tool")

    def skips(run):
        raise Skipped("no tool")

    def reads_the_summary(run):
        run.expect("failures saved so far", read("summary.txt").count("FAILED"), 3)

    proof = runner()
    functions = [unmet, lambda run: run.typo, skips_after_failing, skips, reads_the_summary]
    outcomes = [proof.run(Step("step", 5, function)) for function in functions]
    assert [outcome.status.value for outcome in outcomes] == ["FAILED", "FAILED", "FAILED", "skipped", "passed"]
    assert outcomes[0].details == ("first: expected 2, got 1", "second: expected 4, got 3")
    assert "Traceback" in read("output.txt")


@pytest.mark.parametrize(
    ("statuses", "code"),
    [
        ("PASSED PASSED", 0),
        ("PASSED FAILED SKIPPED", 1),
        ("PASSED SKIPPED", 3),
        ("PASSED UNFINISHED", 3),
        ("PASSED NOT_RUN", 3),
        ("REHEARSED", 3),
        ("", 3),
    ],
)
def test_only_passes_on_hardware_exit_with_0(statuses, code):
    assert exit_code([Outcome("step", Status[name]) for name in statuses.split()]) == code


def test_a_step_that_outlasts_its_own_limit_fails_and_keeps_its_output():
    outcome = runner().run(Step("hangs", 1, lambda run: run.run("sh", "-c", "echo $((6 * 7))nd; exec sleep 60")))
    assert_failed(outcome, "did not end within its 1 s")
    assert "42nd" in read("output.txt")


def test_the_budget_cuts_one_step_short_and_starts_no_other():
    proof = runner(budget=0.5)
    outcomes = [proof.run(Step(name, 60, lambda run: run.run("sleep", 60))) for name in ("first", "second")]
    assert [outcome.status for outcome in outcomes] == [Status.UNFINISHED, Status.NOT_RUN]


def test_no_process_is_left_behind_and_no_other_is_touched(tmp_path):
    orphan = f"import subprocess; print(subprocess.Popen(['sleep', '60'], start_new_session=True).pid, file=open({str(tmp_path / 'pid')!r}, 'w'))"
    started = []

    def forgets_its_children(run):
        started.append(run.start("sleep", 60).process.pid)
        run.expect("left behind", python(orphan)(run).left_behind, 1)

    with subprocess.Popen(["sleep", "60"]) as bystander:
        assert runner().run(Step("step", 30, forgets_its_children)).status is Status.PASSED
        assert bystander.poll() is None
        bystander.kill()
    assert not is_alive(started[0])
    assert not is_alive(int((tmp_path / "pid").read_text()))


def test_what_is_saved_is_redacted(monkeypatch, capsys):
    monkeypatch.setenv("HOME", "/home/grace.hopper")
    private = "/home/grace.hopper/x GPU-8a1b2c3d-1111-2222-3333-444455556666 https://me:hunter22@example.org"

    def leaks(run):
        python(f"print({private!r})")(run)
        run.notes.append(private)
        run.results.timing(private)
        run.results.fact("fact", {"nested": [private, 7]})

    runner().run(Step("step", 30, leaks))
    texts = [capsys.readouterr().out, *(path.read_text() for path in Path("results").iterdir())]
    assert len(texts) == 5
    for text in texts:
        assert "~/x" in text
        assert not re.search("hopper|8a1b2c3d|hunter22", text)
    assert records("driver-facts.jsonl")[0]["value"]["nested"][1] == 7


def test_long_output_keeps_its_start_and_its_end():
    runner().run(Step("step", 30, lambda run: run.run("seq", 5000)))
    lines = read("output.txt").splitlines()
    assert {"1", "5000", "[4400 lines left out]"} <= set(lines)


@pytest.mark.parametrize(
    ("stand_in", "device_file", "is_rehearsal"), [(True, True, True), (False, False, True), (False, True, False)]
)
def test_only_a_real_driver_counts_as_hardware(monkeypatch, stand_in, device_file, is_rehearsal):
    monkeypatch.setattr(machines, "DEVICE_FILES", [os.devnull if device_file else "/nowhere"])
    monkeypatch.delenv("STANDIN_STATE", raising=False)
    if stand_in:
        monkeypatch.setenv("STANDIN_STATE", "state")
    assert machines.is_rehearsal() == is_rehearsal


# The command line


def test_the_docs_list_the_steps_as_the_command_does():
    listed = [line.split()[:2] for line in command.run("--list", command=PROVE).stdout.splitlines()]
    docs = (command.ROOT / "docs/hardware-proof.md").read_text()
    assert listed == [[step.name, str(step.seconds)] for step in STEPS.values()]
    assert listed == [list(row) for row in re.findall(r"^\| `([\w-]+)` \| (\d+) s \|", docs, re.MULTILINE)]
    split = ",".join(re.findall(r"--steps (\S+)", docs.partition("## Ten-minute runs")[2]))
    assert set(split.split(",")) == set(STEPS)


@pytest.mark.parametrize(
    ("scenario", "arguments", "message"),
    [
        ("gpus=0", [], "lists no GPU"),
        ("", ["--steps", "quick,qiuck"], "there is no step 'qiuck'"),
        ("", ["--steps", "real-libraries"], "needs --sources"),
    ],
)
def test_what_keeps_it_from_starting(gpu_machine, scenario, arguments, message):
    done = command.run("results", *arguments, command=PROVE, env=gpu_machine(scenario))
    assert (done.returncode, message in done.stderr, os.listdir()) == (2, True, [])


def test_a_rehearsal_cannot_be_taken_for_hardware(gpu_machine, still_env):
    arguments = "results", "--steps", "quick,memcheck", "--python", still_env.python
    done = command.run(*arguments, command=PROVE, env=gpu_machine("gpus=2", **NO_TOOLKIT))
    assert (done.returncode, done.stdout) == (3, read("rehearsal-summary.txt")), done.stderr
    assert done.stdout.endswith("1 rehearsed, 1 skipped. Exit code 3.\n")
    assert "passed" not in done.stdout
    for path in Path("results").iterdir():
        assert path.name.startswith("rehearsal-")
        assert "REHEARSAL" in path.read_text() or '"hardware": false' in path.read_text()


def test_a_second_run_adds_to_the_first(gpu_machine):
    for _ in range(2):
        command.run("results", "--budget", 0, command=PROVE, env=gpu_machine())
    assert read("rehearsal-summary.txt").count(f"== {len(STEPS) - 1} not run. Exit code 3.") == 2
    assert "Not chosen: real-libraries\n" in read("rehearsal-summary.txt")


@pytest.mark.slow
def test_sigterm_keeps_the_partial_report_and_ends_every_process(gpu_machine, still_env, tmp_path):
    arguments = "results", "--steps", "quick,check", "--python", still_env.python
    with subprocess.Popen([*PROVE, *arguments], env=command.environment(gpu_machine("launch=hang"))) as proof:
        while not list((tmp_path / "state").glob("0.*")):  # until a context is open
            assert proof.poll() is None
            time.sleep(0.05)
        family = psutil.Process(proof.pid).children(recursive=True)
        proof.send_signal(signal.SIGTERM)
    assert proof.returncode == 3
    assert read("rehearsal-summary.txt").endswith("1 unfinished, 1 not run. Exit code 3.\n")
    assert '"verdict": "incomplete"' in read("rehearsal-output.txt")
    assert [process for process in family if is_alive(process.pid)] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "ending"), [("gpus=0", "1 skipped"), ("", "1 skipped"), ("fault=flip", "1 failed")]
)
def test_pytest_runs_the_same_steps_and_never_passes_a_rehearsal(gpu_machine, tmp_path, scenario, ending):
    arguments = "-m", "pytest", "-m", "gpu", "-k", "quick", "-p", "no:cacheprovider", "-q", "--basetemp", tmp_path / "t"
    done = command.run(*arguments, command=[sys.executable], cwd=command.ROOT, env=gpu_machine(scenario))
    assert done.stdout.splitlines()[-1].startswith(ending), done.stdout


# Each step


def test_quick_fails_on_a_wrong_answer(rehearse, still_env):
    outcome = rehearse("quick", "gpus=2 fault@1=flip lacks@0=processes", python=still_env.python)
    assert_failed(outcome, "gpu-wrong-answer", "nvrtc on cuda:1", "NVML did not tell of cuda:0")
    assert records("rehearsal-reports.jsonl")[0]["report"]["verdict"] == "fail"


@pytest.mark.nvcc
def test_check(rehearse):
    assert_rehearsed(rehearse("check"))
    assert command.report("show", "results/rehearsal-report.json").verdict == "pass"


@pytest.mark.slow
def test_check_fails_on_a_skipped_route(rehearse):
    assert_failed(rehearse("check", variables=NO_TOOLKIT), "nvcc on cuda:0")


@pytest.mark.nvcc
def test_deep(rehearse):
    assert_rehearsed(rehearse("deep", f"gpus=2 {SMALL}", {"TORCH_CUDA_ARCH_LIST": "9.0"}, deep_seconds=4))


@pytest.mark.nvcc
def test_driver_facts(rehearse):
    assert_rehearsed(rehearse("driver-facts", "total=8192"))
    facts = {record["fact"]: record["value"] for record in records("rehearsal-driver-facts.jsonl")}
    assert facts["forms of NVML's UUIDs"] == ["GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"]
    assert facts["cuDeviceGetUuid_v2"]["same digits as NVML's GPUs"] == [0]
    assert facts["before a context"]["memory"]["reserved"] == facts["cuDeviceTotalMem"] // 160
    assert [each["pid"] for each in facts["with a context"]["processes"]] == [facts["with a context"]["our pid"]]
    assert len(facts["with a second process"]["processes"]) == 2
    assert facts["loading another GPU's cubin"] == "CUDA_ERROR_NO_BINARY_FOR_GPU"
    assert facts["with no memory"]["cuMemGetInfo"] < 2 << 20
    assert facts["another process's context, with no memory"].endswith("CUDA_ERROR_OUT_OF_MEMORY")
    assert facts["that kernel again, with memory free"]["synchronize"] == "CUDA_SUCCESS"
    refused = [name for name, value in facts.items() if name.startswith("torch with") and value != "no error"]
    assert refused == ["torch with no memory: a tensor of 4 MiB"]
    assert 0 < facts["torch's probe attention"]["largest error"] < facts["torch's probe attention"]["tolerance"]


def test_the_scripts_name_only_functions_that_the_driver_has():
    """A function that is absent is recorded as a fact, so a rehearsal alone would let a misspelling through."""
    header = (standin.include_folder("cuda.h") / "cuda.h").read_text()
    names = {name for path in SCRIPTS.glob("*.py") for name in re.findall(r'"(cu[A-Z]\w+)"', path.read_text())}
    assert "cuModuleGetLoadingMode" in names
    assert [name for name in names if not re.search(rf"\b{name}\b", header)] == []


@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("tool", "scenario", "sanitizer", "status", "detail"),
    [
        ("memcheck", "", "", Status.REHEARSED, ""),
        ("racecheck", "", "", Status.REHEARSED, ""),
        ("racecheck", "", "refuses", Status.SKIPPED, "Device not supported"),
        ("memcheck", "", "finds", Status.FAILED, "1 error"),
        ("memcheck", "", "never-attaches", Status.FAILED, "clean summary"),
        ("memcheck", "fault=flip", "", Status.FAILED, "is wrong"),
    ],
)
def test_the_sanitizers(rehearse, tool, scenario, sanitizer, status, detail):
    outcome = rehearse(tool, scenario, {"FAKE_SANITIZER": sanitizer})
    assert (outcome.status, detail in str(outcome)) == (status, True), outcome


@pytest.mark.slow
def test_neighbour(rehearse, still_env):
    assert_rehearsed(rehearse("neighbour", "total=8192", python=still_env.python))


@pytest.mark.parametrize("name", ["neighbour", "driver-facts"])
def test_a_gpu_that_is_in_use_is_not_filled(rehearse, monkeypatch, tmp_path, name):
    monkeypatch.setattr(common, "SECONDS_TO_BECOME_IDLE", 0)
    assert rehearse(name, "tenant=500").status is Status.SKIPPED
    assert list((tmp_path / "state").glob("0.*")) == []


@pytest.mark.slow
def test_nccl(rehearse):
    assert_rehearsed(rehearse("nccl"))
    assert records("rehearsal-reports.jsonl")[0]["report"]["ranks"][0]["node"] == "<host>"


@pytest.mark.slow
def test_bad_input(rehearse):
    assert_rehearsed(rehearse("bad-input"))


@pytest.mark.slow
def test_failed_launch(rehearse, tmp_path):
    """The real runtime cannot start on the stand-in driver, so this nvcc links to the stand-in runtime."""
    nvcc = tmp_path / "toolkit/bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(
        f"#!{sys.executable}\nimport sys, pathlib\nfrom tests.support import careless\n"
        "code = 0 if 'code=sm_90' in ' '.join(sys.argv) else 209\n"
        "careless.module(pathlib.Path(sys.argv[-1]), f'-DFAILS_WITH={code}', static='-cudart=static' in sys.argv)"
    )
    nvcc.chmod(0o755)
    assert_rehearsed(rehearse("failed-launch", variables={"CUDA_HOME": nvcc.parents[1]}))


@pytest.mark.nvcc
def test_wrong_architecture(rehearse):
    assert_rehearsed(rehearse("wrong-architecture", variables={"CUDA_HOME": real.cuda_home()}))


@pytest.mark.slow
def test_real_libraries(rehearse, tmp_path):
    sources = rehearsal.write_sdists(tmp_path / "sources")
    variables = {**NO_TOOLKIT, "FAKE_CLUSTER": "stream", "MAX_JOBS": "2"}
    outcome = rehearse("real-libraries", SMALL, variables, sources=sources, deep_seconds=4)
    assert_rehearsed(outcome)
    assert "got a warning" in str(outcome)
    labels = [record["label"] for record in records("rehearsal-reports.jsonl")]
    assert labels == ["right", "wrong, audit", "wrong, probes", "right, deep"]


@pytest.mark.slow
def test_a_failed_build_costs_only_its_own_package_and_a_later_run_goes_on(environment, tmp_path):
    settings = Settings(environment.python, rehearsal.write_sdists(tmp_path / "sources"), tmp_path / "builds")
    obstacle = tmp_path / "builds/9.0/torch_scatter-2.1.2/dist"  # the wheel cannot be written
    obstacle.parent.mkdir(parents=True)
    obstacle.touch()

    def build(run):
        run.notes += builds.build_all(run, ["torch_scatter", "torch_cluster"], ["9.0"])["9.0"].modules

    proof = Runner(H100, settings, Results(Path("results"), rehearsal=True), math.inf)
    first = proof.run(Step("build", 300, build))
    assert_failed(first, "the build of torch_scatter for 9.0 ended with code 1")
    assert first.details[1:] == ("torch_cluster",)
    obstacle.unlink()
    second = proof.run(Step("build", 300, build))
    assert second.details == (
        "the build of torch_cluster for 9.0 is that of an earlier run",
        "torch_scatter",
        "torch_cluster",
    )
    assert read("rehearsal-output.txt").count("building 'torch_scatter._first_cuda'") == 1


def test_builds_that_run_out_of_time_are_stopped_and_are_no_pass(rehearse, tmp_path):
    slow_python = tmp_path / "python"
    slow_python.write_text("#!/bin/sh\nexec sleep 60\n")
    slow_python.chmod(0o755)
    outcome = rehearse("real-libraries", seconds=1, python=slow_python, sources=rehearsal.write_sdists(tmp_path / "in"))
    assert outcome.status is Status.FAILED
    assert str(outcome).count("did not finish in time") == 4


def test_real_libraries_needs_both_sources(rehearse, tmp_path):
    sources = rehearsal.write_sdists(tmp_path / "sources")
    next(sources.glob("torch_scatter*")).unlink()
    assert_failed(rehearse("real-libraries", sources=sources), "one torch_scatter-VERSION.tar.gz")


@pytest.mark.slow
def test_pre_flights_stop_in_time(rehearse, still_env, monkeypatch):
    monkeypatch.setattr(loops, "FEWEST_PRE_FLIGHTS", 1)
    assert_rehearsed(rehearse("pre-flights", seconds=8, python=still_env.python, pre_flights=10**6))
    assert f"{len(records('rehearsal-reports.jsonl'))} runs: median" in read("rehearsal-timings.txt")


def test_pre_flights_stop_at_the_first_alarm(rehearse, still_env):
    outcome = rehearse("pre-flights", "remap_pending=1", python=still_env.python)
    assert_failed(outcome, "gpu-remap-pending", "1 runs")


@pytest.mark.slow
def test_timings(rehearse):
    assert_rehearsed(rehearse("timings", timing_rounds=1))
    assert "on the stand-in driver | opening a context" in read("rehearsal-timings.txt")
    assert "real GPU" not in read("rehearsal-timings.txt")
