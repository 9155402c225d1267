"""Inputs for benchmark.py: `python benchmark_inputs.py KIND SIZE PATH`."""

import json
import os
import random
import sys
from pathlib import Path

ERROR = "Traceback (most recent call last):\nRuntimeError: CUDA error: device-side assert triggered\n"
random.seed(0)


def log(megabytes: int, path: Path) -> None:
    """A training log in colour, with its error at the very end."""
    lines = (
        f"\x1b[32m2026-03-01 10:{n % 60:02d}:07\x1b[0m [rank{n % 8}] step {n} loss {random.random():.5f} error_rate "
        f"0.{n} device cuda:{n % 8}\n"
        for n in range(12000)
    )
    block = "".join(lines)[:1_000_000]
    with open(path, "w") as file:
        file.writelines([block] * megabytes + ["\n", ERROR])


def prose(megabytes: int, path: Path) -> None:
    """No two lines alike, as when a language model logs its samples."""
    words = Path(os.__file__).with_name("argparse.py").read_text().split()
    with open(path, "w") as file:
        while file.tell() < megabytes * 1_000_000:
            file.writelines(f"sample: {' '.join(random.choices(words, k=14))}\n" for _ in range(1000))
        file.write(ERROR)


def reports(nodes: int, path: Path) -> None:
    report = json.loads((Path(__file__).parents[1] / "tests/reports/format-1.json").read_text())
    report["facts"]["gpus"] = [{"device": f"cuda:{n}", "name": "H100", "capability": "9.0"} for n in range(8)]
    report["probes"] = [{**probe, "device": f"cuda:{n}"} for probe in report["probes"] for n in range(8)]
    report["facts"]["job"] = {"launcher": "slurm", "id": "1", "node": "NODE"}
    text = json.dumps(report, indent=2)
    path.mkdir()
    for node in range(nodes):
        (path / f"{node}.json").write_text(text.replace("NODE", f"gpu{node}"))


def packages(number: int, path: Path) -> None:
    """Each has 200 files, and every fifth has four compiled modules."""
    binary = next(Path(os.__file__).with_name("lib-dynload").glob("*.so"))
    for name in (f"package{n}" for n in range(number)):
        compiled = [f"{name}/_part{n}.so" for n in range(4) if name.endswith(("0", "5"))]
        for folder in (name, f"{name}-1.0.dist-info"):
            (path / folder).mkdir(parents=True)
        for file in compiled:
            (path / file).write_bytes(binary.read_bytes())
        files = compiled + [f"{name}/module{n}.py" for n in range(200)]
        (path / f"{name}-1.0.dist-info/RECORD").write_text(
            "".join(f"{file},sha256={'a' * 43},1234\n" for file in files)
        )


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]))
