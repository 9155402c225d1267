"""Times envdoctor beside its yardsticks, as whole processes taking turns, and prints medians.

    python tools/benchmark.py [--rounds N] [--vision PYTHON] [--libraries PYTHON] [--vllm PYTHON] [NAME]...

Run it with the interpreter of a development install that has a CUDA build of torch. The name `targets` stands for
quick, full, many_gpus, project and gpu.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

sys.path[:0] = [str(Path(__file__).parents[1])]

from tools import benchmark_meters as meters  # noqa: E402

PYTHON = sys.executable
SCRIPT = Path(PYTHON).with_name("envdoctor")
ENVDOCTOR = [str(SCRIPT)] if SCRIPT.exists() else [PYTHON, "-m", "envdoctor"]
COLLECT_ENV = ["-m", "torch.utils.collect_env"]
STATIC = [*ENVDOCTOR, "check", "--quick", "--target", "h100"]
INPUTS = [PYTHON, str(Path(__file__).with_name("benchmark_inputs.py"))]
OPEN_CONTEXT = (
    "import ctypes as c; d = c.CDLL('libcuda.so.1'); x = c.c_void_p()\n"
    "raise SystemExit(d.cuInit(0) or d.cuDevicePrimaryCtxRetain(c.byref(x), 0))"
)
#: The stand-in driver waits about as long as a real one is reported to.
WAITS = "init_ms=400 context_ms=350 nvml_ms=100"


class Environments(NamedTuple):
    """Their interpreters."""

    vision: str
    libraries: str | None
    vllm: str | None

    def of_preflight(self) -> dict[str, str]:
        return {"torch": self.vision, "vllm": self.vllm} if self.vllm else {"torch": self.vision}


class Pair(NamedTuple):
    label: str
    ours: list[str]
    yardstick: list[str] | None = None
    most_rounds: int | None = None  # for one that takes long
    with_memory: bool = False
    cold: Path | None = None  # a folder to drop from the page cache before each run


def made(folder: Path, kind: str, size: int) -> str:
    """An input, written by benchmark_inputs.py."""
    path = folder / f"{kind}-{size}"
    subprocess.run([*INPUTS, kind, str(size), str(path)], check=True)
    return str(path)


def quick(folder: Path, environments: Environments) -> Iterator[Pair]:
    for name, python in environments.of_preflight().items():
        label = f"check --quick --target h100, on {name} | collect_env"
        yield Pair(label, [*STATIC, "--python", python], [python, *COLLECT_ENV])


def full(folder: Path, environments: Environments) -> Iterator[Pair]:
    for python in filter(None, [environments.libraries or PYTHON, environments.vllm]):
        check = [*ENVDOCTOR, "check", "--python", python]
        report = json.loads(subprocess.check_output([*check, "--format", "json"]))
        passed = [step["name"] for step in report["steps"] if step["status"] == "passed"]
        modules = [name.removeprefix("import ") for name in passed if name.startswith("import ")]
        imports = f"import {', '.join(sorted(modules, key=lambda module: module != 'torch'))}"
        yield Pair(f"check | {imports}", check, [python, "-c", imports], most_rounds=3, with_memory=True)


def stand_in(folder: Path, gpus: int, waits: str = WAITS) -> list[str]:
    """What goes before a command, for it to meet so many stand-in GPUs."""
    from tests import standin

    if not (folder / "kernels.so").exists():
        standin.build(folder)
    variables = standin.variables(folder, folder / "state", f"gpus={gpus} {waits}")
    return ["env", *(f"{name}={value}" for name, value in variables.items())]


def many_gpus(folder: Path, environments: Environments) -> Iterator[Pair]:
    eight, one = stand_in(folder, 8), stand_in(folder, 1)
    preflight = [*ENVDOCTOR, "check", "--quick"]
    yield Pair("check --quick, 8 stand-in GPUs | 1", [*eight, *preflight], [*one, *preflight], most_rounds=3)
    check = [*ENVDOCTOR, "check", "--python", made(folder, "libraries", 30)]
    label = "check, 30 libraries on 8 stand-in GPUs | 1"
    yield Pair(label, [*eight, *check], [*one, *check], most_rounds=1, with_memory=True)


def project(folder: Path, environments: Environments) -> Iterator[Pair]:
    check = [*STATIC, "--python", environments.vision]
    clone = made(folder, "clone", 1_000_000)
    yield Pair("check PROJECT --quick, with a million data files | no project", [*check, clone], check)


def disk(folder: Path, environments: Environments) -> Iterator[Pair]:
    for name, python in environments.of_preflight().items():
        code = "import os, torch; print(os.path.dirname(os.path.dirname(torch.__file__)))"
        site = Path(subprocess.check_output([python, "-c", code], text=True).strip()).resolve()
        commands = [*STATIC, "--python", python], [python, *COLLECT_ENV]
        if shutil.which("strace"):
            uses = [meters.file_use(command, site) for command in commands]
            figures = [f"{use.files:,} files, {use.look_ups:,} look-ups, {use.megabytes:.0f} MB" for use in uses]
            show(f"check --quick --target h100, in the site-packages of {name} | collect_env", figures)
        yield Pair(f"the same, on {name}, with a cold page cache", *commands, most_rounds=3, cold=site)


def tenfold(folder: Path, environments: Environments) -> Iterator[Pair]:
    check = [*STATIC, "--python", environments.vision]
    few, *more = (["env", f"PYTHONPATH={made(folder, 'packages', size)}", *check] for size in (50, 500, 5000))
    yield Pair("check --quick, 500 more packages | 50", more[0], few)
    yield Pair("check --quick, 5,000 more packages | 50", more[1], few)
    small, large = ([*check, made(folder, "code", size)] for size in (500, 5000))
    yield Pair("check PROJECT --quick, 5,000 files of code | 500", large, small)
    fewer, many = ([*ENVDOCTOR, "check", "--python", made(folder, "libraries", size)] for size in (30, 300))
    no_waits = stand_in(folder, 1, waits="")
    label = "check, 300 libraries on a stand-in GPU that never waits | 30"
    yield Pair(label, [*no_waits, *many], [*no_waits, *fewer], most_rounds=1, with_memory=True)


def reports(folder: Path, environments: Environments) -> Iterator[Pair]:
    for nodes in (1000, 10000):
        compare = [*ENVDOCTOR, "compare", made(folder, "reports", nodes)]
        yield Pair(f"compare, {nodes:,} reports of 8 GPUs", compare, most_rounds=1 if nodes > 1000 else 3)


def python(folder: Path, environments: Environments) -> Iterator[Pair]:
    call = f"import envdoctor; envdoctor.check(quick=True, targets='h100', python={environments.vision!r})"
    command = [*STATIC, "--python", environments.vision]
    yield Pair("envdoctor.check(quick=True, targets='h100') | the command", [PYTHON, "-c", call], command)
    yield Pair("import envdoctor | python", [PYTHON, "-c", "import envdoctor"], [PYTHON, "-c", ""])


def gpu(folder: Path, environments: Environments) -> Iterator[Pair]:
    if subprocess.run([PYTHON, "-c", OPEN_CONTEXT], capture_output=True, check=False).returncode:
        print("No GPU here: the timings on a real one are left out.")
        return
    preflight = [*ENVDOCTOR, "check", "--quick"]
    yield Pair("check --quick on a real GPU | collect_env", preflight, [PYTHON, *COLLECT_ENV])
    yield Pair("check --quick on a real GPU | opening a context", preflight, [PYTHON, "-c", OPEN_CONTEXT])


def start_up(folder: Path, environments: Environments) -> Iterator[Pair]:
    report = str(Path(__file__).parents[1] / "tests/reports/format-1.json")
    for arguments in (["--help"], ["--version"], ["show", report], ["explain", "--no-check", made(folder, "log", 0)]):
        yield Pair(
            f"{arguments[0]} | import typer, rich.console",
            [*ENVDOCTOR, *arguments],
            [PYTHON, "-c", "import typer, rich.console"],
        )


def logs(folder: Path, environments: Environments) -> Iterator[Pair]:
    for kind, megabytes in (("log", 100), ("prose", 100), ("log", 1000)):
        yield Pair(
            f"explain --no-check, {megabytes} MB of {kind}",
            [*ENVDOCTOR, "explain", "--no-check", made(folder, kind, megabytes)],
        )


def data(folder: Path, environments: Environments) -> Iterator[Pair]:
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


def fix(folder: Path, environments: Environments) -> Iterator[Pair]:
    """Needs the package index. The environment has this one's torch, and a torchaudio for another."""
    venv.create(folder / "env", with_pip=True)
    python = str(folder / "env/bin/python")
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "torchaudio==2.8.0"], check=True)
    next(folder.glob("env/lib/*/site-packages")).joinpath("torch.pth").write_text(sysconfig.get_path("purelib"))
    plan = ["sh", "-c", '"$@"; [ $? = 1 ]', "sh", *ENVDOCTOR, "fix", "--python", python]  # an error remains
    yield Pair("fix, a plan for one stale wheel", plan)


GROUPS: dict[str, Callable[[Path, Environments], Iterator[Pair]]] = {
    group.__name__: group
    for group in (quick, full, many_gpus, project, gpu, disk, tenfold, reports, python, start_up, logs, data, fix)
}
TARGETS = ["quick", "full", "many_gpus", "project", "gpu"]


def show(label: str, figures: list[str], ratio: float | None = None) -> None:
    print(f"{label}\n    {' | '.join(figures)}{f'  = {ratio:.2f}x' if ratio else ''}", flush=True)


def compare(pair: Pair, rounds: int) -> None:
    commands = [pair.ours, pair.yardstick] if pair.yardstick else [pair.ours]
    # This first round also warms up.
    first = [(meters.footprint if pair.with_memory else meters.cost)(command) for command in commands]
    costs: list[list[meters.Cost]] = [[] for _ in commands]
    for _ in range(min(rounds, pair.most_rounds or rounds)):
        for command, measured in zip(commands, costs, strict=True):
            if pair.cold:
                meters.evict(pair.cold)
            measured.append(meters.cost(command))
    medians = [meters.Cost(*map(statistics.median, zip(*measured, strict=True))) for measured in costs]
    figures = []
    for cost, peak in zip(medians, first, strict=True):
        figure = f"{cost.seconds:.3f} s, {cost.cpu_seconds:.2f} s of CPU"
        if isinstance(peak, meters.Footprint):
            figure += f", at most {peak.megabytes:,.0f} MB and {peak.processes} processes"
        if pair.cold:
            figure += f", {cost.megabytes_read:.0f} MB from the disk"
        figures.append(figure)
    show(pair.label, figures, medians[0].seconds / medians[1].seconds if pair.yardstick else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--vision", metavar="PYTHON", default=PYTHON, help="an environment with torch and torchvision")
    parser.add_argument("--libraries", metavar="PYTHON", help="one with PyG and its extensions")
    parser.add_argument("--vllm", metavar="PYTHON", help="one with a full install of vllm")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(GROUPS))
    options = parser.parse_args()
    environments = Environments(options.vision, options.libraries, options.vllm)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or the first round would warm up nothing
    for name in options.names or GROUPS:
        for group in TARGETS if name == "targets" else [name]:
            with tempfile.TemporaryDirectory() as folder:
                for pair in GROUPS[group](Path(folder), environments):
                    compare(pair, options.rounds)


if __name__ == "__main__":
    main()
