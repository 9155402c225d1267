"""The steps of a check. Whoever runs a step and whoever asks about it use the names here, and never a literal."""

from typing import Literal, NewType

from .frozen import frozen
from .routes import Toolchain

Status = Literal["passed", "mismatch", "error", "crashed", "timeout", "skipped"]
FAILED = ("mismatch", "error", "crashed", "timeout")
#: The detail of a step or probe that Ctrl-C or SIGTERM stopped.
CUT_SHORT = "interrupted"

#: Saved reports hold these names, so they do not change.
StepName = NewType("StepName", str)
Backend = Literal["gloo", "NCCL"]

START_PYTHON = StepName("start Python")
READ_SYSTEM = StepName("read the system")
SCAN_PACKAGES = StepName("scan packages")
INSPECT_INSTALL = StepName("inspect the install")
READ_PROJECT = StepName("read the project")
LOOK_FOR_THE_MISSING = StepName("look for what is missing")
FIND_TOOLKITS = StepName("find toolkits")
FIND_NVRTC = StepName("find NVRTC")
LOAD_LIBCUDA = StepName("load libcuda")
START_CUDA = StepName("start CUDA")
READ_NVML = StepName("read NVML")
IMPORT_TORCH = StepName("import torch")
DESCRIBE_TORCH = StepName("describe torch")
TRACE_IMPORT = StepName("trace a failed import")
AUDIT_EXTENSION = StepName("audit extension")
RENDEZVOUS = StepName("meet the other ranks")
READ_FILE = StepName("read a file")


def importing(module: str) -> StepName:
    return StepName(f"import {module}")


def building(toolchain: Toolchain) -> StepName:
    return StepName(f"build {toolchain}")


def all_reduce(backend: Backend) -> StepName:
    return StepName(f"all-reduce with {backend}")


ALL_REDUCES = (all_reduce("gloo"), all_reduce("NCCL"))


@frozen
class Step:
    """Something other than a probe that could fail: reading a fact, an import, a build."""

    name: StepName
    status: Status
    seconds: float = 0.0
    detail: str = ""
    trace: str = ""

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def passed(self) -> bool:
        return self.status == "passed"
