"""envdoctor in a real Windows Python, with real Windows wheels, under Wine. The driver is the stand-in."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy
import pefile
import pytest

from envdoctor.gather.binaries import audit, dlls
from envdoctor.gather.binaries.pe import Pe
from envdoctor.platforms.shell import PowerShell
from envdoctor.probes.worker.results import Survey

from . import standin
from .support import command
from .support.files import write
from .support.indexes import CONFIGURED, Indexes
from .support.wine import HOME, POWERSHELL, Environment, Wine, linux_path, wheel, windows_path

pytestmark = pytest.mark.wine
SITE = HOME / "python/Lib/site-packages"


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("wine")
    machine = Wine(prefix)
    yield machine
    machine.shut_down()
    shutil.rmtree(prefix)


@pytest.fixture
def env():
    with tempfile.TemporaryDirectory(dir=HOME.parent) as folder:  # a hard link cannot leave its file system
        yield Environment(Path(folder, "env"))


@pytest.fixture(scope="session")
def windows_driver(tmp_path_factory):
    return standin.build_for_windows(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def gpus(wine, windows_driver, tmp_path):
    """Installs the driver. gpus("gpus=2") gives the variables of that scenario."""
    installed = [Path(shutil.copy(windows_driver / name, wine.system32)) for name in ("nvcuda.dll", "nvml.dll")]
    places = {"STANDIN_STATE": windows_path(tmp_path), "STANDIN_KERNELS": windows_path(windows_driver / "kernels.dll")}
    yield lambda scenario: {"STANDIN": scenario, **places}
    for path in installed:
        path.unlink()


@pytest.fixture(scope="session")
def bare_venv(wine, tmp_path_factory):
    """Has no torch. Its python.exe is a launcher, which starts the real one."""
    folder = windows_path(tmp_path_factory.mktemp("venv"))
    done = wine.python("-m", "venv", "--without-pip", folder)
    assert done.returncode == 0, done.stderr
    return folder


def build(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [standin.MINGW[0], "-x", "c", "-", "-x", "none", *flags, "-o", path], input=source, text=True, check=True
    )
    return path


def program(path, text):
    """It only prints this text."""
    build(path, f"int puts(const char*); int main() {{ puts({json.dumps(text)}); return 0; }}")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_healthy_torch_and_torchvision_pass_with_their_probes_run(wine, env, tmp_path):
    log = tmp_path / "imports"
    note = f"open({windows_path(log)!r}, 'a').write('x') if event == 'import' and said[0] == 'torch' else None"
    env.write("count.pth", f"import sys; sys.addaudithook(lambda event, said: {note})")
    result = wine.check("--python", env.path, "--output", "saved.md")
    assert (result.verdict, result.json["findings"]) == ("pass", [])
    assert result.statuses(route="torch") == result.statuses(route="torchvision") == {"passed"}
    assert result.step("build nvrtc")["detail"] == "NVRTC 12.9, sm_75"
    assert result.facts["system"]["os"] == "Windows 10"
    assert len(log.read_text()) <= 2  # once, unless the library asks for it before torch's own probes do
    assert wine.pythons() == []

    assert json.loads(wine.run("show", "saved.md", "--format", "json").stdout)["probes"] == result.json["probes"]
    assert wine.run("compare", "saved.md", "saved.md").returncode == 0


def test_a_torchvision_for_another_torch_is_named_with_a_fix_for_powershell(wine, env):
    env.install("torchvision", "0.20.1")
    result = wine.check("--quick", "--python", env.path)
    assert result.errors == [("extension-torch-mismatch", "torchvision")]
    finding = result.finding("extension-torch-mismatch")
    assert "_C.pyd needs c10::impl::device_guard_impl_registry, which this torch lacks" in finding["evidence"]
    assert f"  & '{env.path}\\python.exe' -m pip install" in finding["fix"]


def test_a_deleted_dll_is_named_with_its_owner(wine, env):
    (env.site / "torch/lib/asmjit.dll").unlink()
    result = wine.check("--python", env.path)
    assert result.errors == [("files-damaged", "torch")]
    assert "torch/lib/asmjit.dll is missing" in result.finding("files-damaged")["evidence"]


def test_a_cuda_wheel_with_no_code_for_the_target_is_named(wine, env):
    """PyPI has no CUDA torch for Windows. --quick never loads torch, so this one only says that it is such a build."""
    env.install("spconv_cu120")
    env.write("torch/version.py", "__version__ = '2.7.1+cu126'\r\ncuda = '12.6'\r\nhip = None\r\n")
    without_runtime = wine.check("--quick", "--python", env.path)
    assert "needs cudart64_12.dll" in without_runtime.text
    with wheel("nvidia_cuda_runtime_cu12") as runtime:
        env.write("torch/lib/cudart64_12.dll", runtime.read("nvidia/cuda_runtime/bin/cudart64_12.dll"))
    result = wine.check("--quick", "--python", env.path, "--target", "3.7", "--target", "8.6")
    found = [each for each in result.json["findings"] if each["id"] == "extension-missing-arch"]
    assert [(each["package"], len(each["devices"])) for each in found] == [("spconv-cu120", 1)]
    assert "sm_37" in found[0]["evidence"][0]
    assert "needs cudart64_12.dll" not in result.text


def test_a_failed_load_and_a_crash_are_named_in_any_package(wine, env, tmp_path):
    export = "__declspec(dllexport) int {}(void) {{ return 0; }}"
    helper = build(tmp_path / "elsewhere/helper.dll", export.format("added_later"), "-shared")
    for name in ("lacks_dll", "lacks_symbol"):
        build(
            env.site / name / "core.pyd",
            "int added_later(void); int f(void) { return added_later(); }",
            "-shared",
            helper,
        )
        env.write(f"{name}/__init__.py", "from . import core")
    build(env.site / "lacks_symbol/helper.dll", export.format("old"), "-shared")
    env.write("crashes/__init__.py", "import faulthandler; faulthandler._read_null()")
    shutil.rmtree(env.site / "torchvision")
    required = ["--require", "lacks_dll", "--require", "crashes"]
    result = wine.check("--python", env.path, *required, env={"WINEPATH": windows_path(helper.parent)})
    assert "core.pyd needs helper.dll" in result.step("import lacks_dll")["detail"]
    assert "elsewhere, but Python does not search PATH" in result.step("import lacks_dll")["detail"]
    assert result.step("import crashes")["detail"] == "killed by an access violation (0xC0000005)"
    assert "crashes\\__init__.py" in result.step("import crashes")["trace"]
    # Wine loads a file that lacks a symbol, and Windows does not. So only the audit can be asked.
    survey = Survey(
        "python.exe",
        "3.11",
        "",
        [],
        {},
        [],
        [str(wine.system32 / "kernel32.dll"), str(wine.system32 / "msvcrt.dll")],
        True,
    )
    process = dlls.DllProcess(survey)
    process.system = str(wine.system32)
    (fault,) = dlls.faults(str(env.site / "lacks_symbol/core.pyd"), process)
    assert fault.detail == f"core.pyd needs added_later, which {env.site}/lacks_symbol/helper.dll lacks"


def test_a_missing_visual_cxx_runtime_is_named(wine, env):
    for copy in env.folder.rglob("msvcp140.dll"):
        copy.unlink()
    aside = (wine.system32 / "msvcp140.dll").rename(wine.drive / "aside")
    try:
        result = wine.check("--python", env.path)
    finally:
        aside.rename(wine.system32 / "msvcp140.dll")
    assert result.errors == [("library-missing", "torch")]
    assert "needs msvcp140.dll" in result.finding("library-missing")["evidence"]
    assert "Visual C++ runtime" in result.finding("library-missing")["fix"]


def test_a_numpy_on_condas_mkl_brings_a_second_openmp(wine, env):
    shutil.copy(env.site / "torch/lib/libiomp5md.dll", env.folder / "Library/bin")
    env.write(next(env.site.glob("numpy-*/INSTALLER")), "conda")
    (env.folder / "conda-meta/libblas-3.9.0-35_h5709861_mkl.json").write_text("{}")
    evidence = wine.check("--quick", "--python", env.path).finding("openmp-duplicate")["evidence"]
    assert evidence.count("libiomp5md.dll") == 2


def test_the_gpu_path_runs_and_only_a_tcc_gpu_with_no_display_is_squeezed(wine, gpus, bare_venv):
    scenario = "gpus=3 total=1024 wddm@0=1 display@1=1"
    result = wine.check("--deep", "--duration", "2", "--python", bare_venv, env=gpus(scenario))
    assert result.errors == [("torch-missing", "torch")]
    assert {probe["device"] for probe in result.probes(route="nvrtc", status="passed")} == {
        "cuda:0",
        "cuda:1",
        "cuda:2",
    }
    assert [(probe["device"], probe["status"]) for probe in result.probes(op="memory_test")] == [("cuda:2", "passed")]
    reasons = [probe["detail"] for probe in result.probes(op="squeeze")]
    assert "WDDM" in reasons[0]
    assert reasons[1] == "it drives a display"
    assert result.facts["driver"]["libcuda"].lower() == "c:\\windows\\system32\\nvcuda.dll"
    assert [gpu["processes"] for gpu in result.facts["gpus"]] == [None, 0, 0]


def test_a_wrong_gpu_and_a_cpu_torch_beside_it_are_named(wine, gpus):
    result = wine.check("--quick", env=gpus("gpus=2 wddm=1 tenant=900 fault@1=flip"))
    statuses = result.statuses(device="cuda:0"), result.statuses(device="cuda:1")
    assert statuses == ({"passed"}, {"mismatch"}), result.step("build nvrtc")
    assert "--index-url https://download.pytorch.org/whl/cu" in result.finding("torch-cpu-only")["fix"]


def test_a_deadline_ends_a_worker_and_all_that_it_started(wine, bare_venv):
    script = f"""
import psutil, sys
from envdoctor.probes.worker import calls
from envdoctor.workers.supervisor import Supervisor
supervisor = Supervisor()
worker = supervisor.start({bare_venv + "/Scripts/python.exe"!r})
sleeper = "import subprocess as s, sys; s.Popen([sys.executable, '-c', 'import time; time.sleep(600)'], stdout=-3, stderr=-3)"
print(worker.call(60, calls.run_tool, [sys.executable, "-c", sleeper]).status)
print(worker.call(1, calls.run_tool, [sys.executable, "-c", "import time; time.sleep(600)"]).detail)
supervisor.close()
"""
    assert wine.python("-c", script).stdout.splitlines() == ["passed", "no answer within 1 s"]
    eventually(lambda: wine.pythons() == [])


def test_a_killed_doctor_leaves_no_process_and_no_file(wine, gpus, tmp_path):
    (tmp_path / "temp").mkdir()
    variables = command.environment({**wine.variables, **gpus("init=hang")})
    script = """
import os, sys, threading, envdoctor
from envdoctor.platforms import processes
def start(*words, start=processes.start, **settings):
    with starting:
        return start(*words, **settings)
processes.start, starting, os.environ["TEMP"] = start, threading.Lock(), sys.argv[1]
threading.Thread(target=envdoctor.check, kwargs={"quick": True}).start()
input()
with starting:  # a process that is just being made is in no job yet
    os._exit(9)
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        ["wine", HOME / "python/python.exe", "-c", script, windows_path(tmp_path / "temp")], env=variables, **pipes
    ) as doctor:
        eventually(lambda: list(tmp_path.glob("temp/*/*-nvrtc")))
        assert any("worker.serve" in line for line in wine.pythons())
        doctor.communicate(b"\n", timeout=60)
    eventually(lambda: wine.pythons() == [] and not list(tmp_path.glob("temp/*")))


@pytest.mark.parametrize(
    ("words", "expected"), [(["check", "--quick", "--timeout", "600"], "check-interrupted"), (["fix"], "Checking")]
)
def test_ctrl_c_ends_a_wait(wine, gpus, bare_venv, words, expected):
    variables = command.environment({**wine.variables, **gpus("init=hang")})
    line = ["wine", HOME / "python/python.exe", "-m", "envdoctor", *words, "--python", bare_venv]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(line, env=variables, text=True, **pipes) as doctor:
        eventually(lambda: list(wine.drive.glob("users/*/**/envdoctor-*/*-nvrtc")))
        doctor.send_signal(signal.SIGINT)
        said = doctor.communicate(timeout=20)[0]
    assert expected in said and "Plan" not in said and "Traceback" not in said
    assert wine.pythons() == []


def test_a_toolkit_and_msvc_are_found_where_their_installers_put_them(wine, env, tmp_path):
    """Neither installs under Wine. These programs only print what the real ones do."""
    for version in ("12.1", "11.8"):
        program(tmp_path / f"CUDA v{version}/bin/nvcc.exe", f"Cuda compilation tools, release {version}, V{version}.1")
    include = tmp_path / "CUDA v12.1/include"
    (include / "crt").mkdir(parents=True)
    (include / "cuda_runtime.h").touch()
    (include / "crt/host_config.h").write_bytes(b"#if _MSC_VER < 1910 || _MSC_VER >= 1940\r\n\r\n#error -- unsupported")
    studio = tmp_path / "Visual Studio"
    (studio / "VC/Auxiliary/Build").mkdir(parents=True)
    (studio / "VC/Auxiliary/Build/Microsoft.VCToolsVersion.default.txt").write_text("14.44.35207\n")
    program(
        studio / "VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64/cl.exe",
        "Microsoft (R) C/C++-Optimierungscompiler Version 19.44.35211 fuer x64",
    )
    installer = wine.drive / "Program Files (x86)/Microsoft Visual Studio"
    program(installer / "Installer/vswhere.exe", windows_path(studio))
    env.write("torch/version.py", "__version__ = '2.7.1+cu121'\ncuda = '12.1'\n")
    variables = {
        "CUDA_PATH": windows_path(tmp_path / "CUDA v12.1"),
        "WINEPATH": windows_path(tmp_path / "CUDA v11.8/bin"),
    }
    try:
        result = wine.check("--quick", "--python", env.path, env=variables)
    finally:
        shutil.rmtree(installer)
    assert (
        "MSVC 19.44.35211; with CUDA 12.1, nvcc takes 19.10 to 19.39"
        in result.finding("compiler-unsupported")["evidence"]
    )
    assert "CUDA_PATH has nvcc 12.1\nPATH has nvcc 11.8" in result.finding("cuda-home-conflict")["evidence"]


def test_a_compiler_in_the_current_folder_is_never_run(wine, tmp_path):
    """Windows itself looks there first, and a clone may hold any file. On PATH the same programs are found."""
    clone = tmp_path / "clone"
    source = 'int puts(const char*), creat(const char*, int); int main() { creat("ran", 0600); puts("19.44.35211"); }'
    compiler = build(clone / "bin/cl.exe", source)
    studio = "VC/Auxiliary/Build/Microsoft.VCToolsVersion.default.txt"
    copies = ["cl.exe", "nvcc.exe", "bin/nvcc.exe", "VC/Tools/MSVC/14.44/bin/Hostx64/x64/cl.exe"]
    write(clone, {studio: "14.44", **dict.fromkeys(copies, compiler.read_bytes())})
    script = """
import sys
from envdoctor.gather import toolkit
found = toolkit.read(sys.prefix)
print(found.selected and found.selected.origin, found.compiler and found.compiler.version)
"""
    done = wine.python("-c", script, cwd=clone)
    assert (done.stdout.split(), (clone / "ran").exists()) == (["None", "None"], False), done.stderr
    done = wine.python("-c", script, cwd=clone, env={"WINEPATH": windows_path(clone / "bin")})
    assert (done.stdout.split(), (clone / "ran").exists()) == (["PATH", "19.44.35211"], True), done.stderr


def files_of(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path: (path.read_bytes(), int(path.stat().st_mtime)) for path in found}


def test_fix_repairs_the_environment_that_it_runs_in_and_undoes_that(wine, env, tmp_path):
    """torch lies in the venv's base, since Wine takes minutes to copy it."""
    env.uninstall("torchvision")
    folder = tmp_path / "Zoë's env"
    base = env.folder / "python.exe"
    wine.python("-m", "venv", "--without-pip", "--system-site-packages", windows_path(folder), python=base)
    site = folder / "Lib/site-packages"
    with wheel("torchvision", "0.20.1") as old:
        old.extractall(site)
    (site / "torchvision-0.20.1.dist-info/INSTALLER").write_text("pip")
    with open(site / "torchvision-0.20.1.dist-info/RECORD", "a") as record:
        record.write("torchvision-0.20.1.dist-info/INSTALLER,,\n")
    before = files_of(folder)
    with contextlib.closing(Indexes(tmp_path)) as indexes:
        (indexes.root / CONFIGURED / "torchvision").mkdir()
        shutil.copy(next(HOME.glob("wheels/torchvision-0.22.1*")), indexes.root / CONFIGURED / "torchvision")
        inside = {"python": folder / "Scripts/python.exe", "env": indexes.variables | {"PIP_CONFIG_FILE": "nul"}}
        done = wine.run("fix", "--apply", "--yes", "--format", "json", timeout=600, **inside)
    report = json.loads(done.stdout)
    assert (done.returncode, report["plan"]["outcome"], report["findings"]) == (0, "applied", [])
    assert [step["summary"] for step in report["plan"]["steps"]] == ["Replace torchvision 0.20.1 with 0.22.1"]
    assert {probe["status"] for probe in report["probes"] if probe["route"] == "torchvision"} == {"passed"}
    assert sorted(path.name for path in (folder / ".envdoctor").iterdir()) == [".gitignore", "last"]

    assert wine.run("fix", "--undo", **inside).returncode == 0
    assert files_of(folder) == before and not (folder / ".envdoctor").exists()
    assert wine.pythons() == []


GUARDED = """
import ctypes, os, shutil, sys
from pathlib import Path
from pip._vendor.distlib.scripts import ScriptMaker
from envdoctor.model.facts import Python
from envdoctor.gather.install import fix_record
from envdoctor.repair.applying import guard
from envdoctor.repair.tools import Tools

prefix, tools = sys.argv[1], Tools(".")
python, dll = prefix + "\\Scripts\\python.exe", Path(prefix, "Lib/site-packages/large.dll")
maker = ScriptMaker(None, prefix + "\\Scripts")
maker.executable = python
maker.make("where = where:main")
dll.with_name("where.py").write_text("import sys; main = lambda: print(sys.prefix)")
shutil.copy(Path(sys.base_prefix, "msvcp140.dll"), dll)
with guard.Guard(prefix, tools) as held:
    print(fix_record.busy(prefix))
    with held.rehearsal(Python(python, prefix=prefix)) as copy:
        print(tools.run("", [copy.prefix + "\\Scripts\\where.exe"]).strip() == copy.prefix)
        ctypes.CDLL(str(dll))  # so that the copy's hard link to it cannot be deleted
    print(os.path.exists(copy.prefix), flush=True)
    with held.transaction():
        dll.rename(dll.with_name("~arge.dll"))  # as pip does
        dll.write_text("new")
        dll.chmod(0o444)
        tools.run("", [python, "-uc", "import time; print(); time.sleep(600)"], on_line=lambda line: os._exit(9))
"""
RECOVERING = """
import ctypes, sys
from envdoctor.repair.applying import guard
from envdoctor.repair.tools import Tools
ctypes.CDLL(sys.argv[1] + "/Lib/site-packages/~arge.dll")
with guard.Guard(sys.argv[1], Tools(".")) as held:
    print(held.recovered)
"""


def test_a_killed_apply_leaves_no_installer_and_is_put_right_while_its_files_are_in_use(wine, bare_venv, tmp_path):
    folder = shutil.copytree(linux_path(bare_venv), tmp_path / "my env")
    done = wine.python("-c", GUARDED, windows_path(folder))
    assert (done.returncode, done.stdout.split()) == (9, ["True", "True", "False"]), done.stderr
    eventually(lambda: wine.pythons() == [])
    assert wine.python("-c", RECOVERING, windows_path(folder)).stdout.strip() == "True"
    (dll,) = folder.glob("Lib/site-packages/*.dll")
    assert dll.read_bytes() == (HOME / "python/msvcp140.dll").read_bytes()


def test_explain_reads_a_log_as_powershell_saves_it(wine, tmp_path):
    log = 'OSError: [WinError 1455] The paging file is too small for this operation to complete. Error loading "C:\\e\\shm.dll"\r\n'
    (tmp_path / "Zoë.log").write_bytes(log.encode("utf-16"))
    done = wine.run("explain", windows_path(tmp_path / "Zoë.log"), "--no-check", "--format", "json")
    assert json.loads(done.stdout)["causes"][0]["id"] == "host-out-of-memory"


def test_data_takes_a_pattern_and_reads_under_its_limits(wine, tmp_path):
    features = numpy.ones((300_000, 3))  # enough to be unpacked into a mapping
    numpy.savez_compressed(tmp_path / "good[1].npz", x=features)
    features[7, 2] = numpy.nan
    numpy.savez_compressed(tmp_path / "bad.npz", x=features)
    done = wine.run("data", windows_path(tmp_path / "*.npz"))
    assert done.returncode == 1
    said = " ".join(done.stdout.split())  # where a line wraps depends on the length of the path
    assert "bad.npz: x[7, 2] is nan" in said and "All 2 files were checked" in said


def test_run_stops_at_an_invalid_input_in_a_child_and_leaves_no_process(wine, tmp_path):
    (tmp_path / "train.py").write_text(
        "import multiprocessing, time\n"
        "def work():\n"
        "    import torch\n"
        "    torch.nn.Embedding(3, 2)(torch.tensor([5]))\n"
        "if __name__ == '__main__':\n"
        "    multiprocessing.Process(target=work).start()\n"
        "    time.sleep(600)\n"
    )
    done = wine.run("run", windows_path(tmp_path / "train.py"))
    assert done.returncode == 1
    assert "data-embedding-out-of-range" in done.stderr and "train.py:4" in done.stderr, done.stderr
    assert wine.pythons() == []


def test_run_finds_a_command_in_scripts_and_names_its_crash_by_the_status(wine, bare_venv):
    site = Path(linux_path(bare_venv), "Lib/site-packages")
    (site / "crash.py").write_text("import faulthandler\nfaulthandler._read_null()")
    make = "import sys; from pip._vendor.distlib.scripts import ScriptMaker as M; M(None, sys.argv[1]).make('go = crash:f')"
    wine.python("-c", make, bare_venv + "/Scripts")
    done = wine.run("run", "--python", bare_venv, "go")
    assert "an access violation (0xC0000005)" in done.stderr and "crash.py:2" in done.stderr, done.stderr


CARELESS = """
#include <Python.h>
void standinLaunch(int);
static PyObject* launch(PyObject* self, PyObject* none) { standinLaunch(209); Py_RETURN_NONE; }
static PyMethodDef methods[] = {{"launch", launch, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "careless", 0, -1, methods};
PyMODINIT_FUNC PyInit_careless(void) { return PyModule_Create(&module); }
"""


def test_watch_sees_a_launch_that_failed_in_the_runtimes_dll(wine, tmp_path):
    runtime, source = tmp_path / "cudart64_12.dll", command.ROOT / "tests/standin/libcudart.cpp"
    subprocess.run([standin.MINGW[0], "-shared", "-static", "-x", "c++", source, "-o", runtime], check=True)
    python = ["-DMS_WIN64", f"-I{HOME}/python/include", HOME / "python/python311.dll"]
    build(tmp_path / "careless.pyd", CARELESS, "-shared", runtime, *python)
    (tmp_path / "cell.py").write_text("import torch, careless, envdoctor\nwith envdoctor.watch():\n  careless.launch()")
    assert "careless.launch returned with CUDA error 209 unchecked" in wine.python(tmp_path / "cell.py").stderr


def test_redirected_output_loses_no_letter_and_names_no_user_or_machine(wine, tmp_path):
    script = """
import os, socket
from envdoctor.report import names, streams
redact = names.Redactor(names.Identity.current())
streams.write(redact(f"{os.environ['USERPROFILE'].upper()}/données/模型 on {os.environ['COMPUTERNAME']}:"))
"""
    (tmp_path / "say.py").write_text(script, encoding="utf-8")
    assert wine.python(tmp_path / "say.py").stdout == "~/données/模型 on <host>:"
    assert "check" in wine.run("--help", errors="replace").stdout


def test_powershell_passes_every_word_on_as_it_is(tmp_path):
    program = tmp_path / "it's $here/echo"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$A" "${B-unset}" "$@"')
    program.chmod(0o755)
    words = ["numpy<2", "a b", "$(x)", "`n", "it\u2019s", "@x", "a,b", "-Ia.b", "--index-url=https://x/y", "C:\\a\\", "1.10", "#", "a;b", "torch==2.7.1+cu126"]  # fmt: skip
    shell = PowerShell()
    lines = [
        shell.export({"A": "mine", "B": "b"}),
        shell.unset("B"),
        shell.command([str(program), *words], {"A": "8.6;9.0 '$x"}),
        shell.on_success(shell.command(["/bin/false"], {"A": "a", "B": "b"}), shell.command([str(program)], {})),
        shell.on_success(shell.in_folder(str(program.parent), "./echo"), "/bin/pwd"),
        shell.in_folder("absent", shell.command([str(program)], {})),
    ]
    script = "\n".join(lines)
    (tmp_path / "fix.ps1").write_text(script, encoding="utf-8")
    variables = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1, "DOTNET_ROOT": HOME / "powershell/lib/dotnet", "HOME": tmp_path, "POWERSHELL_TELEMETRY_OPTOUT": 1, "POWERSHELL_UPDATECHECK": "Off"}  # fmt: skip
    done = command.run("-NoProfile", "-File", tmp_path / "fix.ps1", command=[POWERSHELL], env=variables, input="")
    assert done.stdout.splitlines() == ["8.6;9.0 '$x", "unset", *words, "mine", "unset", os.getcwd()], done.stderr


@pytest.mark.parametrize("name", ["torch/lib/c10.dll", "torchvision/_C.pyd"])
def test_the_reader_agrees_with_pefile(name):
    ours, theirs = Pe(str(SITE / name)), pefile.PE(str(SITE / name))
    imports = [
        (entry.dll.decode().lower(), each.name) for entry in theirs.DIRECTORY_ENTRY_IMPORT for each in entry.imports
    ]
    # pefile cuts a name at 512 bytes.
    assert [(dll, symbol.encode()[:512]) for dll in ours.needed for symbol in ours.imported_from(dll)] == imports
    exported = [each.name.decode() for each in theirs.DIRECTORY_ENTRY_EXPORT.symbols if len(each.name) < 512]
    assert all(map(ours.exports, exported))
    assert not any(ours.exports(symbol + "x") for symbol in exported)


def test_no_damage_crashes_the_audit(tmp_path):
    whole, chance = (SITE / "torchvision/image.pyd").read_bytes(), random.Random(1)
    survey = Survey("python.exe", "3.11", "", [], {}, [], [], True)
    imports = Pe(str(SITE / "torchvision/image.pyd")).section(".rdata")
    for number in range(300):
        content = bytearray(whole)
        for _ in range(20):
            content[chance.choice([chance.randrange(2, 1024), imports.offset + chance.randrange(imports.size)])] = (
                chance.randrange(256)
            )
        path = tmp_path / f"{number}.pyd"
        path.write_bytes(content)
        binary = audit.audit(str(path), "damaged", dlls.DllProcess(survey))
        assert binary.targets is not None or binary.unknown or binary.faults
    (tmp_path / "cut.pyd").write_bytes(whole[:50_000])
    assert audit.audit(str(tmp_path / "cut.pyd"), "cut", dlls.DllProcess(survey)).has("truncated")
