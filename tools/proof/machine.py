"""What the proof must know of the machine. It asks nvidia-smi, so that a GPU that envdoctor misses fails a step."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

#: Every real driver has one of these: on Linux, under WSL2, and on a Jetson.
DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/nvmap")


class NoGpu(Exception):
    pass


@dataclass(frozen=True)
class Machine:
    name: str
    capability: str
    driver: str
    gpus: int  # that CUDA should see
    toolkit: Path | None
    rehearsal: bool  # the driver is not a real one

    @property
    def wrong_capability(self) -> str:
        """One whose machine code these GPUs cannot run."""
        return "7.5" if self.capability.startswith("8.") else "8.0"


def query(fields: str) -> list[list[str]]:
    """One row for each GPU."""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoGpu(f"nvidia-smi cannot run: {error}") from None
    if done.returncode or not done.stdout.strip():
        raise NoGpu(f"nvidia-smi lists no GPU: {(done.stdout + done.stderr).strip()}")
    return [line.split(", ") for line in done.stdout.splitlines()]


def find_toolkit() -> Path | None:
    """/usr/local/cuda comes before PATH, where nvcc may be a wrapper outside the toolkit."""
    if "CUDA_HOME" in os.environ:
        homes = [Path(os.environ["CUDA_HOME"])]
    else:
        homes = [Path("/usr/local/cuda")]
        if nvcc := shutil.which("nvcc"):
            homes.append(Path(nvcc).resolve().parents[1])
    return next((home for home in homes if (home / "bin/nvcc").exists()), None)


def is_rehearsal() -> bool:
    """The stand-in driver cannot run without STANDIN_STATE, and a real one cannot run without its device file."""
    return "STANDIN_STATE" in os.environ or not any(map(os.path.exists, DEVICE_FILES))


def examine() -> Machine:
    rows = query("name,compute_cap,driver_version")
    name, capability, driver = rows[0]
    gpus = len(rows)
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        gpus = len(visible.split(","))
    return Machine(name, capability, driver, gpus, find_toolkit(), is_rehearsal())
