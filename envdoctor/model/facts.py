"""What is known of the machine and the environment. Sizes are in bytes, and None means unknown or absent."""

import functools
import os
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple

from .install import InstallState, Provider
from .job import Job
from .project import Project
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
FaultKind = Literal[
    "truncated", "library", "symbol", "abi", "version", "variant", "shadowed", "shadowed-symbol", "stub"
]
#: What a binary is to its package. It is `required` if the package is known not to work without it, `optional` if the
#: package has a way to work without it, `tried` if the package imports without it and may or may not work then, and
#: `one-gpu` if it is named for a generation of GPU.
Role = Literal["required", "ordinary", "tried", "optional", "one-gpu"]


@dataclass(frozen=True)
class Xid:
    """An error that the NVIDIA kernel module logged."""

    bus: str
    code: int
    minutes_ago: int


@dataclass(frozen=True)
class System:
    """The operating system and the hardware around the GPUs."""

    os: str | None = None
    kernel: str | None = None
    machine: str | None = None
    libc: str | None = None
    cpu: str | None = None
    cpus: int | None = None
    memory_total: int | None = None
    memory_available: int | None = None
    memory_limit: int | None = None  # of the cgroup
    shm_free: int | None = None
    container: bool = False
    wsl: bool = False
    jetson: bool = False
    nvidia_cards: int | None = None  # on the PCI bus, and not set aside for a virtual machine
    device_nodes: bool = False  # /dev/nvidiactl exists
    kernel_module: str | None = None
    xids: tuple[Xid, ...] = ()
    windows: bool = False
    commit_room: int | None = None  # what programs can still reserve, where Windows's paging file cannot grow

    @property
    def macos(self) -> bool:
        return self.os == "Darwin"


@dataclass(frozen=True)
class Python:
    """The examined interpreter."""

    executable: str
    version: str | None = None
    prefix: str | None = None
    installer: Installer = "pip"  # what installs wheels here
    conda: str | None = None  # the command that manages this environment, if it is a conda one
    headers: bool | None = None  # Python.h is there
    other_on_path: str | None = None  # the `python` on PATH, if that is another environment


@dataclass(frozen=True)
class Driver:
    """The NVIDIA driver, as NVML and the libcuda that really loads describe it."""

    version: str | None = None
    cuda: str | None = None
    libcuda: str | None = None
    init_code: int | None = None  # what cuInit returned
    nvml_code: int | None = None  # what nvmlInit returned


@dataclass(frozen=True)
class GpuMemory:
    """A GPU's memory at one moment, and who else was using it."""

    free: int | None = None
    processes: int | None = None
    held: int | None = None  # by those processes


@dataclass(frozen=True)
class Gpu:
    """One GPU or MIG instance. Memory is read before envdoctor opens a context."""

    device: str | None = None  # CUDA's name for it; None when CUDA does not show it
    assigned: bool = False  # this task is to probe it
    name: str | None = None
    capability: str | None = None
    bus: str | None = None
    memory_total: int | None = None
    memory_free: int | None = None
    memory_reserved: int | None = None  # by the driver
    processes: int | None = None  # of others
    process_memory: int | None = None
    compute_mode: Literal["default", "exclusive", "prohibited"] = "default"
    integrated: bool = False  # its memory is the host's
    coherent: bool = False  # the host can use its memory, as on Grace Hopper
    display: bool = False  # a desktop or another graphics program uses it
    mig: bool = False
    lost: bool = False
    ecc_errors: int | None = None  # uncorrected, since the driver was loaded
    remap_pending: bool | None = None
    remap_failed: bool | None = None
    recovery: str | None = None  # what the driver says that it needs
    slowdown: tuple[str, ...] = ()
    index: int | None = None  # as NVML and nvidia-smi number it
    nvml_error: str | None = None  # what NVML said of a GPU that is lost
    wddm: bool = False  # Windows manages its memory, and not the driver

    @property
    def label(self) -> str:
        """CUDA's name for it, or else nvidia-smi's."""
        return self.device or f"GPU {self.bus or self.index}"

    @property
    def ordinal(self) -> int:
        """Of one that CUDA shows."""
        return int(self.label.removeprefix("cuda:"))

    @property
    def sm(self) -> int | None:
        return int(self.capability.replace(".", "")) if self.capability else None

    @property
    def memory(self) -> GpuMemory:
        return GpuMemory(self.memory_free, self.processes, self.process_memory)

    @property
    def occupied(self) -> bool | None:
        """Judged by used memory too, since a container hides other people's processes."""
        if self.processes:
            return True
        if self.memory_total is None or self.memory_free is None or self.integrated:
            return None
        reserved = self.memory_total // 50 if self.memory_reserved is None else self.memory_reserved
        if self.memory_total - self.memory_free - reserved > 256 << 20:
            return True
        return None if self.processes is None else False


class Card(NamedTuple):
    """A GPU that the environment has to work on: one that is here, or a --target."""

    device: str
    name: str
    sm: int
    driver_cuda: tuple[int, ...]  # empty when unknown


@dataclass(frozen=True)
class Compiler:
    """A C or C++ compiler."""

    command: str
    family: Literal["gcc", "clang", "msvc", "other"]
    version: str | None = None

    @property
    def msc_ver(self) -> int:
        """MSVC 19.44 is 1944 in C headers."""
        return int("".join((self.version or "0").split(".")[:2]))


@dataclass(frozen=True)
class CudaToolkit:
    """One installed CUDA toolkit."""

    home: str
    origin: str  # how it was found
    nvcc: str | None = None
    version: str | None = None
    targets: tuple[int, ...] = ()
    headers: bool = False
    max_gcc: int | None = None
    max_clang: int | None = None
    msvc: tuple[int, ...] = ()  # the oldest and the newest _MSC_VER that it takes


@dataclass(frozen=True)
class Toolkit:
    """What builds extensions here."""

    selected: CudaToolkit | None = None  # the one that torch would use
    others: tuple[CudaToolkit, ...] = ()
    compiler: Compiler | None = None  # $CXX, or c++
    nvcc_compiler: Compiler | None = None  # $CC, or gcc: the one that nvcc calls
    nvrtc: tuple[str, ...] = ()


@dataclass(frozen=True)
class Torch:
    """The torch build. Read from its files, then from torch itself where it was imported."""

    version: str | None = None
    cuda: str | None = None
    hip: str | None = None
    debug: bool | None = None
    git: str | None = None
    archs: tuple[str, ...] = ()
    cxx11_abi: bool | None = None
    cudnn: int | None = None
    nccl: str | None = None
    numpy_bridge: bool | None = None  # a tensor can be made from an array, and back

    @property
    def sms(self) -> list[int]:
        """The plain architectures that it has machine code for."""
        return [int(arch[3:]) for arch in self.archs if arch.startswith("sm_") and arch[3:].isdecimal()]


@dataclass(frozen=True)
class LoadFault:
    """A reason why the loader would refuse a binary, or load the wrong library for it."""

    kind: FaultKind
    subject: str  # the file, library, symbol or version
    detail: str = ""

    @property
    def stops_loading(self) -> bool:
        return self.kind in ("library", "symbol", "abi", "version", "variant")


@dataclass(frozen=True)
class Binary:
    """A shared library that links to torch or to CUDA, and that its package would load here."""

    file: str
    targets: tuple[str, ...] | None = None  # such as sm_80 and compute_90; empty when it has no device code
    ptx_isa: str | None = None
    cuda: int | None = None  # the major version of the CUDA runtime that it needs
    faults: tuple[LoadFault, ...] = ()
    unknown: str | None = None  # why it could not be read
    links: Literal["torch", "stable-torch", "cuda"] = "torch"  # torch's stable ABI is the same in later versions
    role: Role = "ordinary"
    uses_nvrtc: bool = False
    one_for_each_torch: bool = False  # the package has this file for several versions of torch
    place: str | None = None  # its folder and file, past any link

    @property
    def unique_name(self) -> str:
        """Many packages, and torch, have a file that is called _C."""
        return self.place or self.file

    @property
    def is_main(self) -> bool:
        """Nothing says that its package can do without it."""
        return self.role in ("required", "ordinary", "tried")

    @property
    def refusals(self) -> list[LoadFault]:
        """Why the file, though whole, would not be loaded."""
        return [fault for fault in self.faults if fault.stops_loading]

    def has(self, *kinds: FaultKind) -> bool:
        return any(fault.kind in kinds for fault in self.faults)


@dataclass(frozen=True)
class Plugin:
    """A manifest and probes that are not envdoctor's own: a package's, or a file given to --probe."""

    provider: str  # the distribution, or the file
    manifest: str = ""  # its TOML text
    probe: str = ""  # the module or file that defines PROBES
    error: str | None = None  # why it cannot be used


@dataclass(frozen=True)
class FailedLoad:
    """A binary that an import tried to load, and could not."""

    file: str  # with its folder
    error: str


@dataclass(frozen=True)
class Blame:
    """Whose fault a failed import is."""

    culprit: Provider
    other: Provider | None = None  # what it does not work with
    wanted: str | None = None  # the versions of the culprit that the other asks for


@dataclass(frozen=True)
class AssertedVersions:
    """The versions of another module that a package's import insists on, and what it would find."""

    module: str
    bounds: tuple[tuple[str, ...], ...]  # each a sign and a version, such as < and 2.2.0
    present: bool = True
    version: str | None = None


@dataclass(frozen=True)
class Package:
    """torch, a package that links to it, or one whose version matters to it."""

    name: str
    version: str | None = None
    module: str | None = None  # its import name, for torch and the libraries that envdoctor probes
    location: str | None = None
    installer: str | None = None
    source: str | None = None  # the folder or URL that it was installed from, if not an index
    checkout: str | None = None  # the source folder that it runs from
    built_for: str | None = None  # the torch versions that its tag or metadata name
    shadows: str | None = None  # the installed copy that `location` hides
    duplicates: tuple[str, ...] = ()
    binaries: tuple[Binary, ...] = ()
    foreign_binaries: int = 0  # built for another Python
    disabled: tuple[str, ...] = ()  # back ends that it switched off on import
    warnings: tuple[str, ...] = ()  # that it gave on import
    plugin: Plugin | None = None
    loaded_files: tuple[str, ...] = ()  # the unique names of its binaries that were in memory once it was imported
    failed_loads: tuple[FailedLoad, ...] = ()  # those that its import tried, and carried on without
    blame: Blame | None = None  # where its import failed
    asserted: tuple[AssertedVersions, ...] = ()
    import_name: str | None = None  # where `module` does not say
    files_missing: bool = False  # only its metadata is left
    depends_on: tuple[str, ...] = ()  # installed distributions, directly or through others; only if required

    @property
    def imported_as(self) -> str | None:
        return self.module or self.import_name

    @property
    def is_probe_file(self) -> bool:
        return bool(self.plugin and self.plugin.provider == self.location)

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version and not self.shadows else self.name

    @property
    def names(self) -> set[str]:
        """What a user may call it, in canonical spelling."""
        return {canonical(name) for name in (self.name, self.imported_as) if name}

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(target for binary in self.binaries for target in binary.targets or ()))


@dataclass(frozen=True)
class Inventory:
    """What the scan of the installed packages found."""

    torch: Torch | None = None
    packages: tuple[Package, ...] = ()


@dataclass(frozen=True)
class Facts:
    """`unknown` gives the reason for each fact that could not be read."""

    python: Python
    system: System = System()
    driver: Driver = Driver()
    gpus: tuple[Gpu, ...] = ()
    toolkit: Toolkit = Toolkit()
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


@functools.cache
def canonical(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def place_of(path: str) -> str:
    return "/".join(path.replace(os.sep, "/").split("/")[-2:])
