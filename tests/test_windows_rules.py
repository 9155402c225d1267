"""What is peculiar to Windows and can be tested anywhere: its rules, its redaction, and workers with no fork."""

import sys
from dataclasses import replace

import pytest

from envdoctor.gather.binaries import audit
from envdoctor.gather.system_windows import commit_room
from envdoctor.model.install import InstallState
from envdoctor.model.packages import LoadFault, Package, Torch
from envdoctor.model.steps import Step
from envdoctor.model.toolkit import Compiler, Toolkit
from envdoctor.platforms import processes
from envdoctor.platforms.shell import PowerShell
from envdoctor.probes.worker import calls
from envdoctor.repair import torch_wheels
from envdoctor.repair.actions import Build
from envdoctor.repair.building import recipe
from envdoctor.report.fixes import redacted_fix
from envdoctor.report.names import Identity, Redactor
from envdoctor.workers.replay import ReplayingWorker, Snapshot
from envdoctor.workers.supervisor import Supervisor

from .support.evidence import (
    GIB,
    HEALTHY,
    NVCC,
    TORCH,
    also,
    assert_fires_and_stays_quiet,
    extension,
    judged,
    system,
)

WINDOWS = system(windows=True, libc=None)
OPENMPS = InstallState(openmp_runtimes=("C:\\env\\torch\\lib\\libiomp5md.dll", "C:\\env\\Library\\bin\\libiomp5md.dll"))


def msvc(version):
    compiler = Compiler("cl", "msvc", version) if version else None
    return WINDOWS | {"toolkit": Toolkit(replace(NVCC, msvc=(1910, 1939)), (), compiler, compiler)}


def room(size):
    return system(windows=True, commit_room=size)


ROWS = [
    ("openmp-duplicate", WINDOWS | {"install": OPENMPS}, WINDOWS),
    ("paging-file-too-small", room(GIB), room(9 * GIB)),
    ("paging-file-too-small", room(0), room(None)),
    ("compiler-unsupported", msvc("19.40.33811"), msvc("19.39.33523")),
    ("compiler-unsupported", msvc("19.00.24215"), msvc("19.10.25017")),
    ("toolkit-missing", msvc(None), msvc("19.29.30133")),
]


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS)
def test_each_rule_fires_alone_and_stays_quiet(kind, fires, quiet):
    assert_fires_and_stays_quiet(kind, fires, quiet)


@pytest.mark.parametrize(
    ("kind", "step"),
    [
        ("paging-file-too-small", Step("import torch", "error", detail="OSError: [WinError 1455] Die Auslagerungsdatei ist zu klein")),
        ("openmp-duplicate", Step("import torch", "crashed", detail="exited with code 3", trace="OMP: Error #15: Initializing libiomp5md.dll")),
    ],
)  # fmt: skip
def test_a_failed_import_is_put_down_to_its_cause(kind, step):
    assert [(each.id, each.severity) for each in judged(steps=(step,), **WINDOWS).findings] == [(kind, "error")]


def test_a_missing_runtime_is_not_met_by_reinstalling_the_package():
    package = extension("lab", "1.0", LoadFault("library", "msvcp140.dll", "_C.pyd needs msvcp140.dll"))
    (finding,) = judged(**WINDOWS, **also(package)).findings
    assert finding.fix.endswith("vc_redist.x64.exe")


def test_a_missing_driver_gets_advice_for_windows():
    no_driver = {"driver": type(HEALTHY.driver)(), "gpus": (), "steps": (Step("load libcuda", "skipped"),)}
    assert "restart Windows" in judged(**WINDOWS, **no_driver).findings[0].fix


def test_a_cpu_torch_and_its_torchvision_are_replaced_from_pytorchs_index():
    """On Linux this very build is PyPI's."""
    packages = replace(TORCH, version="2.7.1"), extension("torchvision", "0.22.1", module="torchvision", targets=())
    report = judged(**WINDOWS, torch=Torch("2.7.1+cpu"), driver=replace(HEALTHY.driver, cuda="12.8"), packages=packages)
    installs = [line for each in report.findings for line in each.fix.splitlines() if " install " in line]
    assert "torch==2.7.1" in installs[0] and any("torchvision" in line for line in installs)
    assert all(line.endswith("--index-url https://download.pytorch.org/whl/cu126") for line in installs)


def test_only_the_cpu_build_comes_from_pypi_and_it_is_taken_where_there_is_no_gpu():
    bare = replace(HEALTHY, system=replace(WINDOWS["system"], nvidia_cards=0), torch=None, packages=())
    builds = torch_wheels.Machine(bare, (), None).builds()
    assert not builds[0].torch.cuda
    assert all(bool(build.index) == bool(build.torch.cuda) for build in builds)


@pytest.mark.parametrize(("version", "expected"), [("2.4.0", ["numpy-mismatch"]), ("2.4.1", [])])
def test_numpy_2_takes_a_later_torch_than_on_linux(version, expected):
    torch = replace(HEALTHY.torch, version=version, numpy_bridge=None)
    report = judged(**WINDOWS, torch=torch, packages=(replace(TORCH, version=version), Package("numpy", "2.1.0")))
    assert [each.id for each in report.findings] == expected


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        (msvc("19.39.33523"), f"CUDA_PATH={NVCC.home} "),
        (msvc("19.44.35211"), "rejects MSVC 19.44. In the Visual Studio Installer, add the newest MSVC build tools up to v14.39."),
        (msvc(None), "There is no cl.exe. Install the Build Tools"),
        (WINDOWS | {"toolkit": Toolkit()}, f'C++". Install CUDA Toolkit {HEALTHY.torch.cuda} from'),
    ],
)  # fmt: skip
def test_a_build_takes_the_machines_msvc_and_toolkit_or_says_what_to_install(machine, expected):
    text = recipe.text(Build("lab", "lab==1.0"), replace(HEALTHY, **machine), (), HEALTHY.torch)
    assert expected in text
    assert not any(word in text for word in ("CXX=", "g++", "conda-forge"))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["?:\\pagefile.sys"], None),
        (["C:\\pagefile.sys 0 0"], None),
        (["C:\\pagefile.sys 1024 1024", "D:\\pagefile.sys"], None),
        (None, None),
        ([], 2 * GIB),
        (["C:\\pagefile.sys 1024 4096"], 5 * GIB),
    ],
)
def test_only_a_paging_file_that_cannot_grow_is_a_limit(files, expected):
    assert commit_room(files, memory=16 * GIB, limit=17 * GIB, free=2 * GIB) == expected


ANN = Identity(frozenset(), frozenset({"C:\\Users\\Ann O'Neil", "C:\\Users\\ANNO'N~1"}), frozenset({"DESKTOP-7Q2"}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C:\\Users\\Ann O'Neil\\env", "~\\env"),
        ("c:/users/ann o'neil/env", "~/env"),
        ("'C:\\\\Users\\\\Ann O'Neil\\\\env'", "'~\\\\env'"),
        ("C:\\Users\\ANNO'N~1\\AppData", "~\\AppData"),
        ("file:///C:/Users/Ann%20O'Neil/env", "file:///~/env"),
        ("-I/mnt/c/Users/Ann O'Neil/env", "-I~/env"),
        ("/c/Users/Ann O'Neil/env", "~/env"),
        ("\\\\?\\C:\\Users\\Ann O'Neil", "\\\\?\\~"),
        ("D:\\USERS\\bo van der berg\\x.py", "D:\\USERS\\SOMEONE\\x.py"),
        ("C:\\Users\\BOVAND~1\\x.py", "C:\\Users\\SOMEONE\\x.py"),
        ("C:\\Users\\Ann O'Neil Jr\\x.py", "C:\\Users\\SOMEONE\\x.py"),
        ("in C:\\Users\\张伟, it fails", "in C:\\Users\\SOMEONE, it fails"),
        ("\\\\DESKTOP-7Q2\\share", "\\\\<host>\\share"),
        ("C:\\Program Files\\NVIDIA GPU Computing Toolkit", "C:\\Program Files\\NVIDIA GPU Computing Toolkit"),
    ],
)
def test_a_profile_is_hidden_in_each_spelling(text, expected):
    assert Redactor(ANN)(text) == expected


def test_a_redacted_fix_still_names_the_same_files():
    fix = "  " + PowerShell().command(["C:\\Users\\Ann O'Neil\\$env\\python.exe", "-m", "pip", "install", "a<2"], {})
    assert (
        redacted_fix(fix, Redactor(ANN), to_paste=False) == """  & "${HOME}\\`$env\\python.exe" -m pip install 'a<2'"""
    )


def test_a_crash_is_named_by_its_status():
    assert processes.describe_exit(0xC00000FD) == "killed by a stack overflow (0xC00000FD)"
    assert processes.describe_exit(3) == "exited with code 3"


def test_a_macos_binary_is_skipped_with_the_reason(tmp_path):
    (tmp_path / "_C.so").write_bytes(b"\xcf\xfa\xed\xfe" + bytes(100))
    assert "macOS" in audit.describe(str(tmp_path / "_C.so"), "_C.so", ()).unknown


def test_with_no_fork_a_copy_has_its_parents_state_and_no_process_is_wasted():
    supervisor = Supervisor()
    parent_id = ["sh", "-c", "echo $PPID"]
    try:
        parent = ReplayingWorker(Snapshot(supervisor, [sys.executable, "-S"]))
        path = [*sys.path, "/"]
        assert parent.call(60, calls.preload, [], path).passed
        own = parent.call(60, calls.run_tool, parent_id).value
        first, second = parent.fork(), parent.fork()
        assert first.call(60, calls.run_tool, parent_id).value == own
        assert second.call(60, calls.run_tool, parent_id).value != own
        assert second.call(60, calls.describe_python).value.path[-1] == "/"
        assert first.call(60, calls.run_tool, ["sh", "-c", "kill -KILL $PPID"]).detail == "killed by SIGKILL"
        assert parent.fork().call(60, calls.describe_python).passed
    finally:
        supervisor.close()
