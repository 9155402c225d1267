"""envdoctor explain. The logs are written for these tests, around the programs' own messages."""

import gzip
import html
import json
import signal
from pathlib import Path

import pytest

from envdoctor.explain import reading
from envdoctor.explain.rows import LONGEST_QUOTE, LONGEST_ROW

from .explain_logs import diagnosed, trace
from .support import command

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
ASSERT = "../aten/src/ATen/native/cuda/Loss.cu:250: nll_loss_forward: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}. GPU 0 has a total capacity of 23.65 GiB of which {} is free. Of the allocated memory {} is allocated by PyTorch"
PYG_WARNING = "/env/lib/python3.10/site-packages/torch_geometric/typing.py:86: UserWarning: An issue occurred while importing 'torch-scatter'. Disabling its usage. Stacktrace: _scatter_cuda.so: undefined symbol: _ZN2at4_ops5zeros\n"


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (trace(NO_IMAGE, "torch/nn/modules/linear.py"), "torch-missing-arch"),
        (trace(NO_IMAGE, "torchvision/models/resnet.py", "torch/nn/modules/conv.py"), "torch-missing-arch"),
        (trace(NO_IMAGE, "torch_scatter/scatter.py", "torch/_ops.py"), "extension-missing-arch"),
        (trace(NO_IMAGE, "torchvision/ops/boxes.py"), "extension-missing-arch"),
        (
            "UserWarning: RTX 5090 with CUDA capability sm_120 is not compatible with the current PyTorch installation.\n"
            + trace(NO_IMAGE, "spconv/ops.py"),
            "torch-missing-arch",
        ),
        (trace(OOM.format("2.00 GiB", "1.10 GiB", "21.9 GiB")), "out-of-memory"),
        (trace(OOM.format("20.00 MiB", "9.00 MiB", "1.2 GiB")), "gpu-shared"),
        (trace(OOM.format("100000.00 GiB", "22.00 GiB", "1 GiB")), "size-from-data"),
        (trace(OOM.format("66.00 GiB", "22.00 GiB", "1 GiB"), "simple_knn/api.py"), "extension-missing-arch"),
        (ASSERT + trace("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), "label-out-of-range"),
        (trace("RuntimeError: CUDA error: device-side assert triggered") + ASSERT, "label-out-of-range"),
        (
            trace("RuntimeError: CUDA error: device-side assert triggered", "torch_geometric/utils/scatter.py"),
            "index-out-of-range",
        ),
        (
            trace("RuntimeError: Trying to create tensor with negative dimension -9: [-9]", "torch_cluster/fps.py"),
            "hidden-out-of-memory",
        ),
        (
            trace("IndexError: max(): Expected reduction dim 0 to have non-zero size.", "torchsparse/nn/conv.py"),
            "coordinate-order",
        ),
        (
            trace("IndexError: max(): Expected reduction dim 0 to have non-zero size.", "pcdet/utils/coder.py"),
            "frame-without-boxes",
        ),
        (trace("IndexError: max(): Expected reduction dim 0 to have non-zero size."), "empty-tensor"),
        (trace("ConnectionError: wandb is down") + "epoch 2\n" * 9 + trace(NO_IMAGE), "torch-missing-arch"),
        (
            trace(
                "ImportError: libcudart.so.11.0: cannot open shared object file: No such file or directory",
                "mmcv/utils/ext_loader.py",
            ),
            "extension-other-cuda",
        ),
        (trace("ImportError: /lib64/libstdc++.so.6: version `GLIBCXX_3.4.29' not found"), "libstdcxx-too-old"),
        (trace("ModuleNotFoundError: No module named 'torch'"), "torch-missing"),
        (
            "host_config.h:132:2: error: #error -- unsupported GNU version!\n  132 | #error -- unsupported GNU version!\n"
            + trace("RuntimeError: Error compiling objects for extension"),
            "compiler-unsupported",
        ),
        (
            "[rank3]:[E ProcessGroupNCCL.cpp:563] Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE)\n",
            "rank-lost",
        ),
        (
            trace("AttributeError: module 'torch.library' has no attribute 'custom_op'", "diffusers/a.py"),
            "package-versions",
        ),
        ("step 4\nKilled\n", "host-out-of-memory"),
        (PYG_WARNING, "extension-other-torch"),
    ],
)
def test_the_likeliest_cause(log, cause):
    assert diagnosed(log).causes[0] == cause


@pytest.mark.parametrize(
    "log",
    [
        trace("KeyError: 'cuda'"),
        trace("AttributeError: module 'torch' has no attribute 'tensr'", "torch/__init__.py"),
        trace("ImportError: cannot import name 'to_cuda' from 'utils' (/srv/utils.py)"),
        trace("KeyError: 'ResNet is already registered in backbone'"),
        trace("subprocess.CalledProcessError: Command 'ls' returned non-zero exit status 2."),
        trace("KeyError: 'lr'").replace("main()", "main()  # avoids CUDA out of memory"),
        "2026-01-01 10:00:00.1: W tensorflow/dso_loader.cc:64] libcudart.so.11.0: cannot open shared object file\n"
        + trace("KeyError: 1"),
        "[W socket.cpp:601] [c10d] The client socket has failed to connect to [localhost]:29500\n"
        + trace("KeyError: 1"),
        "job.sh: line 3: nvidia-smi: command not found\nld: cannot find -laio\n" + trace("KeyError: 1"),
        trace("AttributeError: 'list' object has no attribute 'cuda'"),
        trace("AttributeError: module 'torch' has no attribute 'tensr'"),
        trace("IndexError: list index out of range", "pcdet/datasets/dataset.py"),
        trace(
            "RuntimeError: Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"
        ),
        PYG_WARNING + trace("TypeError: unsupported operand"),
        "WARNING: CUDA out of memory, skipping batch\n" + trace("ValueError: bad value"),
        trace("ZeroDivisionError: division by zero")
        + "Watchdog caught collective operation timeout\n"
        + trace("ChildFailedError: "),
        trace("NameError: name 'e' is not defined").replace("main()", 'if "CUDA out of memory" in str(e):'),
    ],
)
def test_no_cause_is_claimed_for_an_ordinary_error(log):
    found = diagnosed(log)
    assert found.causes == ()
    assert found.error.text in log and "Error: " in found.error.text


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("RuntimeError", "\x1b[0;31mRuntimeError\x1b[0m").replace("kernel", "\x1b[1mkernel"),
        lambda text: text.replace("RuntimeError", " 10%|█  | 1/10\r 20%|██ | 2/10\rRuntimeError"),
        lambda text: (
            text.replace("Traceback", "RuntimeError      Traceback")
            .replace('  File "', "File ")
            .replace('", line ', ":")
        ),
        html.escape,
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
        lambda text: text.replace(" ", "&nbsp;"),
        each_line(lambda line: f"2026-03-01T10:00:00.123Z [rank2]: {line}"),
        each_line(lambda line: f"12: [2026-03-01 10:00:00,123] {line}"),
        each_line(lambda line: f"> {line}"),
        lambda text: b"\r\n".join(
            line.encode("utf-16-le" if n else "ascii") for n, line in enumerate(text.split("\n"))
        ),
        each_line(lambda line: f"(worker pid=77) {line}"),
    ],
)
def test_a_log_as_people_save_it(save):
    for text in (trace(NO_IMAGE, "torch_scatter/scatter.py"), trace("RuntimeError: the kernel size is odd")):
        assert diagnosed(save(text)) == diagnosed(text)


def test_any_prefix_and_a_notebooks_json():
    assert (
        diagnosed(
            each_line(lambda line: f"Jan 02 08:44:19 n1 python[12]: {line}")(trace("cv2.error: empty"))
        ).error.text
        == "cv2.error: empty"
    )
    assert (
        diagnosed(json.dumps({"traceback": trace(NO_IMAGE, "torch_scatter/a.py").splitlines()}, indent=1)).causes[0]
        == "extension-missing-arch"
    )


def test_an_error_and_its_frames_across_the_edge_of_a_chunk():
    filler = "epoch 1 loss 0.5 error_rate 0.1 on cuda:0\n"
    for shift in range(6):
        lines = reading.CHUNK // len(filler) - shift
        found = diagnosed(filler * lines + trace(NO_IMAGE, "torch_scatter/scatter.py") + filler * 9)
        assert (found.error.line, found.error.library) == (lines + 6, "torch_scatter")
        assert diagnosed(filler * lines + trace("KeyError: 3") + filler).error.line == lines + 4


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("steps", [3, reading.CHUNK // 4])
def test_the_line_number_with_any_line_ends(line_end, steps):
    log = "step 1\n" * steps + trace(NO_IMAGE, "torch_scatter/scatter.py")
    found = diagnosed(log.replace("\n", line_end))
    assert (found.error.line, found.error.library) == (steps + 6, "torch_scatter")


@pytest.mark.parametrize("redraws", [3, reading.CHUNK // 4])
def test_a_progress_bar_is_one_line_however_often_it_is_drawn(redraws):
    bar = "\r 10%|#   | 1/10" * redraws
    assert diagnosed(f"{bar}\n{trace(NO_IMAGE)}").error.line == 5
    assert diagnosed(f"start\n{bar}\rKilled\r{bar}\n").error.line == 2


@pytest.fixture
def hang_guard():
    """Ends a test that never would: the search of a regular expression can be interrupted only by a signal."""
    usual = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("a regular expression is backtracking"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, usual)


@pytest.mark.parametrize(
    "unit",
    [
        *"aA7_/\\.- \t[(|>#'&:\r\né",
        "QUJD/+9x", "File ", 'File "a.py', "I a", "aError: ", "RTX 1", "a/", "a.", "a.py/", "/torch/", "-packages", "_cuda", "Error", "pid=", "1%|", "&#1", "\x1b[1",
    ],
)  # fmt: skip
def test_a_long_run_inside_a_traceback(unit, hang_guard):
    run = unit * (16000 // len(unit))
    error = OOM.format("2.00 GiB", "1.10 GiB", "21.9 GiB")
    assert diagnosed(trace(error).replace("main()", run)).causes[0] == "out-of-memory"
    assert diagnosed(trace(f"{error} {run}")).causes[0] == "out-of-memory"
    assert diagnosed(trace("KeyError: 1").replace("main()", "x " + run)).causes == ()


def test_a_line_that_keeps_beginning_a_phrase_with_several_stars(hang_guard):
    log = "compute capability\n" + "no kernel for " * 4000 + "\n" + trace(NO_IMAGE)
    assert diagnosed(log).signature == "no-kernel-image"


def test_a_number_too_long_for_an_html_entity():
    assert diagnosed(f"&lt; &#{'9' * 5000};\n{NO_IMAGE}").error.line == 2


@pytest.mark.parametrize("secret", ["https://me:Zq8Zq8Zq8Zq8@host/x", "--password Zq8Zq8Zq8Zq8"])
@pytest.mark.parametrize("error", ["ValueError: no", NO_IMAGE])
def test_a_quoted_line_is_never_cut_inside_a_secret(secret, error):
    """Redaction finds a secret by what stands around it, so the quote has all of that or none of the secret."""

    def check(log):
        quote = diagnosed(log).error.text
        assert secret in quote or "Z" not in quote
        assert quote and len(quote) <= LONGEST_QUOTE

    for inside in range(len(secret) + 1):
        for cut in (LONGEST_QUOTE, LONGEST_ROW):
            check(trace(f"{error} ".ljust(cut - inside - 1, ".") + f" {secret} and more"))
        check(trace(f"{secret} ".ljust(LONGEST_ROW + inside - 15, ".") + f" {NO_IMAGE}"))
        check(trace(" " * (LONGEST_ROW - len(error) - inside - 1) + f"{error} {secret} {NO_IMAGE}"))


def test_a_chunk_never_ends_a_quote_inside_a_secret():
    line = f" {NO_IMAGE} https://me:Zq8Zq8".rjust(2 * reading.CHUNK, ".") + "Zq8@host/x\n" + "a\n" * 2 * reading.CHUNK
    assert diagnosed(line).error.text == NO_IMAGE.partition("error: ")[2]


def test_a_password_across_the_end_of_the_quote_stays_out_of_the_markdown():
    log = trace(f"{NO_IMAGE} ".ljust(LONGEST_QUOTE - 20, ".") + " https://me:Zq8Zq8Zq8Zq8@host/x")
    markdown = command.run("explain", "--no-check", "--format", "markdown", input=log).stdout
    assert NO_IMAGE in markdown and "Zq8" not in markdown


def test_the_command_reads_standard_input_and_exits_0():
    done = command.run(
        "explain",
        "--no-check",
        "-",
        input=trace("RuntimeError: Trying to create tensor with negative dimension -1", "torch_cluster/fps.py"),
    )
    assert done.returncode == 0
    assert "pytorch_cluster#125" in done.stdout and "Most likely: hidden-out-of-memory (memory)" in done.stdout
    assert "The log is empty" in command.run("explain", input="").stdout


def test_what_cannot_be_read_is_refused():
    Path("job.gz").write_bytes(gzip.compress(b"x"))
    with open("huge.log", "w") as file:
        file.write("x")
        file.truncate(reading.LARGEST + 1)
    for name, words in (("job.gz", "compressed"), ("huge.log", "over 1 GiB"), ("none.log", "No such file")):
        done = command.run("explain", "--no-check", name)
        assert (done.returncode, words in done.stderr) == (2, True)


@pytest.mark.slow
def test_the_check_confirms_and_rules_out(machine, live_env):
    def states(log, scenario="", **variables):
        result = command.report("explain", "--python", live_env.python, input=log, env=machine(scenario, **variables))
        assert result.code == 0
        return [(cause["id"], cause["state"]) for cause in result.json["causes"]]

    log = trace(NO_IMAGE, "torch_cluster/rw.py")
    assert states(log)[0] == ("extension-missing-arch", "ruled-out")
    assert states(log, "sm=100", FAKE_CLUSTER="noop")[0] == ("extension-missing-arch", "confirmed")
    assert states(trace(NO_IMAGE, "mmcv/ops/nms.py")) == [
        ("extension-missing-arch", "possible"),
        ("torch-missing-arch", "ruled-out"),
    ]
    assert states(trace("ModuleNotFoundError: No module named 'lib.dcn._ext'"))[0] == (
        "extension-not-built",
        "possible",
    )
    assert states(trace(OOM.format("2 GiB", "1 GiB", "21 GiB"))) == [
        ("out-of-memory", "possible"),
        ("gpu-shared", "possible"),
    ]
    assert states(trace("RuntimeError: CUDA error: uncorrectable ECC error encountered"), "ecc=1") == [
        ("gpu-hardware", "confirmed")
    ]


@pytest.mark.slow
def test_a_confirmed_cause_leads_on_to_fix(live_env):
    def offers(log, *options):
        shown = command.run("explain", *options, input=trace(log)).stdout
        return "`envdoctor fix --require pytorch3d --apply`, with the same --python," in " ".join(shown.split())

    missing = "ModuleNotFoundError: No module named 'pytorch3d'"
    assert offers(missing, "--python", live_env.python)
    assert not offers(missing, "--no-check")
    assert "envdoctor fix" not in command.run("explain", "--python", live_env.python, input=trace("KeyError: 1")).stdout
