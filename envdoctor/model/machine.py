"""Facts about the system, the driver and the GPUs. Sizes are in bytes, and None means unknown or absent."""

from typing import Literal, NamedTuple

from .frozen import frozen


@frozen
class Xid:
    """An error that the NVIDIA kernel module logged."""

    bus: str
    code: int
    minutes_ago: int


@frozen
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


@frozen
class Driver:
    """The NVIDIA driver, as NVML and the libcuda that really loads describe it."""

    version: str | None = None
    cuda: str | None = None
    libcuda: str | None = None
    init_code: int | None = None  # what cuInit returned
    nvml_code: int | None = None  # what nvmlInit returned


@frozen
class GpuMemory:
    """A GPU's memory at one moment, and who else was using it."""

    free: int | None = None
    processes: int | None = None
    held: int | None = None  # by those processes


@frozen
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
