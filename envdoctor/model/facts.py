"""All that is known of the machine and the environment. None means unknown or absent."""

from dataclasses import field
from itertools import takewhile
from typing import Literal

from .frozen import frozen
from .install import InstallState
from .job import Job
from .machine import Driver, Gpu, System
from .packages import Package, Torch, canonical
from .project import Project
from .toolkit import Toolkit
from .variables import Variable

#: Workers need this Python or a later one.
OLDEST_PYTHON = (3, 8)

Installer = Literal["pip", "uv", "none"]
#: The facts that can be unknown, as keys of `Facts.unknown`.
FactName = Literal[
    "system", "system.xids", "driver.version", "driver.libcuda", "gpus", "gpus.memory_free", "gpus.processes",
    "toolkit", "toolkit.nvrtc", "install", "packages", "torch", "torch.archs", "torch.cxx11_abi", "torch.cudnn",
    "torch.nccl", "torch.numpy_bridge", "project",
]  # fmt: skip


@frozen
class Python:
    """The examined interpreter."""

    executable: str
    version: str | None = None
    prefix: str | None = None
    installer: Installer = "pip"  # what installs wheels here
    conda: str | None = None  # the command that manages this environment, if it is a conda one
    headers: bool | None = None  # Python.h is there
    other_on_path: str | None = None  # the `python` on PATH, if that is another environment
    externally_managed: bool = False  # it is the system's own, and pip refuses to change it (PEP 668)


@frozen
class Facts:
    """`unknown` gives the reason for each fact that could not be read."""

    python: Python
    system: System = field(default_factory=System)
    driver: Driver = field(default_factory=Driver)
    gpus: tuple[Gpu, ...] = ()
    toolkit: Toolkit = field(default_factory=Toolkit)
    torch: Torch | None = None
    packages: tuple[Package, ...] = ()
    job: Job | None = None
    environment: dict[str, str] = field(default_factory=dict)
    unknown: dict[str, str] = field(default_factory=dict)
    install: InstallState = field(default_factory=InstallState)
    project: Project | None = None

    @property
    def visible(self) -> list[Gpu]:
        return [gpu for gpu in self.gpus if gpu.device]

    @property
    def assigned(self) -> list[Gpu]:
        return [gpu for gpu in self.gpus if gpu.assigned]

    def package(self, name: str) -> Package | None:
        """By import name or by distribution name, in any spelling."""
        wanted = canonical(name)
        return next((package for package in self.packages if wanted in package.names), None)

    def variable(self, name: Variable) -> str | None:
        return self.environment.get(name)

    @property
    def listed_devices(self) -> list[str]:
        """The entries of CUDA_VISIBLE_DEVICES, as far as CUDA reads them."""
        entries = [entry.strip() for entry in (self.variable("CUDA_VISIBLE_DEVICES") or "").split(",")]
        return list(takewhile(lambda entry: entry not in ("", "-1"), entries))

    def why_unknown(self, name: FactName) -> str | None:
        return self.unknown.get(name)
