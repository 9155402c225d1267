"""The first step of `explain` is the fix, and fits what the log shows. The logs are written for these tests."""

import pytest

from envdoctor.explain.weighing import weigh
from envdoctor.model.report import Report

from .explain_logs import diagnosed, trace

SYMBOL = "ImportError: {}/_C.cpython-310-x86_64-linux-gnu.so: undefined symbol: _ZN3c104cuda9SetDeviceEi"


def first(log):
    return weigh(diagnosed(log), None).causes[0]


def importing(code, message):
    return f'File "/env/site-packages/widgets/__init__.py", line 7, in <module>\n    {code}\n{message}'


def test_an_extension_in_a_clone_is_built_again_in_place():
    fix = first(SYMBOL.format("/srv/clone/kaolin/ops")).fix
    assert fix.startswith("Build kaolin in place") and "should be /srv/clone:" in fix
    assert "rm -rf build" in fix and "find kaolin " in fix and " -e ." in fix


def test_a_home_folder_is_not_taken_for_the_clone():
    assert "at or above /home/me/kaolin:" in first(SYMBOL.format("/home/me/kaolin")).fix


@pytest.mark.parametrize(
    ("log", "beginning"),
    [
        (SYMBOL.format("/env/site-packages/nerfacc-0.1-py3.10-linux-x86_64.egg/nerfacc"), "Compile nerfacc"),
        (SYMBOL.format("/env/site-packages/fastops"), "Compile fastops"),
        ("from fastops import _C\nImportError: cannot import name '_C'", "Build fastops in place"),
        (SYMBOL.format("/env/lib/python3.8/kaolin"), "Kaolin's wheels"),
        (SYMBOL.format("/env/site-packages/decord"), "Reinstall decord from a wheel"),
    ],
)
def test_a_wheel_comes_first_only_where_one_is_published(log, beginning):
    assert first(log).fix.startswith(beginning)


@pytest.mark.parametrize(
    ("code", "name", "is_compiled"),
    [
        ("out = f(x)", "warp_cuda", True),
        ("out = mixer.mix_forward(x)", "mixer", True),
        ("out = model.forward(x)", "model", False),
        ("if use_cuda:", "use_cuda", False),
        ("y = librosa.load(path)", "librosa", False),
    ],
)
def test_an_undefined_name_may_be_an_unbuilt_extension(code, name, is_compiled):
    found = diagnosed(trace(f"NameError: name '{name}' is not defined").replace("main()", code))
    assert ("extension-not-built" in found.causes) == is_compiled


@pytest.mark.parametrize(("version", "is_too_old"), [("1.1.0", True), ("2.0.0", False)])
def test_a_version_that_the_log_already_has_is_not_asked_for(version, is_too_old):
    cause = first(f"ModuleNotFoundError: No module named 'dgl.graphbolt'\nDGL Version: {version}\n")
    assert ('"dgl>=2"' in cause.fix) == ("too old" in cause.summary) == is_too_old


@pytest.mark.parametrize("package", ["apex", "detectron2"])
@pytest.mark.parametrize(("torch", "is_old"), [("1.4.0", True), ("2.7.1", False)])
def test_an_old_torch_gets_the_source_of_its_time(package, torch, is_old):
    fix = first(f"torch {torch}\nModuleNotFoundError: No module named '{package}'").fix
    assert ("--before=2020-04-21" in fix) == is_old


def test_a_package_that_fails_on_torch_while_imported_is_too_new_for_it():
    message = "AttributeError: 'function' object has no attribute 'default'"
    assert "widgets is too new for the installed torch" in first(importing("f(aten.add.default)", message)).summary
    assert first(importing("f(table.add.default)", message)).id == "package-versions"


def test_a_method_that_modules_have_today_means_an_old_torch():
    message = "AttributeError: 'Net' object has no attribute '{}'"
    assert '"torch>=1.9"' in first(trace(message.format("get_submodule"), "torch/nn/modules/module.py")).fix
    assert diagnosed(trace(message.format("head"), "torch/nn/modules/module.py")).signature != "known-change"
    assert diagnosed(trace(message.format("to"))).signature != "known-change"


@pytest.mark.parametrize(
    "line", ["a.cuh:4:1: error: expected a frob", "nvrtc: error: invalid frob", "gcc: error: invalid frob"]
)
def test_a_compilers_error_is_not_a_refused_setting(line):
    assert first(line).layer in ("toolkit", "torch", "extension")


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("ValueError: These arguments are not used: ['--fast']", "has no option --fast"),
        ("train.py: error: unrecognized arguments: --fast", "has no option --fast"),
        ("ValueError: lion is not a supported optimizer", "lion is not among the values"),
    ],
)
def test_a_refusal_names_what_was_refused(message, words):
    assert words in weigh(diagnosed(message), None).headline


def test_a_fault_in_the_data_shows_the_users_line_and_is_kept_apart_from_the_checks_fault():
    log = trace("RuntimeError: CUDA error: device-side assert triggered", "torch/nn/functional.py")
    report = weigh(diagnosed(log), Report(verdict="fail", headline="At fault: widgets."))
    assert "Your code was at train.py:9. The GPU reports late" in report.causes[0].evidence[-1]
    assert "a fault that the log does not point to. At fault: widgets." in report.headline


@pytest.mark.parametrize("source", ["/env/site-packages/widgets/__init__.py", "/srv/widgets.py"])
def test_a_name_that_a_plain_module_or_an_installed_package_lacks_is_not_the_projects_extension(source):
    found = diagnosed(f"ImportError: cannot import name 'libsvm' from 'widgets' ({source})")
    assert "extension-not-built" not in found.causes
