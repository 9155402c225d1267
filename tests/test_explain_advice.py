"""The advice of `explain` agrees with what the log shows. The logs are written for these tests."""

import re
import subprocess
import sys

import pytest

from envdoctor.explain import catalog, pythons, setting
from envdoctor.explain.weighing import weigh
from envdoctor.model.report import Finding, Report
from envdoctor.report.render import markdown
from envdoctor.report.render.text import render as as_text

from .explain_logs import diagnosed, trace

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
CODEC = "RuntimeError: Could not load libtorchcodec. Likely causes:\nFFmpeg version 7: libavutil.so.59: cannot open shared object file\n"


def answer(log):
    report = weigh(diagnosed(log), None)
    return "\n".join([report.headline, report.error.fix or "", *(f"{c.summary}\n{c.fix}" for c in report.causes)])


def templates():
    known = catalog.load()
    tables = [*known.signatures.values(), *known.causes.values(), *known.libraries.values(), *catalog.guesses()]
    texts = [text for table in tables for key in ("fix", "install", "build") for text in getattr(table, key, ())]
    return texts + [text for step in known.steps.values() for text in step]


@pytest.mark.parametrize(
    ("shown", "tag"),
    [
        ("GB10, PyTorch cu130", "cu130"),
        ("compute capability 12.0", "cu128"),
        ("RTX 5080, Cuda compilation tools, release 13.0", "cu130"),
        ("GTX 1080, torch 2.9.0+cu128", "cu126"),
        ("Tesla V100, torch 2.11.0+cu128", "cu126"),
        ("torch 2.9.0+cu130", None),
        ("It needs compute capability 8.0 or higher", None),
        ("GPU (e.g. RTX 3090):", None),
    ],
)
def test_the_index_of_torch_comes_from_the_card_or_is_left_to_fix(shown, tag):
    text = answer(f"{shown}\n{trace(NO_IMAGE)}")
    assert re.findall(r"whl/(cu\d+)", text) == ([tag] if tag else [])
    assert ("  envdoctor fix\n" in text) == (tag is None)


def test_no_command_has_a_fixed_torch_or_a_word_to_fill_in():
    for text in templates():
        assert not re.search(r"(?m)^  .*(?:\btorch==\d|whl/cu\d)", text), text
        assert not re.search(r"[ =](?:DATE|FILE|SCRIPT|ARGS|NAME|VERSION|DIR)\b|path/to", text), text


@pytest.mark.parametrize(
    ("toolset", "needed", "older"), [("14.28.29333", "10.1 Update 2", "14.16"), ("14.41.34120", "12.4", "14.29")]
)
def test_the_toolset_that_failed_is_not_recommended(toolset, needed, older):
    text = answer(
        f"C:\\VS\\MSVC\\{toolset}\\include\\yvals_core.h(9): error STL1002: Unexpected compiler version, expected CUDA {needed} or newer."
    )
    assert re.findall(r"vcvars_ver=([\d.]+)", text) == [older] and f"install CUDA {needed} or later" in text


@pytest.mark.parametrize(
    "log",
    [
        "运行时报错ValueError:the grid has a hole怎么办",
        "実行するとValueError\N{FULLWIDTH COLON}the grid has a holeと出ます",
        "Au lancement, on obtient ValueError : the grid has a hole",
    ],
)
def test_an_exception_is_found_in_prose_of_any_language(log):
    assert diagnosed(log).error.text.startswith("ValueError")


@pytest.mark.parametrize("log", ["epoch 3 MeanSquaredError:0.25", "linking c10::ValueError::what"])
def test_a_metric_or_a_symbol_is_no_exception(log):
    assert diagnosed(log).error is None


def test_a_templates_examples_are_not_the_setting():
    shown = setting.read("<!-- such as torch 1.2.0 -->\n- Framework (e.g., PyTorch 1.0, Windows 10): PyTorch 2.2.1")
    assert (shown.torch, shown.platform) == ("2.2.1", None)


def test_a_missing_module_is_not_laid_to_a_library_that_is_named_nearby():
    assert diagnosed("attention: xformers\nModuleNotFoundError: No module named 'einops'").error.library is None


@pytest.mark.parametrize(
    ("log", "cause", "said", "not_said"),
    [
        (trace("AttributeError: module 'os' has no attribute 'frob'", "widgets/a.py"), "python-version", "part of Python", "fork"),
        (trace("AttributeError: module 'enum' has no attribute 'IntFlag'"), "package-versions", "uninstall -y", "fork"),
        (trace("ImportError: No module named 'nvdiffrast_plugin_gl'"), "stale-run-time-build", "torch_extensions", "not installed"),
        (trace("FileNotFoundError: no /env/site-packages/widgets/libw.so"), "extension-not-built", "PyPI", "data set"),
        (CODEC + "FFmpeg version 6: libpython3.12.so.1.0: cannot open shared object file", "system-library-missing", "libpython", "ffmpeg<7"),
        (CODEC + "FFmpeg version 6: libvpx.so.9: cannot open shared object file", "system-library-missing", "libvpx.so.9", "ffmpeg<7"),
        (CODEC, "system-library-missing", "ffmpeg<7", "libavutil"),
        ("gcc-9: error: ops_cuda.cu: Aucun fichier ou dossier de ce type", "build-failed", "dos2unix", "inputs"),
        ("Failed to import the ops of dgl: libdgl_sparse.so", "extension-not-built", "envdoctor fix", "inputs"),
        ("RuntimeError: Ninja is required to load C++ extensions", "tool-missing", "install ninja", "header"),
        ("error: Microsoft Visual C++ 14.0 is required.", "compiler-missing", "Build Tools", "too new"),
        (trace("AttributeError: module 'pandas' has no attribute 'frob'"), "package-versions", "pandas is newer", "--upgrade"),
        (trace("ImportError: cannot import name 'Frob' from 'timm.data'"), "package-versions", "--upgrade timm", "is newer"),
        (trace("ModuleNotFoundError: No module named 'pandas.core.indexes.numeric'").replace("main()", "pickle.load(f)"), "package-versions", "pickled with a pandas <2", "still uses"),
        (trace("ModuleNotFoundError: No module named 'mcubes'"), "package-missing", '"PyMCubes"', "setup.py"),
        (trace(NO_IMAGE, "causal_conv1d/a.py"), "extension-missing-arch", "CAUSAL_CONV1D_FORCE_BUILD=TRUE", "whl/"),
    ],
)  # fmt: skip
def test_the_answer_fits_the_kind_of_failure(log, cause, said, not_said):
    text = answer(log)
    assert weigh(diagnosed(log), None).causes[0].id == cause
    assert said in text and not_said not in text


@pytest.mark.parametrize(
    ("pins", "python", "needed"),
    [
        ('"scikit-learn<0.23"', "3.11", "3.8 or older"),
        ('"scikit-learn<0.23"', "3.8", None),
        ('"scikit-learn<0.23"', None, "3.8 or older"),
        ('"numpy<1.24"', "3.11", None),
        ('"numpy<1.24"', "3.12", "3.11 or older"),
        ('"numpy<1.24"', None, None),
        ('"numpy>=1.22,<2"', "3.12", None),
        ('"numpy>=1.22,<2"', "3.7", "3.8 or later"),
        ('"numpy<2"', "3.19", "3.12 or older"),
        ('"numpy<2.4"', "3.15", "3.14 or older"),
        ('"h5py<3.12"', "3.15", "3.12 or older"),
        ("numpy==1.23.*", "3.11", None),
        ('"transformers>=4.47"', "3.8", "3.9 or later"),
        ('"transformers>=4.46"', "3.8", None),
        ('"transformers>=4.47" numpy==1.19.5', "3.12", "3.9 or older"),
        ('"widgets<0.1"', "3.13", None),
        ("numpy==\N{ARABIC-INDIC DIGIT ONE}.19", "3.13", None),
    ],
)
def test_a_version_that_this_python_cannot_install_comes_with_the_python_that_can(pins, python, needed):
    said = pythons.obstacle(f"pip install {pins}", python)
    assert said.endswith(f"Python {needed}:") if needed else said is None


@pytest.mark.parametrize(("python", "first"), [("3.12", "write the built-in float"), ("3.10", '"numpy<1.24"')])
def test_the_change_to_the_code_comes_first_where_the_old_release_has_no_wheel(python, first):
    log = trace("AttributeError: module 'numpy' has no attribute 'float'.", "widgets/a.py").replace("3.10", python)
    assert first in weigh(diagnosed(log), None).causes[0].fix.splitlines()[0]


@pytest.mark.parametrize(
    ("text", "python", "torch"),
    [
        ("Successfully installed GitPython-3.1.40", None, None),
        ("Python-3.9.1, PyTorch version:1.5.0\n", "3.9", "1.5.0"),
    ],
)
def test_only_pythons_own_version_is_read_as_that(text, python, torch):
    assert (setting.read(text).python, setting.read(text).torch) == (python, torch)


def test_a_repository_is_not_given_where_a_name_belongs():
    text = answer(trace("ImportError: cannot import name 'Frob' from 'lietorch'"))
    assert "git+" in text and "--reinstall-package" not in text


def source_build(archive, python, error):
    name = archive.rpartition("-")[0]
    return (
        f"Collecting {name}\n  Downloading {archive}.tar.gz (1 MB)\nTraceback (most recent call last):\n"
        f'  File "/tmp/pip-build-env-a/lib/python{python}/site-packages/setuptools/build_meta.py", line 3, in run\n'
        f"{error}\nERROR: Failed to build '{name}' when getting requirements to build wheel"
    )


@pytest.mark.parametrize(
    ("log", "cause", "said"),
    [
        (source_build("Pillow-8.2.0", "3.13", "KeyError: 'a'"), "release-has-no-wheel", "end at Python 3.9"),
        (source_build("Pillow-8.2.0", "3.12", "KeyError: 'a'"), "release-has-no-wheel", '"Pillow>=10.0.0"'),
        (source_build("Pillow-8.2.0", "3.9", "ModuleNotFoundError: No module named 'numpy'"), "build-isolation", '"Pillow==8.2.0"'),
        (source_build("Pillow-8.2.0", "3.13", "OSError: [Errno 28] No space left on device"), "disk-full", "Free some"),
        (source_build("visdom-0.2.4", "3.12", "ModuleNotFoundError: No module named 'pkg_resources'"), "package-versions", 'isolation "visdom==0.2.4"'),
        ("all.h:5:2: error: #error C++20 or later compatible compiler is required to use PyTorch.", "extension-source-too-old", "-std=c++20"),
        ("a.h:1:1: error: 'is_same_v' is not a member of 'std'", "extension-source-too-old", "-std=c++17"),
    ],
)  # fmt: skip
def test_the_advice_for_a_failed_build_keeps_to_its_versions(log, cause, said):
    assert weigh(diagnosed(log), None).causes[0].id == cause and said in answer(log)


@pytest.mark.parametrize(
    "prose",
    [
        "In PyTorch 2.6, we changed the default",
        "It is deprecated as of PyTorch 2.1, please",
        "It builds for Volta (compute capability 7.0)",
    ],
)
def test_a_version_in_a_messages_prose_is_not_the_setting(prose):
    assert setting.read(prose).describe() is None


@pytest.mark.slow
def test_the_installed_torchs_own_message_for_another_nvcc_is_known(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text("#!/bin/sh\necho 'Cuda compilation tools, release 9.2, V9.2.88'\n")
    (tmp_path / "bin/nvcc").chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    script = "from torch.utils import cpp_extension; cpp_extension._check_cuda_version('g++', '12.2.0')"
    log = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr
    assert re.search(r"nvcc is CUDA 9\.2, and torch was built with CUDA 1\d\.\d", answer(log))


@pytest.mark.parametrize(
    "advice",
    [
        "Your installed torch==2.14.1+cu130 does not include kernels for this GPU.",
        "No published PyTorch CUDA builds for release 2.14.1+cu130 support this GPU.",
    ],
)
def test_torchs_warning_of_the_gpu_gives_the_capability_and_the_build(advice):
    shown = setting.read(f"UserWarning: Found GPU0 Widget which is of compute capability (CC) 7.0.\n{advice}\n")
    assert (shown.capability, shown.torch, shown.torch_cuda) == ("7.0", "2.14.1+cu130", "13.0")


def test_torchs_warning_of_the_gpu_explains_a_convolution_with_no_engine():
    warning = "UserWarning: Found GPU0 Tesla V100-SXM2-32GB which is of compute capability (CC) 7.0.\n"
    error = trace("RuntimeError: GET was unable to find an engine to execute this computation", "torch/nn/conv.py")
    assert diagnosed(error).causes[0] == "library-shadowed"
    assert diagnosed(warning + error).causes[0] == "torch-missing-arch"


def test_two_pins_that_conflict_are_not_a_missing_wheel():
    log = """\
ERROR: Cannot install torch==2.9.0 and torchvision==0.23.0 because these package versions have conflicting dependencies.
The conflict is caused by:
    The user requested torch==2.9.0
    torchvision 0.23.0 depends on torch==2.8.0
Additionally, some packages in these conflicts have no matching distributions available for your environment:
    torch
ERROR: ResolutionImpossible
"""
    assert diagnosed(log).signature == "pins-conflict"


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_warning_of_the_check_is_given_whole_only_if_it_bears_on_the_error(form):
    findings = (
        Finding("cuda-home-invalid", "warning", "toolkit", "No bin there.", ("odd layout",), "  ln -s a b"),
        Finding("torch-missing", "error", "torch", "No torch.", ("empty site",), "  pip install torch"),
        Finding("driver-missing", "error", "driver", "No driver.", ("no module",), "Install it."),
    )
    check = Report(verdict="fail", findings=findings)
    unrelated = shown(weigh(diagnosed(trace("KeyError: 'lr'")), check), form)
    assert "cuda-home-invalid (warning): No bin there." in unrelated and "no module" in unrelated
    assert "torch-missing (error): No torch." in unrelated and "empty site" not in unrelated
    assert "ln -s" not in unrelated and "odd layout" not in unrelated
    related = shown(weigh(diagnosed(trace("OSError: CUDA_HOME environment variable is not set.")), check), form)
    assert "ln -s" in related and "odd layout" in related and "cuda-home-invalid (warning)" not in related


def shown(report, form):
    return as_text(report) if form == "text" else markdown.render(report).partition("<details>")[0]


@pytest.mark.parametrize(
    ("header", "toolkit", "has_moved"),
    [("cuda/std/tuple", "", True), ("cuda/std/tuple", "12.1", False), ("thrust/complex.h", "13.0", True), ("thrust/complex.h", "", False)],
)  # fmt: skip
def test_only_cuda_13_keeps_thrust_in_a_folder_of_its_own(header, toolkit, has_moved):
    log = f"g++ -I/usr/local/cuda-{toolkit}/include a.cpp\na.cpp:1:10: fatal error: {header}: No such file or directory"
    assert ("include/cccl" in answer(log)) == has_moved


@pytest.mark.parametrize(
    ("home", "is_a_list"), [("/usr/local/cuda:", True), (":/usr/local/cuda", True), ("/usr/local/cuda", False)]
)
def test_the_compilers_flags_show_a_list_in_cuda_home(home, is_a_list):
    log = f"gcc -I/env/include -I{home}/include -c a.cpp\na.h:6:10: fatal error: cuda.h: No such file or directory"
    assert ("a list" in answer(log)) == is_a_list


@pytest.mark.parametrize(
    ("script", "module", "is_the_path"),
    [("example/mpii.py", "pose", True), ("/srv/a/tools/x.py", "pose", True), ("x.py", "pose", False), ("tools/x.py", "yaml", False)],
)  # fmt: skip
def test_a_script_in_a_subfolder_does_not_see_the_projects_root(script, module, is_the_path):
    log = f"File \"{script}\", line 1, in <module>\n  import {module}\nModuleNotFoundError: No module named '{module}'"
    assert ("in a subfolder" in answer(log)) == is_the_path


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("has no usable wheels", "widgets==1.5 is not published"),
        ("has no wheels with a matching Python ABI tag\nhint: we only found wheels with the following Python ABI tags: `cp37m`, `cp38`", "Use Python 3.8,"),
    ],
)  # fmt: skip
def test_uv_finds_no_wheel(reason, words):
    assert words in answer(
        f"error: No solution found when resolving dependencies\n  cause: Because widgets==1.5 {reason}"
    )


@pytest.mark.parametrize("package", ["scipy", "open3d"])
def test_an_old_pin_gets_its_python_and_the_nearest_final_release(package):
    pin, listed = ("1.5.0", "1.9.0rc1, 1.9.2") if package == "scipy" else ("0.13.0", "0.18.0rc1, 0.18.0")
    text = answer(f"ERROR: Could not find a version that satisfies the requirement {package}=={pin} (from versions: {listed})")  # fmt: skip
    assert "up to Python 3.8" in text and listed.split()[1] in text and "rc1" not in text


def test_a_moved_environment_is_named_once():
    text = answer("bash: /srv/venv/bin/pip: /old/venv/bin/python: bad interpreter: No such file or directory")
    assert "environment /srv/venv was moved" in text and "\nA virtual environment cannot be moved" in text


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("/bin/sh: widgets-cli: command not found", "`pip install -e .` in its clone"),
        ("bash: ffmpeg: command not found", "package manager"),
        ("sh: 1: mogrify: not found", "ImageMagick"),
        ("error: command '/opt/cuda-12.1/bin/bin/nvcc' failed with exit status 1", "export CUDA_HOME=/opt/cuda-12.1\n"),
        ('File "a.py", line 7, in step\n    total += loss.data[0]\nIndexError: invalid index of a 0-dim tensor.', "loss.item()"),
        ('File "a.py", line 7, in step\n    s = scores[i]\nIndexError: invalid index of a 0-dim tensor.', "Give squeeze()"),
    ],
)  # fmt: skip
def test_the_step_is_for_what_the_log_names(log, words):
    assert words in answer(log)


def test_a_module_of_the_projects_package_may_have_the_name_of_what_it_imports():
    log = trace(
        "  File \"/srv/loggers/wandb.py\", line 1, in <module>\n    from wandb import Run\nImportError: cannot import name 'Run' from 'wandb'"
    )
    assert "Rename" not in answer(log)


@pytest.mark.parametrize(
    ("message", "may_be_its_bug"),
    [("ValueError: not enough values to unpack (expected 3, got 2)", True), ("RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 11x16)", False)],
)  # fmt: skip
def test_a_package_is_not_suspected_of_the_shapes_that_it_was_given(message, may_be_its_bug):
    assert ("a bug of your release" in answer(trace(message, "widgets/a.py"))) == may_be_its_bug


def test_a_read_that_only_warned_is_why_an_array_is_empty():
    log = trace("ValueError: zero-size array to reduction operation minimum which has no identity")
    assert diagnosed(log).causes[0] == "empty-tensor"
    warned = diagnosed(f"[Open3D WARNING] Read PLY failed: unable to open file: scans/room.ply\n{log}")
    assert warned.causes[0] != "empty-tensor" and "scans/room.ply" in warned.evidence[0]


def test_a_removed_name_comes_with_what_python_suggests():
    assert "add_edges" in answer(
        trace("AttributeError: 'DGLGraph' object has no attribute 'add_edge'. Did you mean: 'add_edges'?")
    )


@pytest.mark.parametrize(("file", "of_graphs"), [("widgets/text.py", False), ("torch_geometric/nn/conv.py", True), (None, True)])  # fmt: skip
def test_nodes_and_edges_are_named_unless_the_frames_show_other_work(file, of_graphs):
    message = "RuntimeError: CUDA error: device-side assert triggered"
    first = weigh(diagnosed(trace(message, file) if file else message), None).causes[0]
    assert ("num_nodes" in first.fix) == of_graphs
