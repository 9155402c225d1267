"""torch's foundations: small environments with real shared libraries, read and judged in this process."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from envdoctor.gather import install, packages
from envdoctor.gather.binaries import loader
from envdoctor.model import codec
from envdoctor.model.install import (
    DamagedFile,
    HiddenTorch,
    InstallState,
    LibraryFault,
    Provider,
    StaleBuild,
    UnmetRequirement,
    UnusableSetuptools,
)
from envdoctor.model.options import Options
from envdoctor.model.steps import Step
from envdoctor.probes.worker import survey
from envdoctor.probes.worker.results import Survey
from envdoctor.report.names import Identity
from envdoctor.report.redaction import redacted

from .support import command, real
from .support.evidence import HEALTHY, also, assert_fires_and_stays_quiet, extension, judged
from .support.user_envs import C10, SUFFIX, c10, shared

TORCH = Provider("torch", "2.5.1")
NCCL = Provider("nvidia-nccl-cu12", "2.21.5")
LIBNCCL = "nvidia/nccl/lib/libnccl.so.2"
OLD_TRITON = UnmetRequirement("triton", "==3.1.0", TORCH, "torch", Provider("triton", "2.2.0"))
NO_SYMBOL = LibraryFault("symbol", "/env/libnccl.so.2", "ncclCommResume", "libtorch_cuda.so", NCCL)
OLD_CUDNN = LibraryFault("cudnn-version", "/env/libcudnn.so.9", "9.8.0", "torch", Provider("cudnn", "9.1", True), False)
IMPORTED = {"steps": (Step("import torch", "passed"),)}


def state(**amiss):
    return {"install": InstallState(**amiss)}


# fmt: off
ROWS = [
    ("library-unfit", state(library_faults=(NO_SYMBOL,)), state(library_faults=(NO_SYMBOL,)) | IMPORTED),
    ("library-unfit", state(library_faults=(OLD_CUDNN,)) | IMPORTED, state(library_faults=(OLD_CUDNN,)) | {"torch": replace(HEALTHY.torch, cudnn=90100)}),
    ("torch-library-unusable", state(library_faults=(replace(NO_SYMBOL, provider=None),)), state(library_faults=(replace(NO_SYMBOL, provider=None),)) | IMPORTED),
    ("files-overwritten", state(damaged=(DamagedFile(LIBNCCL, "overwritten", NCCL, "torch", Provider("nvidia-nccl-cu11", "2.21.5")),)), {}),
    ("files-damaged", state(damaged=(DamagedFile(LIBNCCL, "missing", NCCL, "torch"),)), {}),
    ("requirement-conflict", state(unmet=(OLD_TRITON,)), {}),
    ("requirement-missing", state(unmet=(replace(OLD_TRITON, installed=None),)), {}),
    ("torch-in-user-site", state(hidden_torch=HiddenTorch("user-site", TORCH, "/home/a/.local")), {}),
    ("torch-over-conda", state(hidden_torch=HiddenTorch("pip", Provider("pytorch", "2.7.1", True), "/env")), {}),
    ("setuptools-unusable", state(setuptools=UnusableSetuptools("pkg_resources", "84.0.0")), {}),
    ("jit-lock-stale", state(stale_locks=("/cache/ops/lock",)), {}),
    ("fix-interrupted", state(half_fixed=True), {}),
    ("jit-build-stale", state(stale_builds=(StaleBuild("/cache/ops", "ops.so needs c10::removed(int)"),)), {}),
]
# fmt: on


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS, ids=[row[0] for row in ROWS])
def test_fires_and_stays_quiet(kind, fires, quiet):
    assert_fires_and_stays_quiet(kind, fires, quiet)


def told(report):
    return [(finding.severity, finding.id, finding.package) for finding in report.findings]


def test_a_failed_import_is_blamed_on_a_requirement_only_if_its_error_points_there():
    def blamed(detail, *folders):
        trace = "\n".join(f'  File "/env/{folder}/__init__.py", line 1' for folder in folders)
        step = Step("import torchvision", "error", detail=detail, trace=trace)
        vision = extension("torchvision", "0.20.1", module="torchvision")
        return told(judged(steps=(step,), **also(vision), **state(unmet=(OLD_TRITON,))))

    triton = [("error", "requirement-conflict", "triton")]
    assert blamed("ModuleNotFoundError: No module named 'triton.backends'", "torch") == triton
    assert blamed("TypeError: no", "torchvision", "triton") == triton
    assert blamed("TypeError: no", "triton", "torchvision") == [
        ("error", "extension-import-failed", "torchvision"),
        ("warning", "requirement-conflict", "triton"),
    ]


def test_an_extension_is_never_told_to_move_what_torch_pins():
    unmet = UnmetRequirement(
        "triton", "==2.0", Provider("ops", "1"), "ops", Provider("triton", "3.1"), ("==3.1",), True
    )
    assert "pip" not in judged(**state(unmet=(unmet,))).findings[0].fix
    unpinned = replace(unmet, others_ask=(">=2",), pinned_by_torch=False)
    assert judged(**state(unmet=(unpinned,))).findings[0].fix.endswith("'triton==2.0,>=2'")


def test_condas_torch_comes_back_as_the_same_build_with_either_tool():
    def commands(tool):
        hidden = HiddenTorch("pip", Provider("pytorch", "2.7.1", True, "cuda126_1"), "/env")
        report = judged(python=replace(HEALTHY.python, conda=tool), **state(hidden_torch=hidden))
        return report.findings[0].fix.splitlines()[2:]

    assert commands("conda") == ["  conda install -p /env -c conda-forge --force-reinstall pytorch=2.7.1=cuda126_1"]
    assert commands("micromamba") == [
        "  micromamba remove -p /env --force pytorch",
        "  micromamba install -p /env -c conda-forge pytorch=2.7.1=cuda126_1",
    ]


def test_paths_are_redacted_in_the_facts_and_still_work_in_the_fix():
    home = "/data/people/marguerite"
    amiss = state(
        library_faults=(replace(NO_SYMBOL, library=f"{home}/libnccl.so.2"),),
        hidden_torch=HiddenTorch("user-site", TORCH, f"{home}/.local"),
        stale_locks=(f"{home}/ops/lock",),
        stale_builds=(StaleBuild(f"{home}/ops", "detail"),),
    )
    report = redacted(judged(**amiss), who=Identity(frozenset({"marguerite"}), frozenset({home}), frozenset()))
    assert "marguerite" not in codec.dumps(report)
    assert any(finding.fix.endswith("\n  rm ~/ops/lock") for finding in report.findings)


@pytest.fixture(autouse=True)
def _own_folders(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("TORCH_EXTENSIONS_DIR", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)


def examine(user_env, *ahead, **more):
    """The report of --quick. `ahead` has folders that come before the environment's own."""
    loader.names_in.cache_clear()
    loader.open_elf.cache_clear()
    libraries = [path for path in survey.loaded_libraries() if path.startswith(("/lib", "/usr/lib"))]
    path = [*map(str, ahead), str(user_env.site)]
    described = {"prefix": str(user_env.folder), "path": path, "editable": {}, "libraries": libraries}
    surveyed = Survey(**survey.describe() | described)
    inventory = packages.read(surveyed, [])
    python = replace(HEALTHY.python, executable=str(user_env.python))
    return judged(
        python=python, torch=inventory.torch, packages=inventory.packages, install=install.read(surveyed), **more
    )


def wheel(user_env, name, version, files=None, requires=()):
    """Install these files over whatever is there, and list them with their sizes."""
    placed = {path: user_env.place(path, built) for path, built in (files or {}).items()}
    folder = user_env.register(name, version, "none", "".join(f"Requires-Dist: {each}\n" for each in requires))
    rows = [f"{path},sha256=x,{file.stat().st_size}\n" for path, file in placed.items()]
    (folder / "RECORD").write_text("".join(rows))


def nccl(*symbols, padding=0):
    source = "".join(f'extern "C" void {symbol}() {{}}' for symbol in symbols)
    return shared("libnccl.so.2", f"{source} char padding[{padding + 1}] = {{1}};")


def add_torch(user_env, library, folder, symbol, *requires):
    """A torch that links to `library`, looks for it in `folder`, and calls `symbol`."""
    user_env.add_torch("2.5.1+cu124", "12.4")
    source = f'extern "C" void {symbol}(); void call() {{ {symbol}(); }}'
    python = shared("libtorch_python.so", source, c10(), library, f"-Wl,-rpath,$ORIGIN:$ORIGIN/../../{folder}")
    user_env.place("torch/lib/libtorch_python.so", python)
    user_env.place(f"torch/_C{SUFFIX}", shared(f"_C{SUFFIX}", "", python, "-Wl,-rpath,$ORIGIN/lib"))
    user_env.register("torch", "2.5.1", metadata="".join(f"Requires-Dist: {each}\n" for each in requires))


@pytest.fixture
def healthy(user_env):
    """A torch that needs NCCL, which it pins through another distribution's extra."""
    library = nccl("ncclCommResume", padding=50_000)
    add_torch(user_env, library, "nvidia/nccl/lib", "ncclCommResume", "cuda-toolkit[nccl]", "old; python_version < '3'")
    extras = ["nvidia-nccl-cu12==2.27.*; extra == 'nccl'", "nvidia-npp; extra == 'npp'"]
    wheel(user_env, "cuda-toolkit", "12.4", requires=extras)
    wheel(user_env, "nvidia-nccl-cu12", "2.27.3", {LIBNCCL: library})
    assert told(examine(user_env)) == []
    return user_env


def uninstall(user_env, name):
    (folder,) = user_env.site.glob(f"{name.replace('-', '_')}-*.dist-info")
    for row in (folder / "RECORD").read_text().splitlines():
        (user_env.site / row.partition(",")[0]).unlink()
    folder.rename(folder.with_name("~gone"))


def test_an_overwritten_library_is_one_error_on_the_wheel_that_did_it(healthy):
    wheel(healthy, "nvidia-nccl-cu11", "2.18.1", {LIBNCCL: nccl()})
    failed = (Step("import torch", "error", detail="ImportError: undefined symbol: ncclCommResume"),)
    for more in ({}, {"steps": failed}, {"options": Options(depth="quick", require=("torch",))}):
        report = examine(healthy, **more)
        assert told(report) == [("error", "files-overwritten", "nvidia-nccl-cu11")]
    assert "uninstall -y nvidia-nccl-cu11" in report.findings[0].fix
    assert report.findings[0].fix.endswith("nvidia-nccl-cu12==2.27.3")


def test_an_overwritten_library_that_has_every_symbol_is_a_warning(healthy):
    wheel(healthy, "nvidia-nccl-cu13", "2.30.7", {LIBNCCL: nccl("ncclCommResume")})
    assert told(examine(healthy)) == [("warning", "files-overwritten", "nvidia-nccl-cu13")]


def test_torchs_own_copy_may_lie_over_another(healthy):
    own = nccl("ncclCommResume", padding=50_000)
    wheel(healthy, "nvidia-nccl-cu11", "2.18.1", {LIBNCCL: nccl()})
    healthy.add_extension("ops", metadata="Requires-Dist: nvidia-nccl-cu11")
    healthy.place(LIBNCCL, own)
    assert told(examine(healthy)) == []


def test_a_wheel_against_the_pin_is_an_error_only_if_it_lacks_a_symbol(healthy):
    uninstall(healthy, "nvidia-nccl-cu12")
    wheel(healthy, "nvidia-nccl-cu12", "2.18.1", {LIBNCCL: nccl()})
    report = examine(healthy)
    assert told(report) == [("error", "requirement-conflict", "nvidia-nccl-cu12")]
    assert report.findings[0].fix.endswith("pip install 'nvidia-nccl-cu12==2.27.*'")
    wheel(healthy, "nvidia-nccl-cu12", "2.18.1", {LIBNCCL: nccl("ncclCommResume")})
    assert told(examine(healthy)) == [("warning", "requirement-conflict", "nvidia-nccl-cu12")]


def test_an_absent_wheel_or_file_is_blamed_on_that_wheel(healthy):
    (healthy.site / LIBNCCL).rename(healthy.site / "aside")
    assert told(examine(healthy)) == [("error", "files-damaged", "nvidia-nccl-cu12")]
    (healthy.site / "aside").rename(healthy.site / LIBNCCL)
    uninstall(healthy, "nvidia-nccl-cu12")
    assert told(examine(healthy)) == [("error", "requirement-missing", "nvidia-nccl-cu12")]


def test_a_library_that_is_cut_short_is_blamed_on_its_wheel(healthy):
    os.truncate(healthy.site / LIBNCCL, 1000)
    assert told(examine(healthy)) == [("error", "files-damaged", "nvidia-nccl-cu12")]


@pytest.mark.parametrize(("module", "name"), [("triton", "triton"), ("PIL", "pillow")])
def test_an_import_that_lacks_a_requirement_is_one_finding(module, name):
    step = Step("import torchvision", "error", detail=f"ModuleNotFoundError: No module named {module!r}")
    vision = extension("torchvision", "0.20.1", module="torchvision")
    report = judged(steps=(step,), **also(vision), **state(unmet=(replace(OLD_TRITON, name=name, installed=None),)))
    assert told(report) == [("error", "requirement-missing", name)]


def test_a_library_that_was_only_stripped_is_whole(healthy):
    healthy.place(LIBNCCL, nccl("ncclCommResume"))
    assert told(examine(healthy)) == []


def test_a_missing_module_counts_and_a_missing_test_does_not(healthy):
    files = [healthy.write(f"torch/{name}.py") for name in ("nn/conv", "testing/common")]
    healthy.register("torch", "2.5.1")
    files[1].unlink()
    assert told(examine(healthy)) == []
    files[0].unlink()
    assert told(examine(healthy)) == [("warning", "files-damaged", "torch")]


@pytest.fixture
def with_cudnn(user_env):
    """with_cudnn(version) installs that cuDNN under a torch that was compiled against 9.8."""
    library = shared("libcudnn.so.9", 'extern "C" void cudnnCreate() {}')
    add_torch(user_env, library, "nvidia/cudnn/lib", "cudnnCreate", "nvidia-cudnn-cu12")
    user_env.write("torch/include/caffe2/core/macros.h", '  {"CUDNN_VERSION", "9.8.0"}, \\\n')
    names = ("libcudnn.so.9", "libcudnn_ops.so.9", "libcudnn_unheard_of.so.9")
    files = {f"nvidia/cudnn/lib/{name}": library for name in names}
    return lambda version: wheel(user_env, "nvidia-cudnn-cu12", version, files)


@pytest.mark.parametrize(("version", "expected"), [("9.8.0.1", []), ("9.10.2", []), ("9.7.1", ["library-unfit"])])
def test_cudnn_is_as_new_as_torch_was_compiled_against(user_env, with_cudnn, version, expected):
    with_cudnn(version)
    assert told(examine(user_env)) == [("error", kind, "nvidia-cudnn-cu12") for kind in expected]


def test_a_part_of_cudnn_that_is_cut_short_is_an_error_though_torch_imports(user_env, with_cudnn):
    with_cudnn("9.8.0")
    os.truncate(user_env.site / "nvidia/cudnn/lib/libcudnn_unheard_of.so.9", 1000)
    assert told(examine(user_env, **IMPORTED)) == [("warning", "files-damaged", "nvidia-cudnn-cu12")]
    os.truncate(user_env.site / "nvidia/cudnn/lib/libcudnn_ops.so.9", 1000)
    assert told(examine(user_env, **IMPORTED)) == [("error", "files-damaged", "nvidia-cudnn-cu12")]


def test_cusolver_is_needed_though_torch_imports(user_env):
    solver = shared("libcusolver.so.99", 'extern "C" void cusolverDnCreate() {}')
    user_env.add_torch("2.5.1", "12.4").register("torch", "2.5.1", metadata="Requires-Dist: nvidia-cusolver-cu12")
    user_env.place("torch/lib/libtorch_cuda_linalg.so", shared("libtorch_cuda_linalg.so", "", solver))
    assert told(examine(user_env, **IMPORTED)) == [("error", "requirement-missing", "nvidia-cusolver-cu12")]
    wheel(user_env, "nvidia-cusolver-cu12", "11.7", {"nvidia/cusolver/lib/libcusolver.so.99": solver})
    assert told(examine(user_env, **IMPORTED)) == []


def conda_package(user_env, name, *files):
    (user_env.folder / "conda-meta").mkdir(exist_ok=True)
    (user_env.folder / f"conda-meta/{name}-0.json").write_text(json.dumps({"files": files}))


def test_condas_mkl_is_named_for_a_symbol_and_for_a_file(user_env):
    mkl = shared("libmkl_core.so.2", 'extern "C" void iJIT_NotifyEvent() {}')
    add_torch(user_env, mkl, "../..", "iJIT_NotifyEvent")
    user_env.write("torch-2.5.1.dist-info/INSTALLER", "conda")
    user_env.place("../../libmkl_core.so.2", mkl)
    conda_package(user_env, "pytorch-2.5.1")
    conda_package(user_env, "mkl-2024.2.2", "lib/libmkl_core.so.2")
    assert told(examine(user_env)) == []
    installed = user_env.place("../../libmkl_core.so.2", shared("libmkl_core.so.2"))
    report = examine(user_env)
    assert told(report) == [("error", "library-unfit", "mkl")]
    assert report.findings[0].fix.endswith("'mkl<2024.1'")
    installed.unlink()
    assert told(examine(user_env)) == [("error", "files-damaged", "mkl")]


def test_a_conda_library_whose_modules_pip_has_taken_is_damaged(healthy):
    healthy.write("torch-2.5.1.dist-info/INSTALLER", "conda")
    conda_package(healthy, "pytorch-2.5.1")
    conda_package(healthy, "mmcv-2.1.0")
    assert told(examine(healthy)) == []
    healthy.write("mmcv/ops/csrc/common.h")
    assert told(examine(healthy)) == [("warning", "files-damaged", "mmcv")]


def test_only_the_requirements_that_matter_are_followed(healthy):
    wheel(healthy, "website", "1.0", requires=["flask"])
    wheel(healthy, "opencv-python-headless", "4.8")
    wheel(healthy, "helper", "1.0")
    healthy.add_extension(
        "ops", metadata="Requires-Dist: opencv-python\nRequires-Dist: helper\nRequires-Dist: a >=1.*x"
    )
    assert told(examine(healthy)) == []
    wheel(healthy, "helper", "1.0", requires=["einops>=0.7", "yacs"])
    report = examine(healthy)
    assert told(report) == [("warning", "requirement-missing", "ops")]
    assert report.findings[0].fix.endswith("pip install 'einops>=0.7' yacs")


def test_a_cpu_build_over_a_gpu_build_is_named(healthy):
    wheel(healthy, "runtime-gpu", "1.0", {"runtime/core.so": nccl(padding=50_000)})
    wheel(healthy, "runtime", "1.0", {"runtime/core.so": nccl()})
    assert told(examine(healthy)) == [("warning", "files-overwritten", "runtime")]


def test_pips_torch_over_condas(healthy):
    conda_package(healthy, "python-3.11.9")
    assert told(examine(healthy)) == []
    conda_package(healthy, "pytorch-2.1.0")
    assert told(examine(healthy)) == [("warning", "torch-over-conda", "torch")]


def test_a_torch_in_the_user_site_matters_only_if_it_hides_one(healthy, tmp_path, monkeypatch):
    monkeypatch.setattr("site.USER_BASE", str(healthy.folder))
    environment = type(healthy)(tmp_path / "other")
    assert told(examine(environment, healthy.site)) == []
    environment.add_torch()
    assert told(examine(environment, healthy.site)) == [("warning", "torch-in-user-site", "torch")]
    environment.add_extension("ops", source="int f() { return c10::removed(1); }")
    assert told(examine(environment, healthy.site)) == [("error", "torch-in-user-site", "torch")]


@pytest.mark.parametrize(
    ("pkg_resources", "unusable"),
    [
        (None, True),
        ("from pkg_resources.extern.packaging import version as _version", True),
        ("from pkg_resources.extern import packaging", False),
        ("import packaging.version", False),
    ],
)
def test_setuptools_has_what_cpp_extension_imports(healthy, pkg_resources, unusable):
    healthy.write("setuptools/__init__.py")
    healthy.register("setuptools", "70.0.0")
    if pkg_resources:
        healthy.write("pkg_resources/__init__.py", pkg_resources)
    healthy.write("torch/utils/cpp_extension.py", "\nimport setuptools\n")
    assert told(examine(healthy)) == []
    healthy.write("torch/utils/cpp_extension.py", "\nimport setuptools\nfrom pkg_resources import packaging\n")
    assert told(examine(healthy)) == ([("warning", "setuptools-unusable", "setuptools")] if unusable else [])


def jit_folder(tmp_path, accelerator="cu124"):
    folder = tmp_path / f"cache/torch_extensions/py3{sys.version_info.minor}_{accelerator}/ops"
    folder.mkdir(parents=True)
    return folder


def test_a_lock_is_stale_if_this_torch_waits_on_it_and_no_process_holds_it(healthy, tmp_path):
    healthy.write("torch/utils/cpp_extension.py", "build_folder\nFileBaton(lock)")
    (jit_folder(tmp_path, "cu118") / "lock").touch()
    with open(jit_folder(tmp_path) / "lock", "w"):
        assert told(examine(healthy)) == []
    report = examine(healthy)
    assert told(report) == [("warning", "jit-lock-stale", None)]
    healthy.write("torch/utils/cpp_extension.py", "build_folder\nFileLock(lock)")
    assert told(examine(healthy)) == []
    real.follow(report.findings[0].fix, command.environment())
    assert [lock.parts[-3][-5:] for lock in tmp_path.glob("cache/*/*/ops/lock")] == ["cu118"]


def test_a_build_is_stale_if_it_cannot_load_and_ninja_would_keep_it(healthy, tmp_path):
    folder = jit_folder(tmp_path)
    healthy.write("torch/utils/cpp_extension.py", "build_folder")
    header = healthy.write("torch/include/ATen/ATen.h")
    (folder / "build.ninja").write_text(f"cflags = -isystem {healthy.site}/torch/include")

    def found(function, header_date):
        (folder / "ops.so").write_bytes(
            shared("ops.so", f"{C10} int f() {{ return {function}(1); }}", c10()).read_bytes()
        )
        os.utime(folder / "ops.so", (2000, 2000))
        os.utime(header, (header_date, header_date))
        return told(examine(healthy))

    assert found("c10::removed", 1000) == [("warning", "jit-build-stale", None)]
    assert found("c10::removed", 3000) == found("c10::known", 1000) == []


@pytest.mark.conda
def test_real_nvidia_wheels_are_named_and_their_fixes_work(user_env, machine):
    def pip(*wanted):
        subprocess.run([user_env.python, "-m", "pip", "install", "-q", "--no-deps", *wanted], check=True)

    def check():
        return command.check("--quick", "--python", user_env.python, env=machine())

    user_env.remove_pip()
    subprocess.run([user_env.python, "-m", "ensurepip"], check=True, capture_output=True)
    pins = ["nvidia-nvjitlink-cu12==12.8.93", "nvidia-nvtx-cu12==12.8.90"]
    add_torch(user_env, shared("libnvJitLink.so.12"), "nvidia/nvjitlink/lib", "__nvJitLinkCreate_12_8", *pins)
    pip("nvidia-nvjitlink-cu12==12.1.105", pins[1])
    pip("nvidia-nvtx-cu11==11.8.86")
    result = check()
    assert result.errors == [("requirement-conflict", "nvidia-nvjitlink-cu12")]
    assert result.finding("files-overwritten")["package"] == "nvidia-nvtx-cu11"
    for kind in result.ids:
        real.follow(result.finding(kind)["fix"], command.environment())
    assert check().ids == []


@pytest.mark.conda
def test_the_fix_for_setuptools_lets_an_old_torch_import_cpp_extension(tmp_path, check):
    python = real.mix(tmp_path / "mix", "old") / "bin/python"
    importing = [python, "-c", "import torch.utils.cpp_extension"]
    assert subprocess.run(importing, capture_output=True, check=False).returncode == 1
    result = check(python, "--quick")
    real.follow(result.finding("setuptools-unusable")["fix"], command.environment())
    subprocess.run(importing, check=True)
    assert check(python, "--quick").ids == []


@pytest.mark.parametrize(("waiting_in", "findings"), [("torch/utils/file_baton.py", 1), ("lab/download.py", 2)])
def test_an_import_that_waits_on_a_stale_lock_is_one_finding(waiting_in, findings):
    step = Step("import lab", "timeout", detail="no answer within 15 s", trace=f'File "{waiting_in}", line 42 in wait')
    lab = extension("lab", "1.0", import_name="lab")
    report = judged(steps=(step,), **also(lab), **state(stale_locks=("/cache/ops/lock",)))
    assert (len(report.findings), report.verdict) == (findings, "incomplete")
    assert "jit-lock-stale" in [finding.id for finding in report.findings]
