"""envdoctor explain. The logs are written for these tests, around the programs' own messages."""

import gzip
import html
import json
from pathlib import Path

import pytest

from envdoctor.explain import logs
from envdoctor.explain.causes import CAUSES
from envdoctor.explain.diagnosis import diagnose
from envdoctor.explain.phrases import Phrase, Vocabulary
from envdoctor.explain.signatures import SIGNATURES
from envdoctor.judge import KINDS

from .support import command

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
ASSERT = "../aten/src/ATen/native/cuda/Loss.cu:250: nll_loss_forward: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}. GPU 0 has a total capacity of 23.65 GiB of which {} is free. Of the allocated memory {} is allocated by PyTorch"
PYG_WARNING = "/env/lib/python3.10/site-packages/torch_geometric/typing.py:86: UserWarning: An issue occurred while importing 'torch-scatter'. Disabling its usage. Stacktrace: _scatter_cuda.so: undefined symbol: _ZN2at4_ops5zeros\n"


def trace(message, *frames):
    lines = [
        f'  File "/env/lib/python3.10/site-packages/{frame}", line 7, in forward\n    return step(x)\n'
        for frame in frames
    ]
    return f'Traceback (most recent call last):\n  File "/srv/torch_cluster_demo/train.py", line 9, in <module>\n    main()\n{"".join(lines)}{message}\n'


def diagnosed(log):
    Path("job.log").write_bytes(log if isinstance(log, bytes) else log.encode())
    return diagnose(logs.scan("job.log"))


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
            "torch-too-old",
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
        trace("ModuleNotFoundError: No module named 'torchmetrics'"),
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
        lines = logs.CHUNK // len(filler) - shift
        found = diagnosed(filler * lines + trace(NO_IMAGE, "torch_scatter/scatter.py") + filler * 9)
        assert (found.error.line, found.error.library) == (lines + 6, "torch_scatter")
        assert diagnosed(filler * lines + trace("KeyError: 3") + filler).error.line == lines + 4


def test_the_tables_hang_together():
    used = {cause for signature in SIGNATURES for cause in f"{signature.causes} {signature.in_extension}".split()}
    assert used == set(CAUSES)
    assert {kind for cause in CAUSES.values() for kind in cause.findings.split()} <= set(KINDS)
    for text in (text for signature in SIGNATURES for text in signature.phrases.split("|")):
        example = text.replace("*", "xyz").replace("$", "").lower()
        assert (
            Phrase(text).words and Vocabulary(example).allows(Phrase(text)) and Phrase(text).pattern.search(example)
        ), text


def test_the_command_reads_standard_input_and_exits_0():
    done = command.run(
        "explain",
        "--no-check",
        "-",
        input=trace("RuntimeError: Trying to create tensor with negative dimension -1", "torch_cluster/fps.py"),
    )
    assert done.returncode == 0
    assert "pytorch_cluster#125" in done.stdout and "Most likely: hidden-out-of-memory (memory)" in done.stdout
    assert "No error was found" in command.run("explain", "--no-check", input="").stdout


def test_what_cannot_be_read_is_refused():
    Path("job.gz").write_bytes(gzip.compress(b"x"))
    with open("huge.log", "w") as file:
        file.write("x")
        file.truncate(logs.LARGEST + 1)
    for name, words in (("job.gz", "compressed"), ("huge.log", "over 1 GiB"), ("none.log", "No such file")):
        done = command.run("explain", "--no-check", name)
        assert (done.returncode, words in done.stderr) == (2, True)


def test_the_check_confirms_and_rules_out(machine, live_patient):
    def states(log, scenario="", **variables):
        result = command.report(
            "explain", "--python", live_patient.python, input=log, env=machine(scenario, **variables)
        )
        assert result.code == 0
        return [(cause["id"], cause["state"]) for cause in result.json["causes"]]

    log = trace(NO_IMAGE, "torch_cluster/rw.py")
    assert states(log)[0] == ("extension-missing-arch", "ruled-out")
    assert states(log, "sm=100", FAKE_CLUSTER="noop")[0] == ("extension-missing-arch", "confirmed")
    assert states(trace(NO_IMAGE, "mmcv/ops/nms.py")) == [
        ("extension-missing-arch", "possible"),
        ("torch-missing-arch", "ruled-out"),
    ]
    assert states(trace(OOM.format("2 GiB", "1 GiB", "21 GiB"))) == [
        ("out-of-memory", "possible"),
        ("gpu-shared", "possible"),
    ]
    assert states(trace("RuntimeError: CUDA error: uncorrectable ECC error encountered"), "ecc=1") == [
        ("gpu-hardware", "confirmed")
    ]
