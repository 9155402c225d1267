"""The binary audit and install hygiene, on small real libraries, as a login node would run them."""

import json
import os
import shlex
import shutil

import pytest

from .support import command
from .support.user_envs import C10, KEEPS_OLD_TORCH, SUFFIX, c10, fatbin, library, shared

OLD_ABI = {"source": "void f() { c10::Error({}, {}); }", "flags": ("-D_GLIBCXX_USE_CXX11_ABI=0",)}
OTHER_TORCH = {"source": "int f() { return c10::removed(1); }"}


@pytest.fixture
def audit(user_env, machine):
    def run(*arguments, target="h100", **variables):
        environment = machine("gpus=0 nvml=9")
        environment["LD_LIBRARY_PATH"] += f":{variables.pop('ahead')}" if "ahead" in variables else ""
        return command.check(
            "--quick", "--python", user_env.python, "--target", target, *arguments, env={**environment, **variables}
        )

    return run


def versioned(folder, name, version):
    """A library whose one function has this symbol version."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "map").write_text(f"{version} {{ global: *; }};")
    return library(folder / name, "int helper() { return 1; }", f"-Wl,--version-script={folder / 'map'}")


def test_a_healthy_install_passes_with_nothing_run(user_env, audit):
    user_env.add_torch().add_extension("torch-cluster").add_extension("lab-ops", targets=("sm_70", "compute_70"))
    user_env.place("torch_cluster/_version_cuda.so", shared("_version_cuda.so", "", c10()))
    user_env.place("torch_cluster/_version_cpu.so", shared("_version_cpu.so", C10 + OTHER_TORCH["source"], c10()))
    user_env.place(
        "torch_cluster/_old.cpython-37m-x86_64-linux-gnu.so", shared("old.so", C10 + OTHER_TORCH["source"], c10())
    )
    result = audit("--target-driver", "535.104.05")
    assert (result.code, result.ids, result.probes()) == (0, [], [])
    assert "static answer" in result.json["headline"]
    assert result.facts["torch"] == {
        **result.facts["torch"],
        "cuda": "12.1",
        "archs": ["sm_75", "sm_80", "sm_90"],
        "cxx11_abi": True,
    }
    assert [package["name"] for package in result.facts["packages"]] == ["torch", "torch-cluster", "lab-ops"]


@pytest.mark.parametrize(
    ("extension", "kind", "words"),
    [
        ({"targets": ("sm_75",)}, "extension-missing-arch", "_ops.so holds sm_75 and no PTX; H100 (9.0) needs sm_90"),
        ({"targets": ("sm_100", "compute_100")}, "extension-missing-arch", "sm_100, compute_100"),
        ({"targets": ("compute_80",), "isa": (8, 4)}, "driver-ptx-too-new", "only PTX 8.4"),
        (OTHER_TORCH, "extension-torch-mismatch", "c10::removed(int)"),
        (OLD_ABI, "extension-abi-mismatch", "c10::Error::Error(c10::SourceLocation, std::string)"),
        ({"version": "1.6.3+pt21cu121"}, "extension-torch-mismatch", "built for torch ==2.1.*"),
        ({"metadata": "Requires-Dist: torch (==2.3.1)"}, "extension-torch-mismatch", "==2.3.1"),
        ({"flags": (shared("libcudart.so.11.0"),)}, "extension-cuda-mismatch", "CUDA 11 runtime"),
        ({"flags": (shared("libsparsehash.so.2"),)}, "library-missing", "libsparsehash.so.2"),
    ],
)
@pytest.mark.parametrize("name", ["torch-cluster", "lab-ops"])
def test_each_fault_in_a_known_or_unknown_package(user_env, audit, name, extension, kind, words):
    user_env.add_torch().add_extension(name, **extension)
    result = audit("--target-driver", "535.104.05")
    assert result.errors == [(kind, name)]
    assert words in result.finding(kind)["evidence"]
    known, unknown = (
        f"{user_env.python} -m pip install --force-reinstall",
        f"envdoctor fix --python {user_env.python} --target",
    )
    assert (unknown if name == "lab-ops" else known) in result.finding(kind)["fix"]


@pytest.mark.parametrize(
    "extension",
    [
        {"targets": ("compute_80",), "isa": (8, 2)},
        {"targets": ("sm_90", "compute_90"), "isa": (8, 8)},
        {"targets": ("sm_90a",)},
        {"version": "1.6.3+pt24cu121"},
        {"version": "2.6.3+cu123torch2.4cxx11abiTRUE"},
        {
            "metadata": "Requires-Dist: torch==2.4.0\nRequires-Dist: torch<2; extra == 'old'\nRequires-Dist: torchvision==0.1"
        },
        {"flags": (shared("libcuda.so.1"), shared("libcudart.so.12"))},
        {
            "source": "__attribute__((weak)) int c10::removed(int); int PyFoo(); int f() { return c10::removed(PyFoo()); }"
        },
    ],
)
def test_healthy_look_alikes(user_env, audit, extension):
    user_env.register("torchvision", "0.1")
    user_env.add_torch().add_extension("torch-cluster", **extension)
    assert audit("--target-driver", "535.104.05").ids == []


def test_optional_parts_of_an_unknown_package_raise_no_alarm(user_env, audit):
    user_env.add_torch().add_extension("lab-ops").add_extension("cpu-tokenizer", targets=())
    user_env.place("lab_ops/_ffmpeg4.so", shared("_ffmpeg4.so", "", c10(), shared("libavcodec.so.1")))
    user_env.place("lab_ops/_blackwell.so", shared("_blackwell.so", "", c10(), device_code=fatbin("sm_100a")))
    user_env.register("lab-ops", "1.6.3")
    assert audit().ids == []


def test_cpu_builds(user_env, audit):
    user_env.add_torch().add_extension("torch-scatter", "2.1.2", targets=())
    user_env.write("spconv/__init__.py")
    user_env.register("spconv", "2.3.8")
    result = audit()
    assert result.errors == [("extension-cpu-only", "spconv"), ("extension-cpu-only", "torch-scatter")]
    assert (
        "torch-scatter --no-index -f https://data.pyg.org/whl/torch-2.4.0+cu121.html"
        in result.json["findings"][1]["fix"]
    )
    assert result.json["findings"][0]["fix"].endswith("pip install spconv-cu121")


@pytest.mark.parametrize(
    ("torch", "target", "kind", "wheel"),
    [
        ({}, "RTX 5090", "torch-missing-arch", "install --force-reinstall 'torch==2.15.*'"),
        (
            {"version": "2.14.1+cu130", "cuda": "13.0"},
            "v100",
            "torch-missing-arch",
            "torch==2.14.1 --index-url https://download.pytorch.org/whl/cu126",
        ),
        pytest.param(
            {"version": "2.4.1+cpu", "cuda": None},
            "8.0",
            "torch-cpu-only",
            "install --force-reinstall torch==2.4.1",
            marks=KEEPS_OLD_TORCH,
        ),
    ],
)
def test_the_wrong_torch_for_a_target(user_env, audit, torch, target, kind, wheel):
    user_env.add_torch(**torch)
    result = audit(target=target)
    assert result.errors == [(kind, "torch")]
    assert wheel in result.finding(kind)["fix"]


def test_the_recipe_for_an_image_build(user_env, machine):
    line = command.documented("clusters.md", "RUN ").partition("RUN CUDA_VISIBLE_DEVICES= envdoctor")[2].strip()
    user_env.add_torch().add_extension("torch-cluster", targets=("sm_80", "sm_90"))
    assert (
        command.check(*line.split()[1:], "--python", user_env.python, env=machine(CUDA_VISIBLE_DEVICES="")).errors == []
    )


def test_target_drivers(user_env, audit):
    user_env.add_torch()
    assert audit("--target-driver", "470.82.01", target="a100").ids == ["driver-too-old"]
    assert audit("--target-driver", "525.60.13").ids == audit("--target-driver", "999.1").ids == []


@pytest.mark.parametrize(
    ("victim", "package"),
    [("torch_cluster/_ops.so", "torch-cluster"), ("lab_ops/_ops.so", "lab-ops"), ("torch/lib/libc10.so", "torch")],
)
def test_a_truncated_file(user_env, audit, victim, package):
    user_env.add_torch().add_extension("torch-cluster").add_extension("lab-ops", metadata="Requires-Dist: torch")
    os.truncate(user_env.site / victim, 3000)
    assert audit().errors == [("binary-truncated", package)]


def test_a_damaged_file_is_unknown_and_not_broken(user_env, audit):
    user_env.add_torch().add_extension("torch-cluster")
    user_env.place("torch_cluster/_ops.so", shared("_ops.so", "", c10(), device_code=b"not a fat binary at all"))
    result = audit()
    assert (result.code, result.finding("binary-unreadable")["severity"]) == (0, "info")


@pytest.mark.parametrize(
    ("name", "version", "kind"),
    [("libm.so.6", "GLIBC_2.99", "glibc-too-old"), ("libstdc++.so.6", "GLIBCXX_3.4.99", "libstdcxx-too-old")],
)
def test_a_system_library_that_is_too_old(user_env, audit, tmp_path, name, version, kind):
    newer = versioned(tmp_path / "newer", name, version)
    user_env.add_torch().add_extension(
        "pyg-lib", source="int helper(); int f() { return helper(); }", flags=("-nostdlib", newer)
    )
    result = audit()
    assert result.errors == [(kind, "pyg-lib")]
    assert f"needs {version}" in result.finding(kind)["evidence"]


@pytest.mark.parametrize(("source", "severity"), [("int other;", "error"), ("int cudaVersion;", "info")])
def test_a_library_shadowed_through_the_path(user_env, audit, tmp_path, source, severity):
    user_env.add_torch()
    library(tmp_path / "module/libcudart.so.12", source)
    finding = audit(ahead=tmp_path / "module").finding("library-shadowed")
    assert (finding["severity"], finding["layer"]) == (severity, "system")
    assert ("lacks cudaVersion" in finding["evidence"]) == (severity == "error")


def test_a_library_of_torch_that_is_gone(user_env, audit):
    user_env.add_torch().add_extension("torch-cluster", flags=(shared("libcudart.so.12"),))
    shutil.rmtree(user_env.site / "nvidia")
    result = audit()
    assert (result.errors, result.finding("library-missing")["layer"]) == ([("library-missing", "torch")], "torch")


@pytest.mark.parametrize("style", ["finder", "develop"])
def test_editable_installs_are_followed_but_not_into_data_or_build(user_env, audit, tmp_path, style):
    checkout = tmp_path / "my lab"
    user_env.add_torch()
    (checkout / "lab_ops").mkdir(parents=True)
    (checkout / "lab_ops/__init__.py").touch()
    (checkout / "setup.py").touch()
    library(checkout / f"lab_ops/ops/_C{SUFFIX}", "", c10(), device_code=fatbin("sm_70"))
    for folder in ("build", "data", "lab_ops/build", "lab_ops/data"):
        (checkout / folder).mkdir()
        shutil.copy(shared("stale.so", C10 + OTHER_TORCH["source"], c10()), checkout / folder)
    if style == "finder":
        user_env.write("__editable___lab_ops_finder.py", f"MAPPING = {{'lab_ops': {str(checkout / 'lab_ops')!r}}}")
        user_env.write("__editable__.lab_ops.pth", "import __editable___lab_ops_finder")
        origin = json.dumps({"url": checkout.as_uri(), "dir_info": {"editable": True}})
        (
            user_env.register("lab-ops", "0.1", files=["lab_ops-0.1.dist-info/direct_url.json"]) / "direct_url.json"
        ).write_text(origin)
    else:
        user_env.write("easy-install.pth", str(checkout))
        (checkout / "lab_ops.egg-info").mkdir()
        (checkout / "lab_ops.egg-info/PKG-INFO").write_text("Name: lab-ops\nVersion: 0.1\n")
    result = audit()
    assert result.errors == [("extension-missing-arch", "lab-ops")]
    commands = [
        shlex.split(line)
        for line in result.finding("extension-missing-arch")["fix"].splitlines()
        if line.startswith("  ")
    ]
    assert commands[-2][:3] == ["(cd", str(checkout), "&&"]
    assert commands[-1][0] == "TORCH_CUDA_ARCH_LIST=9.0+PTX" and commands[-1][-2:] == ["-e", str(checkout)]


def test_a_checkout_that_shadows_the_install(user_env, audit):
    user_env.add_torch().add_extension("torch-cluster")
    os.makedirs("torch_cluster")
    assert audit().ids == [], "a folder with no __init__.py hides nothing"
    open("torch_cluster/__init__.py", "w").close()
    result = audit()
    assert result.errors == [("package-shadowed", "torch-cluster")]
    assert "no compiled module" in result.finding("package-shadowed")["evidence"]


def test_a_checkout_that_was_never_built_or_built_for_another_python(user_env, audit):
    user_env.add_torch().add_extension("mmcv", "2.1.0", file="_ext.cpython-37m-x86_64-linux-gnu.so")
    os.makedirs("pcdet")
    open("pcdet/__init__.py", "w").close()
    assert audit().errors == [("package-not-built", "mmcv"), ("package-not-built", "pcdet")]


def test_two_versions_and_rival_variants(user_env, audit):
    user_env.add_torch().add_extension("torch-cluster").add_extension("mmcv", "2.1.0")
    user_env.register("torch-cluster", "1.6.0")
    user_env.register("mmcv-full", "1.7.2", module="mmcv")
    assert audit().ids == ["package-rivals", "package-duplicate"]


def test_mmcv_lite_needs_no_binary(user_env, audit):
    user_env.add_torch().write("mmcv/__init__.py")
    user_env.register("mmcv-lite", "2.1.0", module="mmcv")
    assert audit().ids == []


@pytest.mark.parametrize(
    ("torch", "numpy", "ids"), [("2.2.2", "2.0.1", ["numpy-mismatch"]), ("2.2.2", "1.26.4", []), ("2.3.0", "2.0.1", [])]
)
def test_numpy_2(user_env, audit, torch, numpy, ids):
    user_env.add_torch(torch).register("numpy", numpy)
    assert audit().ids == ids


@pytest.mark.parametrize(
    ("pyg", "lib", "warns"),
    [("2.8.0", None, True), ("2.8.1", "0.5.0", True), ("2.8.0", "0.6.0", False), ("2.7.0", None, False)],
)
def test_pyg_ignores_torch_cluster(user_env, audit, pyg, lib, warns):
    user_env.add_torch().add_extension("torch-cluster").write("torch_geometric/__init__.py")
    user_env.register("torch-geometric", pyg)
    if lib:
        user_env.add_extension("pyg-lib", lib)
    assert audit().ids == ["pyg-ignores-torch-cluster"] * warns


def test_require_and_ignore(user_env, audit):
    user_env.add_torch().add_extension("torch-sparse", "0.6.18").add_extension("torch-scatter", "2.1.2", **OTHER_TORCH)
    user_env.add_extension("flash-attn", "2.6.3", **OTHER_TORCH)
    broken = ("extension-torch-mismatch", "torch-scatter")
    assert audit("--require", "Torch_Sparse").errors == [broken], "what a required package needs is required too"
    assert audit("--require", "torch").verdict == "warn"
    assert audit("--require", "torch-cluster").errors == [("package-missing", "torch-cluster")]
    assert audit("--ignore", "extension-torch-mismatch:flash_attn").errors == [broken]


def test_the_fix_uses_the_environments_own_installer(user_env, audit):
    user_env.add_torch().add_extension("torch-cluster", **OTHER_TORCH)
    with open(user_env.folder / "pyvenv.cfg", "a") as file:
        file.write("uv = 0.5.0\n")
    assert (
        audit().finding("extension-torch-mismatch")["fix"].startswith(f"  uv pip install --python {user_env.python} ")
    )


def test_another_python_on_the_path(still_env, machine):
    def ids(path):
        result = command.check("--quick", "--target", "h100", env=machine("gpus=0", **path))
        return [finding["id"] for finding in result.json["findings"]]

    assert "python-not-on-path" in ids({"PATH": still_env.python.parent})
    assert "python-not-on-path" not in ids({})


@pytest.mark.parametrize(("tag", "shadowed"), [("--disable-new-dtags", False), ("--enable-new-dtags", True)])
def test_an_rpath_comes_before_the_library_path_and_a_runpath_after_it(user_env, audit, tmp_path, tag, shadowed):
    own = library(user_env.site / "lab_ops/libs/libhelp.so", "int helper() { return 1; }")
    flags = (own, f"-Wl,{tag},-rpath,$ORIGIN/libs")
    user_env.add_torch().add_extension("lab-ops", source="int helper(); int f() { return helper(); }", flags=flags)
    library(tmp_path / "module/libhelp.so", "int other;")
    assert audit(ahead=tmp_path / "module").ids == (["library-shadowed"] if shadowed else [])


@pytest.mark.parametrize(("tag", "ids"), [("--disable-new-dtags", []), ("--enable-new-dtags", ["library-missing"])])
def test_an_rpath_also_serves_the_libraries_that_it_loads_and_a_runpath_does_not(user_env, audit, tag, ids):
    inner = library(user_env.site / "lab_ops/libs/libinner.so")
    outer = library(user_env.site / "lab_ops/libs/libouter.so", "", inner)
    user_env.add_torch().add_extension("lab-ops", flags=(outer, f"-Wl,{tag},-rpath,$ORIGIN/libs"))
    assert audit().ids == ids
