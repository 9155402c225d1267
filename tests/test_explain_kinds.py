"""`explain` reads names, shapes, languages and prompts, and is not misled by their look-alikes."""

import pytest

from envdoctor.explain import headers, names, shapes
from envdoctor.explain.weighing import weigh

from .explain_logs import diagnosed, trace

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


@pytest.mark.parametrize(
    ("message", "header"),
    [
        ('a.h(1): error: identifier "int32_t" is undefined', "cstdint"),
        ('a.h(1): error: namespace "std" has no member "uintptr_t"', "cstdint"),
        ("a.h:1:1: error: 'sort' is not a member of 'std'", "algorithm"),
        ("a.h:1:1: error: 'FLT_MAX' was not declared in this scope", "cfloat"),
        ("a.h:1:1: error: 'sort' is not a member of 'thrust'", None),
        ("a.h:1:1: error: 'count' was not declared in this scope", None),
        ("a.h:1:1: error: 'min' is not a member of 'std::chrono'", None),
    ],
)
def test_a_standard_name_gives_its_header(message, header):
    assert headers.forgotten(message).get("standard_header") == header


def test_a_system_header_gives_its_package():
    fix = weigh(diagnosed("a.c:1:1: fatal error: sndfile.h: No such file or directory"), None).causes[0].fix
    assert "apt install libsndfile1-dev" in fix
    assert headers.of_the_system("a.c:1:1: fatal error: mine/png.h: No such file or directory") == {}


@pytest.mark.parametrize(
    ("message", "order"),
    [
        ("[3, 3, 3, 64, 64] and [64, 3, 3, 3, 64]", "4, 0, 1, 2, 3"),
        ("(480,640,3) into (3,480,640)", "2, 0, 1"),
        ("(3,480,640) into (480,640,3)", "1, 2, 0"),
        ("[10, 64] and [20, 64]", None),
        ("[10, 64] and [10, 64]", None),
    ],
)
def test_a_permuted_shape_gives_the_order(message, order):
    assert shapes.permutation(message).get("order") == order


@pytest.mark.parametrize(
    ("weight", "saved", "built", "words"),
    [
        ("head.weight", "1000, 512", "10, 512", "another number of classes"),
        ("pos_embed", "1, 197, 768", "1, 577, 768", "another input or window size"),
        ("head.weight", "10, 512", "10, 256", "another configuration"),
    ],
)
def test_a_checkpoints_sizes_say_which_setting_differs(weight, saved, built, words):
    log = (
        f"size mismatch for {weight}: copying a param with shape torch.Size([{saved}]) from checkpoint, "
        f"the shape in current model is torch.Size([{built}])."
    )
    assert words in weigh(diagnosed(log), None).headline


@pytest.mark.parametrize(
    ("message", "code", "subject"),
    [
        ("'NoneType' object has no attribute 'view'", "y = self.weight.view(-1) * x", "self.weight"),
        ("'NoneType' object is not subscriptable", "y = conv(x[idx])", "x"),
        ("'NoneType' object is not subscriptable", "y = x[idx] + pos[idx]", None),
        ("'NoneType' object is not subscriptable", "y = batch['a'][0]", None),
        ("'NoneType' object has no attribute 'view'", "y = load(path).view(-1)", None),
    ],
)
def test_the_value_that_is_none_is_named_only_where_one_is_possible(message, code, subject):
    assert names.subject(message, code) == subject


@pytest.mark.parametrize(
    ("line", "signature"),
    [
        ("a.cu:2:10: 致命错误： cuda_runtime.h：没有那个文件或目录", "no-toolkit"),  # noqa: RUF001
        ("a.h:1:10: fatal error: THC/THC.h: Aucun fichier ou dossier de ce type", "thc-removed"),
        ("/usr/bin/ld: 找不到 -lcuda", "libcuda-not-linked"),
        ("段错误 (核心已转储)", "segmentation-fault"),
        ("Getötet", "killed"),
    ],
)
def test_a_message_in_another_language_is_known_and_is_quoted_as_given(line, signature):
    found = diagnosed(line)
    assert found.signature == signature and found.error.text == line


@pytest.mark.parametrize(
    ("line", "signature"),
    [
        ("pyconfig.h(59): fatal error C1083: 无法打开包括文件: “io.h”: No such file or directory", "no-msvc"),
        ("c1xx: fatal error C1083: 无法打开源文件: “csrc/a.cpp”: No such file or directory", "source-file-missing"),
        ('a.cpp(2): fatal error C1083: Datei (Include) kann nicht geöffnet werden: "Python.h"', "python-headers"),
        ("a.h(3): fatal error C1083: Impossible d'ouvrir le fichier include : 'glm/glm.hpp'", "submodule-missing"),
        ("a.cpp(65): error C3861: “AT_CHECK”: 找不到标识符", "at-check-removed"),
        ("a.cpp(3): error C2039: “max”: 不是“std”的成员", "standard-header-forgotten"),
        ("LINK : fatal error LNK1104: 无法打开文件“python310.lib”", "python-headers"),
        ("LINK : error LNK2001: 无法解析的外部符号 PyInit__C", "module-has-another-name"),
        ("a.cu:2:10: 致命错误： cuda_runtime.h：没有那个文件或目录", "no-toolkit"),  # noqa: RUF001
    ],
)
def test_a_compilers_error_in_another_language_is_known_in_a_long_log(line, signature):
    found = diagnosed("copying a.py -> build/lib\n" * 2000 + f"{line}\nerror: command 'cl.exe' failed with exit code 2")
    assert (found.signature, found.error.line) == (signature, 2001)


def test_a_message_in_another_language_is_known_where_the_window_wrapped_it():
    line = "/home/me/projects/widgets/src/ops.h:1:10: fatal error: THC/THC.h: Aucun fichier ou dossier de ce type"
    assert diagnosed(f"{line[:80]}\n{line[80:]}").signature == "thc-removed"


@pytest.mark.parametrize(("start", "signature"), [("'C:/Program'", "path-cut-at-a-space"), ("'a red car'", None)])
def test_only_a_commands_name_before_garbled_text_is_the_shells_message(start, signature):
    assert diagnosed(f"{start} " + "\N{REPLACEMENT CHARACTER}" * 8).signature == signature


def test_msvcs_error_is_known_in_a_log_that_is_saved_in_the_systems_code_page():
    saved = "pyconfig.h(59): fatal error C1083: 无法打开包括文件: “io.h”: No such file or directory".encode("gbk")
    assert diagnosed(saved.decode(errors="replace")).signature == "no-msvc"


@pytest.mark.parametrize(
    ("folder", "is_too_long"), [("C:\\\\" + "a" * 260, True), ("C:\\\\" + "a" * 200, False), ("/" + "a" * 260, False)]
)
def test_a_missing_file_is_laid_to_the_length_of_its_path_only_on_windows(folder, is_too_long):
    found = diagnosed(f"FileNotFoundError: [Errno 2] No such file or directory: '{folder}\\\\a.txt'")
    assert (found.signature == "long-path-not-found") == is_too_long


@pytest.mark.parametrize(
    ("script", "is_another"),
    [
        ("/home/me/.local/bin/fold", True),
        ("/opt/conda/lib/python3.9/site-packages/widgets/a.py", True),
        ("/opt/conda/envs/old/lib/python3.9/site-packages/widgets/a.py", True),
        ("/opt/conda/envs/work/lib/python3.9/site-packages/widgets/a.py", False),
        ("/home/me/.local/lib/python3.9/site-packages/widgets/a.py", False),
        ("/usr/lib/python3.9/runpy.py", False),
    ],
)
def test_the_prompt_shows_that_another_python_ran(script, is_another):
    log = f"(work) me@host:~$ fold\nFile \"{script}\", line 3, in main\nModuleNotFoundError: No module named 'einops'"
    assert (diagnosed(log).causes[0] == "other-interpreter") == is_another


@pytest.mark.parametrize(
    ("shown", "cause"),
    [
        ("Tesla T4", "extension-missing-arch"),
        ("RTX 3090\nCompile with `TORCH_USE_CUDA_DSA`", "extension-missing-arch"),
        ("rtx 5090, torch 2.7.1+cu128", "extension-missing-arch"),
        ("RTX 3090", "torch-missing-arch"),
        ("RTX 5090\nCompile with `TORCH_USE_CUDA_DSA`", "torch-missing-arch"),
    ],
)
def test_a_torch_that_covers_the_card_leaves_the_extension(shown, cause):
    assert diagnosed(f"{NO_IMAGE}\n{shown}").causes[0] == cause


@pytest.mark.parametrize(
    "message",
    [
        "AttributeError: 'Namespace' object has no attribute 'use_cuda'",
        "AttributeError: module 'settings' has no attribute 'use_gpu'",
        "AttributeError: module 'torch' has no attribute 'has_cuda'",
    ],
)
def test_an_option_is_not_a_missing_gpu_function(message):
    assert "extension-cpu-only" not in diagnosed(message).causes


def test_a_warning_of_a_missing_extension_explains_only_what_could_follow_from_it():
    warning = "Cannot import dcn. Ignore this, or install it with compiling dcn.\n"
    assert diagnosed(warning + trace("TypeError: Pack() takes no arguments")).causes == ("extension-not-built",)
    assert diagnosed(warning + trace("ZeroDivisionError: division by zero")).causes == ()


def test_the_folder_of_an_unbuilt_extension_is_named():
    fix = weigh(diagnosed("ImportError: cannot import name '_ext' from 'lib.csrc.warp'"), None).causes[0].fix
    assert "near lib/csrc/warp" in fix


@pytest.mark.parametrize(("unexpected", "has_prefix"), [("model.stem.scale", True), ("model.tail.shift", False)])
def test_a_wrappers_prefix_is_read_from_the_keys(unexpected, has_prefix):
    log = (
        "RuntimeError: Error(s) in loading state_dict for Net:\n"
        f'  Missing key(s) in state_dict: "stem.scale".\n  Unexpected key(s) in state_dict: "{unexpected}".'
    )
    assert ("start with `model.`" in weigh(diagnosed(log), None).headline) == has_prefix


def test_a_circular_import_of_a_plain_module_is_no_unbuilt_extension():
    log = (
        'File "/srv/clone/a.py", line 1, in <module>\n    from .b import Net\n'
        "ImportError: cannot import name 'Net' from partially initialized module 'clone.b' (/srv/clone/b.py)"
    )
    assert "extension-not-built" not in diagnosed(log).causes
