"""Times envdoctor beside its yardsticks, as whole processes taking turns, and prints medians.

    python tools/benchmark.py [--rounds N] [--libraries PYTHON] [NAME]...

Run it with the interpreter of a development install that has a CUDA build of torch.
"""

import argparse
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

sys.path[:0] = [str(Path(__file__).parents[1])]

PYTHON = sys.executable
ENVDOCTOR = (
    [str(Path(PYTHON).with_name("envdoctor"))]
    if Path(PYTHON).with_name("envdoctor").exists()
    else [PYTHON, "-m", "envdoctor"]
)
COLLECT_ENV = [PYTHON, "-m", "torch.utils.collect_env"]
STATIC = [*ENVDOCTOR, "check", "--quick", "--target", "h100"]
INPUTS = [PYTHON, str(Path(__file__).with_name("benchmark_inputs.py"))]
OPEN_CONTEXT = (
    "import ctypes as c; d = c.CDLL('libcuda.so.1'); x = c.c_void_p()\n"
    "raise SystemExit(d.cuInit(0) or d.cuDevicePrimaryCtxRetain(c.byref(x), 0))"
)


class Pair(NamedTuple):
    label: str
    ours: list[str]
    yardstick: list[str] | None = None
    variables: dict[str, str] | None = None


def made(folder: Path, kind: str, size: int) -> str:
    """An input, written by benchmark_inputs.py."""
    path = folder / f"{kind}-{size}"
    subprocess.run([*INPUTS, kind, str(size), str(path)], check=True)
    return str(path)


def checks(folder: Path, libraries: str | None) -> Iterator[Pair]:
    yield Pair("check --quick --target h100 | collect_env", STATIC, COLLECT_ENV)
    for python in filter(None, [PYTHON, libraries]):
        code = "import importlib.util as u, sys; print(*filter(u.find_spec, sys.argv[1:]), sep=',')"
        from envdoctor.probes import libraries as known

        names = subprocess.check_output([python, "-c", code, *known.having("probe.py")], text=True).strip()
        yield Pair(
            f"check | import {names}", [*ENVDOCTOR, "check", "--python", python], [python, "-c", f"import {names}"]
        )
    yield Pair(
        "envdoctor.check(quick=True) | the command",
        [PYTHON, "-c", "import envdoctor; envdoctor.check(quick=True)"],
        [*ENVDOCTOR, "check", "--quick"],
    )
    yield Pair("import envdoctor | python", [PYTHON, "-c", "import envdoctor"], [PYTHON, "-c", ""])


def packages(folder: Path, libraries: str | None) -> Iterator[Pair]:
    few, *more = (["env", f"PYTHONPATH={made(folder, 'packages', size)}", *STATIC] for size in (50, 500, 5000))
    yield Pair("--quick, 500 more packages | 50", more[0], few)
    yield Pair("--quick, 5,000 more packages | 50", more[1], few)


def stand_in(folder: Path, libraries: str | None) -> Iterator[Pair]:
    from tests import standin

    variables = standin.variables(standin.build(folder), folder / "state", "")
    waits = "init_ms=400 context_ms=350 nvml_ms=100"
    eight, one = (["env", f"STANDIN=gpus={gpus} {waits}", *ENVDOCTOR, "check", "--quick"] for gpus in (8, 1))
    yield Pair("--quick on the stand-in driver, 8 GPUs | 1", eight, one, variables)


def gpu(folder: Path, libraries: str | None) -> Iterator[Pair]:
    if subprocess.run([PYTHON, "-c", OPEN_CONTEXT], capture_output=True, check=False).returncode:
        print("No GPU here: the timings on a real one are left out.")
        return
    quick = [*ENVDOCTOR, "check", "--quick"]
    yield Pair("check --quick on a real GPU | collect_env", quick, COLLECT_ENV)
    yield Pair("check --quick on a real GPU | opening a context", quick, [PYTHON, "-c", OPEN_CONTEXT])


def start_up(folder: Path, libraries: str | None) -> Iterator[Pair]:
    report = str(Path(__file__).parents[1] / "tests/reports/format-1.json")
    for arguments in (["--help"], ["--version"], ["show", report], ["explain", "--no-check", made(folder, "log", 0)]):
        yield Pair(
            f"{arguments[0]} | import typer, rich.console",
            [*ENVDOCTOR, *arguments],
            [PYTHON, "-c", "import typer, rich.console"],
        )


def large(folder: Path, libraries: str | None) -> Iterator[Pair]:
    for kind, megabytes in (("log", 100), ("prose", 100), ("log", 1000)):
        yield Pair(
            f"explain --no-check, {megabytes} MB of {kind}",
            [*ENVDOCTOR, "explain", "--no-check", made(folder, kind, megabytes)],
        )
    for nodes in (1000, 10000):
        yield Pair(f"compare, {nodes:,} reports of 8 GPUs", [*ENVDOCTOR, "compare", made(folder, "reports", nodes)])


def data(folder: Path, libraries: str | None) -> Iterator[Pair]:
    for kind, size, label in (
        ("graphs", 1, "one graph"),
        ("collated", 1000, "a processed PyG data set of 1 GB"),
        ("graph_files", 5000, "5,000 files of one graph"),
        ("scans", 200, "200 LiDAR scans"),
        ("scenes", 100, "100 scenes of Pointcept's"),
        ("ogb", 100000, "an OGB graph of 100,000 nodes"),
        ("edge_table", 2000000, "a CSV file of 2 million edges"),
        ("mmdet3d_infos", 10000, "MMDetection3D's infos of 10,000 frames"),
        ("pcdet_infos", 7000, "OpenPCDet's infos of 7,000 frames"),
        ("pcdet_infos", 70000, "the same, of 70,000"),
        ("tokens", 50000, "a pickle of 50,000 labelled texts"),
    ):
        tool, path = [PYTHON, str(Path(__file__).with_name("benchmark_data.py"))], str(folder / f"{kind}-{size}")
        subprocess.run([*tool, "write", kind, str(size), path], check=True)
        yield Pair(f"data, {label} | loading it", [*ENVDOCTOR, "data", path], [*tool, "load", path])


def fix(folder: Path, libraries: str | None) -> Iterator[Pair]:
    """Needs the package index. The environment has this one's torch, and a torchaudio for another."""
    venv.create(folder / "env", with_pip=True)
    python = str(folder / "env/bin/python")
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "torchaudio==2.8.0"], check=True)
    next(folder.glob("env/lib/*/site-packages")).joinpath("torch.pth").write_text(sysconfig.get_path("purelib"))
    plan = ["sh", "-c", '"$@"; [ $? = 1 ]', "sh", *ENVDOCTOR, "fix", "--python", python]  # an error remains
    yield Pair("fix, a plan for one stale wheel", plan)


GROUPS: dict[str, Callable[[Path, str | None], Iterator[Pair]]] = {
    group.__name__: group for group in (checks, packages, stand_in, gpu, start_up, large, data, fix)
}


def measure(command: list[str], variables: dict[str, str] | None) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of its largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        command, env={**os.environ, **(variables or {})}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--libraries", metavar="PYTHON", help="a second environment to time the full check on")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(GROUPS))
    options = parser.parse_args()
    for name in options.names or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for pair in GROUPS[name](Path(folder), options.libraries):
                commands = list(filter(None, [pair.ours, pair.yardstick]))
                rounds = [
                    [measure(command, pair.variables) for command in commands] for _ in range(options.rounds + 1)
                ][1:]
                medians = [
                    [statistics.median(each[side][n] for each in rounds) for n in (0, 1)]
                    for side in range(len(commands))
                ]
                figures = " | ".join(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in medians)
                print(
                    f"{pair.label}\n    {figures}"
                    + (f"  = {medians[0][0] / medians[1][0]:.2f}x" if pair.yardstick else ""),
                    flush=True,
                )


if __name__ == "__main__":
    main()
