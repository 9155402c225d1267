"""A traceback gives the same answer however it was printed. Each log is that of a real failure."""

import json
import subprocess
import sys

import pytest

from envdoctor.explain import tracebacks
from envdoctor.explain.weighing import weigh

from .explain_logs import diagnosed, scanned, trace

RICH = "import rich.console, rich.traceback\nrich.traceback.install(console=rich.console.Console(stderr=True, width={0}), width={0}, show_locals={1})"
FAILS = "def read(n):\n    table = dict.fromkeys(range(200))\n    return read(n - 1) if n else fail()\ndef fail():\n    from collections import SomethingThatNoReleaseHas\n"
CRASHES = "import ctypes\ndef read(n):\n    ctypes.string_at(0)\n"


@pytest.fixture
def fail(tmp_path):
    site = tmp_path / "an environment with a long name" / ("deep" * 12) / "site-packages"
    site.mkdir(parents=True)

    def run(package, preamble="", **variables):
        (site / "widgets.py").write_text(package)
        (tmp_path / "train.py").write_text(f"import widgets\n{preamble}\nwidgets.read(3)\n")
        variables |= {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1"}
        command = [sys.executable, "-X", "faulthandler", str(tmp_path / "train.py")]
        return subprocess.run(command, capture_output=True, encoding="utf-8", env=variables, check=False).stderr

    return run


def frames_and_message(log):
    raised = tracebacks.exceptions(scanned(log))[-1]
    return list(dict.fromkeys((each.file, each.package, each.function) for each in raised.frames)), raised.text


@pytest.mark.parametrize("width", [50, 61, 80, 200])
@pytest.mark.parametrize(
    ("with_locals", "prefix", "encoding"), [(False, "", "utf-8"), (True, "[rank1]: ", "utf-8"), (False, "", "ascii")]
)
def test_richs_boxes(fail, width, with_locals, prefix, encoding):
    boxed = fail(FAILS, RICH.format(width, with_locals), PYTHONIOENCODING=encoding)
    assert "File " not in boxed
    boxed, plain = "".join(prefix + line for line in boxed.splitlines(keepends=True)), fail(FAILS)
    assert frames_and_message(boxed) == frames_and_message(plain)
    assert weigh(diagnosed(boxed), None).causes == weigh(diagnosed(plain), None).causes


def test_a_box_that_holds_no_frame_is_kept():
    log = "❱ earlier\n╭─ Error ────────────────────────╮\n│ CUDA out of memory. Tried more │\n╰────────────────────────────────╯\n"
    assert diagnosed(log).causes[0] == "out-of-memory"


def test_a_message_below_its_exceptions_name():
    found = diagnosed("train.py 6 <module>\nimport yaml\n\nModuleNotFoundError:\nNo module named 'yaml'\n")
    assert found.error.text == "ModuleNotFoundError: No module named 'yaml'" and found.error.line == 4


def test_a_crash_in_a_call_is_placed_by_the_thread_that_crashed(fail):
    waiting = "import threading, time\nthreading.Thread(target=lambda: time.sleep(9), daemon=True).start()"
    cause = weigh(diagnosed(fail(CRASHES, waiting)), None).causes[0]
    assert cause.id == "compiled-code-crashed" and "widgets.py:3" in cause.summary
    assert "faulthandler" not in cause.fix


@pytest.mark.parametrize(("binary", "suspect"), [("widgets/_C.so", "widgets"), ("torch/lib/libc10.so", None)])
def test_the_c_stack_of_a_crash_names_the_package(binary, suspect):
    log = f"""Fatal Python error: Segmentation fault

Current thread 0x00007f58 [python] (most recent call first):
  File "/srv/train.py", line 3 in <module>

Current thread's C stack trace (most recent call first):
  Binary file "/env/bin/python", at _Py_DumpStack+0x4a [0x561f0f076397]
  Binary file "/env/lib/python3.14/site-packages/{binary}", at +0xefe5 [0x7f58518e6fe5]
"""
    assert diagnosed(log).suspect == suspect


def test_a_crash_while_a_library_loads_is_the_librarys(fail, tmp_path):
    source = "__attribute__((constructor)) void start(void) { *(volatile int *)0 = 1; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "ops.so"], input=source.encode(), check=True)
    cause = weigh(diagnosed(fail("import ops")), None).causes[0]
    assert cause.id == "extension-other-torch" and "while widgets was loading" in cause.summary


@pytest.mark.parametrize(
    "log",
    [
        "Segmentation fault (core dumped)",
        "run.sh: line 10: 10128 Segmentation fault      python3 tools/train.py --fast",
        "run.sh: line 10: 10128 Aborted                 (core dumped) CUDA_VISIBLE_DEVICES=0 python train.py",
        trace("torch.multiprocessing.spawn.ProcessExitedException: process 0 terminated with signal SIGSEGV"),
    ],
)
def test_a_crash_with_no_stack_is_laid_to_nobody(log):
    cause = weigh(diagnosed(log), None).causes[0]
    assert cause.id == "compiled-code-crashed" and "does not show where" in cause.summary


def test_a_paste_that_stops_at_a_raise():
    whole = trace("RuntimeError: hit nan in the variance", "widgets/step.py")
    whole = whole.replace("return step(x)", 'raise RuntimeError("hit nan in the variance")')
    cut = whole.partition("\nRuntimeError")[0]
    assert weigh(diagnosed(cut), None).causes == weigh(diagnosed(whole), None).causes != ()


@pytest.mark.parametrize("path", ["h5py/h5f.pyx", "h5py/_ffi/./base.pxi"])
def test_a_frame_of_cython_code_is_its_packages_and_not_the_users(path):
    log = trace(f'  File "{path}", line 9, in h5py.h5f.open\nKeyError: 7', "h5py/_hl/files.py")
    assert dict(diagnosed(log).details)["caller"] == "h5py"


def test_a_move_that_went_on_to_copy_fails_by_the_copy():
    first = 'Traceback (most recent call last):\n  File "/usr/lib/python3.10/shutil.py", line 816, in move\n    os.rename(a, b)\nOSError: [Errno 18] Invalid cross-device link\n'
    then = "\nDuring handling of the above exception, another exception occurred:\n\n"
    assert diagnosed(first + then + trace("OSError: [Errno 28] No space left on device")).causes[0] == "disk-full"


def test_a_debugger_prints_the_message_below_its_exception():
    message = "index 12 is out of bounds for dimension 0 with size 9"
    frames = '  File "/srv/net.py", line 3, in step\n    x[i]\n  File "/srv/train.py", line 9, in main\n    step(x)\n'
    log = f"Exception has occurred: IndexError\n{message}\n{frames}"
    assert dict(diagnosed(log).details)["place"] == "step of net.py"
    assert diagnosed(log).signature == diagnosed(trace(f"IndexError: {message}")).signature is not None


def test_an_exit_handlers_exception_is_not_the_error():
    log = "error: command 'gcc' failed with exit status 1\nError in atexit._run_exitfuncs:\n"
    assert diagnosed(log + trace("ValueError: underlying buffer has been detached")).error.line == 1


def test_an_error_at_pythons_prompt_has_no_source_line():
    message = "AttributeError: module 'widgets' has no attribute 'spin'"
    log = f'Traceback (most recent call last):\n  File "<stdin>", line 1, in <module>\n{message}'
    assert diagnosed(log).signature == diagnosed(message).signature is not None


def test_a_paste_that_stops_at_an_assert_has_its_message():
    log = 'Traceback (most recent call last):\n  File "a.py", line 3, in main\n    assert n % 8 == 0, "n must be a multiple of 8"'
    assert diagnosed(log).error.text == "AssertionError: n must be a multiple of 8"


MISSING = "FileNotFoundError: [Errno 2] No such file or directory: 'data/kitti/kitti_infos_train.pkl'"


@pytest.mark.parametrize(
    "log",
    [
        f"FileNotFoundError       Traceback (most recent call last)\nCell In[3], line 2\n----> 2 main()\n\n{MISSING}",
        "- **Exception Type:** " + MISSING.replace(": ", "\n- **Exception Message:** ", 1),
        json.dumps({"level": "error", "message": trace(MISSING)}),
        trace(f"{MISSING[:80]}\n{MISSING[80:]}"),
    ],
    ids=["IPython", "fields", "JSON", "wrapped"],
)
def test_the_whole_message_counts_wherever_its_parts_are(log):
    assert diagnosed(log).signature == diagnosed(MISSING).signature != diagnosed("FileNotFoundError: a").signature


def test_a_notebooks_traceback_that_is_cut_off_keeps_its_exceptions_name():
    assert diagnosed("FileNotFoundError       Traceback (most recent call last)\nCell In[3], line 2").signature


def test_a_traceback_in_a_string_keeps_its_frames_and_its_line():
    log = "step 1\n" + json.dumps({"message": trace("KeyError: 'lr'", "widgets/a.py")})
    assert (diagnosed(log).error.line, diagnosed(log).error.library) == (2, "widgets")


@pytest.mark.parametrize("quoted", ["", "> "])
@pytest.mark.parametrize(
    ("place", "number"),
    [
        ("[{path}](https://localhost:8080/#) in read(n)", "15"),
        ("File [{path}:15](http://localhost:8888/lab/tree/a.py#line=14), in read(n)", "15"),
        ("File {path}:15, in read(n)", "[15](https://file+.vscode-resource.vscode-cdn.net/a.py:15)"),
        ("File {path}:15, in read(n)", "<a href='file:///a.py?line=14'>15</a>"),
    ],
)
def test_a_notebooks_frames_are_read_through_their_links(place, number, quoted):
    path = "/usr/local/lib/python3.10/dist-packages/widgets/io.py"
    rows = ["KeyError     Traceback (most recent call last)", "7 frames", place.format(path=path), "     14 table = {}"]
    rows += [f"---> {number} return table[n]", "", "KeyError: 3"]
    (raised,) = tracebacks.exceptions(scanned("\n".join(quoted + row for row in rows)))
    assert [frame[:3] for frame in raised.frames] == [(path, "return table[n]", "read")]
