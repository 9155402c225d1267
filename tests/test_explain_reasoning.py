"""How `explain` reasons from a log, and what it advises. The logs are written for these tests."""

import pytest

from envdoctor.explain import reading
from envdoctor.explain.weighing import weigh
from envdoctor.model.facts import Facts, Python
from envdoctor.model.packages import Package, Torch
from envdoctor.model.report import Finding, Report
from envdoctor.model.steps import IMPORT_TORCH, Step
from envdoctor.model.toolkit import CudaToolkit, Toolkit
from envdoctor.report.render import markdown, text

from .explain_logs import diagnosed, trace
from .support import command

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
SYMBOL = "ImportError: /env/lib/python3.10/site-packages/{}/_C.so: undefined symbol: _ZN3c104cuda9SetDeviceEi"
NEGATIVE = "RuntimeError: Trying to create tensor with negative dimension -9: [-9]"
XFORMERS = """WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. xFormers was built for:
    PyTorch 2.3.0+cu121 with CUDA 1201 (you have 2.1.0+cu118)
"""
NO_OPERATOR = trace(
    "NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:", "xformers/ops/a.py"
)
BUILD_END = """ninja: build stopped: subcommand failed.
RuntimeError: Error compiling objects for extension
ERROR: Failed building wheel for fastops
"""


def explained(log, check=None):
    return weigh(diagnosed(log), check)


def on_windows(log):
    return log.replace("/env/lib/python3.10/site-packages/", "C:\\env\\Lib\\site-packages\\")


def test_an_unknown_error_in_a_package_is_not_dismissed():
    log = trace("RuntimeError: the frobnicator gave up", "widgets/core.py", "torch/nn/modules/module.py")
    report = explained(log)
    assert report.causes == () and "not one that envdoctor recognises. It came from widgets" in report.headline
    assert "widgets" in report.error.fix and diagnosed(log).to_check == ("widgets",)


@pytest.mark.parametrize(
    ("log", "is_ordinary"),
    [
        (trace("KeyError: 'lr'"), True),
        (trace("RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x2 and 6x4)", "torch/nn/linear.py"), True),
        (trace("KeyError: 'lr'", "widgets/core.py"), False),
        (trace("RuntimeError: the frobnicator gave up"), False),
        (trace("TypeError: f() got an unexpected keyword argument 'fast'"), False),
        ("TypeError: 'int' object is not iterable", False),
    ],
)
def test_ordinary_needs_evidence(log, is_ordinary):
    report = explained(log)
    assert report.causes == () and report.error.fix
    assert ("ordinary Python error" in report.headline) == is_ordinary


@pytest.mark.parametrize(
    "ending",
    [
        "FATAL: the job gave up",
        "make: *** [all] Error 2 at the last target",
        "Aborted (core dumped)",
        '  File "a.py", line 3',
    ],
)
def test_a_log_that_ends_in_a_failure_has_an_error(ending):
    assert explained(f"step 1\nstep 2\n{ending}\n").error.line == 3


@pytest.mark.parametrize(
    "ending",
    ["done", "g++ -Wno-error -c error.cpp", "test error: 0.13", "12 passed, 0 failed", "error_rate 0.1", "no error"],
)
def test_a_log_that_ends_well_has_none(ending):
    assert explained(f"step 1\nWARNING: download failed, retrying\n{ending}\n").error is None


@pytest.mark.parametrize(
    ("log", "cause", "advice"),
    [
        (trace("AttributeError: module 'fastops._C' has no attribute 'nms'", "fastops/a.py"), "extension-cpu-only", "FORCE_CUDA=1"),
        (trace("TypeError: 'NoneType' object is not callable", "nerfacc/scan.py"), "extension-not-built", "nerfacc"),
        (trace("ImportError: cannot import name 'X' from 'peft'", "trl/a.py"), "package-versions", "--upgrade trl peft"),
        (trace("TypeError: f() got an unexpected keyword argument 'fast'", "trl/a.py"), "package-versions", "version of trl"),
        (trace("AttributeError: module 'numpy' has no attribute 'float'."), "package-versions", '"numpy<1.24"'),
        (trace("ImportError: cannot import name 'packaging' from 'pkg_resources'"), "package-versions", '"setuptools<70"'),
        (trace("ImportError: cannot import name 'Mapping' from 'collections'"), "package-versions", "Python <3.10"),
        (trace("_pickle.UnpicklingError: Weights only load failed."), "weights-only", "weights_only=False"),
        (trace("ModuleNotFoundError: No module named 'yaml'"), "package-missing", '"pyyaml"'),
        (
            trace("AssertionError: MMCV==2.0.1 is used but incompatible. Please install mmcv>=1.3.17, <=1.8.0.", "mmdet/__init__.py"),
            "package-versions",
            '"mmcv-full>=1.3.17,<=1.8.0"',
        ),
        ("Getting requirements to build wheel: error\n" + trace("ModuleNotFoundError: No module named 'torch'"), "build-isolation", "--no-build-isolation"),
        ("a.h:1:10: fatal error: glm/glm.hpp: No such file or directory\n" + BUILD_END, "submodule-missing", "git submodule update"),
        ("a.h(1): fatal error C1083: Cannot open include file: 'glm/glm.hpp'\n" + BUILD_END, "submodule-missing", "git submodule update"),
        ("ATen/cuda/Context.h:6:10: fatal error: cusparse.h: No such file or directory\n" + BUILD_END, "toolkit-missing", "CUDA_HOME"),
        ('a.cu(9): error: identifier "FLT_MAX" is undefined\n' + BUILD_END, "extension-source-too-old", "<cfloat>"),
        ("/usr/bin/ld: cannot find -lcuda\n" + BUILD_END, "header-missing", "stubs"),
        ("error: unsupported GNU version! gcc versions later than 11 are not supported!\n" + BUILD_END, "compiler-unsupported", "CXX=g++-11"),
        ("torch 2.4.1+cu121\n" + trace(SYMBOL.format("torch_scatter")), "extension-other-torch", "torch-2.4.0+cu121.html"),
        ("torch 2.4.1+cu121\n" + trace(SYMBOL.format("torchvision")), "extension-other-torch", "torchvision==0.19.1"),
        ("GeForce RTX 5090, torch 2.4.1+cu121\n" + trace(NO_IMAGE, "torch_scatter/a.py"), "torch-missing-arch", "whl/cu128"),
        ("GeForce RTX 3090, torch 2.4.1+cu121\n" + trace(NO_IMAGE), "extension-missing-arch", 'ARCH_LIST="8.6"'),
        (on_windows(trace("RuntimeError: No CUDA GPUs are available", "torch/cuda/a.py")), "torch-cpu-only", "envdoctor fix"),
    ],
)  # fmt: skip
def test_the_cause_and_its_fix(log, cause, advice):
    first = explained(log).causes[0]
    assert first.id == cause and advice in first.fix


def test_a_name_that_no_index_is_known_to_have_is_never_installed():
    assert 'install "' not in explained(trace("ModuleNotFoundError: No module named 'my_helpers'")).causes[0].fix


def test_an_unknown_compiler_error_is_the_error_of_a_build():
    log = "running build_ext\nsrc/a.cu(3): warning: unused\nsrc/b.cu(7): error: expected a name\nsrc/b.cu(9): error: again\n"
    error = explained(log + BUILD_END).error
    assert (error.line, error.library) == (3, "fastops")


def test_a_warning_is_quoted_and_its_versions_are_used():
    first = explained(XFORMERS + NO_OPERATOR).causes[0]
    assert first.summary == "xformers was built for torch 2.3.0+cu121; this is 2.1.0+cu118."
    assert first.evidence[0].startswith("line 1: WARNING[XFORMERS]") and "torch==2.1.0 --index-url" in first.fix
    assert explained(NO_OPERATOR).causes[0].id == "unsupported-input"


def test_a_warning_about_one_library_says_nothing_of_another():
    first = explained(XFORMERS + trace("TypeError: 'NoneType' object is not callable", "nerfacc/scan.py")).causes[0]
    assert first.id == "extension-not-built" and "xformers" not in first.fix


def test_a_warning_about_the_machine_tells_why_there_is_no_gpu():
    warning = "UserWarning: CUDA initialization: The NVIDIA driver on your system is too old (found version 11040).\n"
    first = explained(warning + trace("RuntimeError: No CUDA GPUs are available")).causes[0]
    assert first.id == "driver-too-old" and "whl/cu118" in first.fix


@pytest.mark.parametrize(
    "title", [NEGATIVE, f"[Bug] {NEGATIVE} in training", "fps fails\nI get CUDA out of memory at times, and now this:"]
)
def test_the_fullest_telling_wins(title):
    report = explained(f"{title}\n\n```\n{trace(NEGATIVE, 'torch_cluster/fps.py')}```\n")
    assert (report.causes[0].id, report.error.text) == ("hidden-out-of-memory", NEGATIVE)
    assert report.error.line > 5


def test_what_a_job_got_over_gives_way_to_a_traceback():
    complaint = "job.sh: line 2: module: command not found\n"
    assert explained(complaint).causes[0].id == "tool-missing"
    assert explained(complaint + trace("KeyError: 'lr'")).error.text == "KeyError: 'lr'"


def test_a_workers_own_traceback_counts():
    caught = trace("KeyError: Caught KeyError in DataLoader worker process 0.", "torch/_utils.py")
    assert explained(caught + "Original " + trace("KeyError: 'points'")).error.text == "KeyError: 'points'"
    assert "Caught KeyError" in explained(caught).error.text


@pytest.mark.parametrize(("pin", "nearest"), [("==0.9", "0.16.0"), ("==0.17.1", "0.18.0"), ("==2.0", "0.18.0")])
def test_the_nearest_published_version_is_offered(pin, nearest):
    log = f"ERROR: Could not find a version that satisfies the requirement decord{pin} (from versions: 0.16.0, 0.18.0)"
    assert f'"decord=={nearest}"' in explained(log).causes[0].fix


def test_a_phrase_does_not_run_on_into_the_next_line():
    assert diagnosed("cat: a.txt: No such file or directory\nninja: no work to do.\n").signature is None


def test_a_fault_of_the_toolchain_also_points_to_the_wheels():
    log = "error: Microsoft Visual C++ 14.0 or greater is required.\nERROR: Failed building wheel for torch-scatter\n"
    assert "https://data.pyg.org/whl" in explained(log).causes[0].fix


def test_an_error_in_a_sentence():
    assert (
        explained("When I run it I get **ModuleNotFoundError: No module named 'torch'**, why?").causes[0].id
        == "torch-missing"
    )


def test_a_failed_trial_import_gives_way_to_what_followed():
    trial = trace("ImportError: cannot import name 'csrc' from 'gsplat'", "gsplat/a.py")
    then = "\nDuring handling of the above exception, another exception occurred:\n\n"
    real = trace("RuntimeError: Ninja is required to load C++ extensions", "gsplat/a.py")
    assert "ninja" in explained(trial + then + real).causes[0].fix
    assert explained(trial + then + trace("RuntimeError: giving up")).causes[0].id == "extension-not-built"


def test_a_windows_log_gets_powershell():
    log = "RTX 3090\n" + trace(NO_IMAGE, "simple_knn/a.py")
    assert '  TORCH_CUDA_ARCH_LIST="8.6" FORCE_CUDA=1 python -m pip' in explained(log).causes[0].fix
    commands = [line for line in explained(on_windows(log)).causes[0].fix.split("\n") if line.startswith("  ")]
    assert [command.split(" -")[0] for command in commands] == [
        "  Remove-Item",
        '  $env:TORCH_CUDA_ARCH_LIST = "8.6"',
        '  $env:FORCE_CUDA = "1"',
        "  python",
    ]


@pytest.mark.parametrize("pin", ["1.0$(reboot)", "1.0;reboot", "1.0`reboot`", '1.0"&reboot'])
def test_text_from_a_log_never_becomes_a_command(pin):
    log = f"ERROR: Could not find a version that satisfies the requirement a{pin}==2 (from versions: {pin})"
    assert [
        line for line in explained(log).causes[0].fix.split("\n") if line.startswith("  ") and "reboot" in line
    ] == []


def test_a_next_step_is_said_once():
    first, second = explained(trace(SYMBOL.format("torchvision"))).causes
    assert "pip install" in first.fix and second.fix == ""


def checked(*findings):
    packages = (Package("widgets", "1.0", location="/env/widgets"),)
    facts = Facts(Python("/env/bin/python", "3.11.2"), torch=Torch("2.5.1+cu124", "12.4"), packages=packages)
    return Report(verdict="fail", headline="At fault.", findings=findings, facts=facts)


def test_a_checks_finding_in_the_failing_package_is_the_cause_and_its_fix_is_said_once():
    finding = Finding("binary-truncated", "error", "extension", "Cut short.", fix="  mend widgets", package="widgets")
    report = explained(trace("RuntimeError: the frobnicator gave up", "widgets/core.py"), checked(finding))
    assert [(cause.id, cause.state) for cause in report.causes] == [("binary-truncated", "confirmed")]
    assert text.render(report).count("mend widgets") == 1
    assert markdown.render(report).partition("<details>")[0].count("mend widgets") == 1
    assert explained(trace("RuntimeError: the frobnicator gave up", "gadgets/core.py"), checked(finding)).causes == ()


def test_a_check_reorders_the_causes():
    finding = Finding("driver-missing", "error", "driver", "No driver.", fix="Install it.")
    log = trace("RuntimeError: No CUDA GPUs are available")
    assert explained(log).causes[0].id == "no-gpu-visible"
    assert (explained(log, checked(finding)).causes[0].id, explained(log, checked(finding)).causes[0].fix) == (
        "driver-missing",
        "Install it.",
    )


def test_a_check_fills_in_what_the_log_leaves_out_unless_that_is_from_another_platform():
    log = trace(SYMBOL.format("torch_scatter"))
    fix = explained(log, checked()).causes[0].fix
    assert "/env/bin/python -m pip" in fix and "torch-2.5.0+cu124" in fix
    assert "/env/bin" not in explained(on_windows(log), checked()).causes[0].fix


@pytest.mark.parametrize(
    "error", [trace("KeyError: 3"), trace(NO_IMAGE, "torch_scatter/a.py"), "GPUassert: out of memory\n"]
)
def test_an_error_in_the_middle_of_a_long_log(error):
    filler = "epoch 1 error rate 0.5, warning: slow step\n"
    lines = 3 * reading.CHUNK // len(filler)
    short, long = diagnosed(error), diagnosed(filler * lines + error + filler * lines)
    assert (long.error.line, long.error.text, long.causes) == (lines + short.error.line, short.error.text, short.causes)


@pytest.mark.slow
def test_a_missing_extension_is_confirmed_and_the_planner_gives_its_fix(machine, live_env):
    def report(log):
        return command.report("explain", "--python", live_env.python, input=log, env=machine("")).json

    missing = report(trace("ModuleNotFoundError: No module named 'pytorch3d'"))
    finding = next(each for each in missing["findings"] if each["id"] == "package-missing")
    assert [(each["state"], each["fix"]) for each in missing["causes"]] == [("confirmed", finding["fix"])]
    assert "from another environment" in report(trace("RuntimeError: gave up", "widgets/core.py"))["headline"]


def test_an_unknown_error_in_a_package_gets_an_inferred_cause_in_its_own_words():
    report = explained(trace("ValueError: the width must be divisible by 32. Please pad it.", "widgets/core.py"))
    (cause,) = report.causes
    assert report.headline.startswith("Inferred: input-refused") and cause.evidence[0].startswith("Inferred")
    assert cause.summary == 'A size is not a multiple of what widgets needs ("the width must be divisible by 32").'
    assert cause.fix.startswith("The message itself says: Please pad it.")


@pytest.mark.parametrize("error", ["ValueError: lr must be positive", "ValueError: unknown version of the loss"])
def test_a_check_in_the_users_own_code_is_read_and_gets_no_cause(error):
    report = explained(trace(error))
    assert report.causes == () and report.headline.startswith("Inferred") and report.error.fix


def test_the_line_that_a_notebook_marks_is_the_one_that_failed():
    log = "Traceback (most recent call last)\n/srv/run.py in save(path)\n      1 x = 1\n----> 2 {}\n      3 y = 2\n"
    log += "FileNotFoundError: [Errno 2] No such file or directory: 'out/a.txt'\n"
    assert diagnosed(log.format("f = open(path, 'w')")).signature == "output-folder-missing"
    assert diagnosed(log.format("f = open(path)")).signature == "file-not-found"


@pytest.mark.parametrize(
    "complaint",
    [
        "size mismatch for head.weight: copying a param with shape torch.Size([8]) from checkpoint",
        "Checkpoint last.pth not found. Training from scratch.",
        "libGL error: failed to load driver: swrast",
        "No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda'",
    ],
)
def test_what_a_job_got_over_is_no_error_if_it_ends_well(complaint):
    assert explained(complaint).error.line == 1
    assert explained(f"{complaint}\nepoch 1 loss 0.3\nTraining finished.\n").error is None
    assert explained(f"{complaint}\nDone.\n").error.line == 1


def test_pips_summary_gives_way_to_the_error_below_it():
    summary = "  error: subprocess-exited-with-error\n"
    assert explained(summary).causes[0].id == "build-failed"
    assert explained(summary + trace("KeyError: 'arch'")).error.text == "KeyError: 'arch'"


@pytest.mark.parametrize(("nvcc", "cause"), [("12.1", "nvcc-torch-mismatch"), ("11.7", "build-failed")])
def test_a_failed_build_with_a_toolkit_of_another_major_version(nvcc, cause):
    log = f"torch 2.0.1+cu118\n/usr/local/cuda-{nvcc}/bin/nvcc -c a.cu\n{BUILD_END}"
    assert explained(log).causes[0].id == cause


@pytest.mark.parametrize(
    ("error", "pin"),
    [
        ("ModuleNotFoundError: No module named 'torch_geometric.utils.degree'", '"torch-geometric<2.5"'),
        ("AttributeError: type object 'GCNConv' has no attribute 'norm'", '"torch-geometric<1.6"'),
        ("ModuleNotFoundError: No module named 'kaolin.graphics'", "a kaolin <0.9, from where its README says"),
        ("ModuleNotFoundError: No module named 'torch._six'", '"torch<2"'),
        ("AttributeError: module 'torch.jit' has no attribute 'script'. Did you mean: '_script'?", '"torch<2.16"'),
    ],
)
def test_a_removed_name_gives_the_version_that_had_it(error, pin):
    assert pin in explained(trace(error, "widgets/core.py")).causes[0].fix


def test_a_frame_of_a_module_is_no_part_of_a_message():
    log = "  File \"<string>\", line 2, in <module>\nAttributeError: 'NoneType' object has no attribute 'split'\n"
    assert diagnosed(log).signature == "attribute-of-a-plain-value"


@pytest.mark.parametrize(
    "error",
    [
        "OSError: the file https://Zq8Zq8Zq8Zq8@host/x does not exist",
        f"ValueError: could not convert string to float: '{'x' * 35} https://me:Zq8Zq8Zq8Zq8@host/x'",
    ],
)
def test_a_value_that_is_read_from_a_message_is_never_half_of_a_secret(error):
    report = explained(trace(error, "widgets/core.py"))
    said = " ".join([report.headline, *(cause.summary for cause in report.causes)])
    assert said.count("Zq8") == 4 * said.count("Zq8@host")


def at(code, error, path="/home/me/Point-Net-main/tools/run.py"):
    return f'Traceback (most recent call last):\n  File "{path}", line 7, in main\n    {code}\n{error}\n'


@pytest.mark.parametrize(
    ("code", "error", "missing"),
    [
        ("m = gensim.Word2Vec(list(w), size=8)", "TypeError: __init__() got an unexpected keyword argument 'size'", "Word2Vec(size)"),
        ("build(cfg)", "TypeError: Voxels: __init__() got an unexpected keyword argument 'fast'", "Voxels(fast)"),
        ("from scipy.misc import imread", "ImportError: cannot import name 'imread'", "scipy.misc.imread"),
        ("t = time.clock()", "AttributeError: 'module' object has no attribute 'clock'", "time.clock"),
    ],
)  # fmt: skip
def test_the_source_line_shows_whose_name_is_missing(code, error, missing):
    for log in (at(code, error), f"{code}\n{error}"):
        assert dict(diagnosed(log).details)["missing"] == missing


@pytest.mark.parametrize(
    ("signature", "log", "look_alike"),
    [
        ("project-not-installed", at("import x", "ModuleNotFoundError: No module named 'pointnet'"), ("'pointnet'", "'me'")),
        ("project-extension-not-built", at("import x", "ModuleNotFoundError: No module named 'fast_ops'"), ("fast_ops", "loops")),
        ("own-attribute-never-set", at("y = self.head(x)", "AttributeError: 'Net' object has no attribute 'head'"), ("self.", "model.")),
        ("path-of-another-machine", at("read()", "FileNotFoundError: [Errno 2] No such file or directory: '/home/ann/a.txt'"), ("/ann/", "/me/")),
        ("standard-module-hidden", at("import x", "ImportError: cannot import name 'a' from 'random' (/srv/random.py)"), ("/srv", "/usr/lib/python3")),
        ("private-function-of-python-changed", trace("TypeError: _eval_type() missing 1 required positional argument: 'a'", "widgets/a.py").replace("step", "typing._eval_type"), ("typing.", "self.")),
        ("writer-of-another-rank", at("writer.close()", "AttributeError: 'NoneType' object has no attribute 'close'"), ("writer", "file")),
        ("skip-connection-off-by-one", at("x = up + skip", "RuntimeError: The size of tensor a (45) must match the size of tensor b (46)"), ("46", "64")),
        ("path-unquoted-in-a-command", 'sh: 1: Syntax error: "(" unexpected', ("sh: 1", "train.sh: 12")),
        ("script-starts-a-missing-file", "run.sh: line 3: tools/bin/align: No such file or directory", ("tools/bin/align", "logs/a.txt")),
        ("half-operator-missing", 'a.cu(2): error: no operator "=" matches these operands\n  operand types are: __half = float', ("__half", "float3")),
        ("other-program-crashed", "run.sh: line 3: 41 Aborted (core dumped) align a.txt", ("align", "python3")),
        ("bug-in-a-package", trace("AttributeError: 'NoneType' object has no attribute 'view'", "widgets/a.py", "widgets/b.py"), ("widgets/a", "torch/a")),
    ],
)  # fmt: skip
def test_a_common_message_is_told_apart_by_what_stands_around_it(signature, log, look_alike):
    assert diagnosed(log).signature == signature
    assert diagnosed(log.replace(*look_alike)).signature != signature


def test_a_tensor_in_place_of_another_object_is_not_laid_to_torchs_version():
    assert diagnosed(trace("AttributeError: 'Tensor' object has no attribute 'edges'")).causes == ()


def test_an_assert_counts_without_its_frame():
    assert "is not where" in explained("assert os.path.exists(image)\nAssertionError\n").headline


@pytest.mark.parametrize(("package", "state"), [("scipy", "confirmed"), ("setuptools", "possible")])
def test_only_a_conflict_of_the_packages_that_failed_confirms_it(package, state):
    found = diagnosed(trace("ModuleNotFoundError: No module named 'numpy.exceptions'", "scipy/a.py"))
    conflict = Finding("requirement-conflict", "warning", "extension", "It needs another.", package=package)
    assert weigh(found, Report(verdict="pass", findings=(conflict,))).causes[0].state == state


def test_an_nvcc_that_works_does_not_rule_out_a_toolkit_that_lacks_a_header():
    toolkit = Toolkit(CudaToolkit("/usr/local/cuda", "default", "nvcc", "13.0", headers=True))
    facts = Facts(Python("python"), torch=Torch("2.14.1", cuda="13.0"), toolkit=toolkit)
    found = diagnosed("a.h:1:1: fatal error: cusparse.h: No such file or directory")
    assert weigh(found, Report(verdict="pass", facts=facts)).causes[0].state == "possible"


@pytest.mark.parametrize(
    ("build", "state"), [({}, "confirmed"), ({"cuda": "13.0"}, "possible"), ({"hip": "6.2"}, "possible")]
)
def test_a_cpu_torch_is_confirmed_on_a_machine_with_no_gpu(build, state):
    facts = Facts(Python("python"), torch=Torch("2.14.1", **build))
    check = Report(verdict="pass", facts=facts, steps=(Step(IMPORT_TORCH, "passed"),))
    found = diagnosed(trace("AssertionError: Torch not compiled with CUDA enabled"))
    assert weigh(found, check).causes[0].state == state
