"""Facts and options -> what to probe where, or the reason not to."""

from dataclasses import dataclass, replace

from ..gather import manifests
from ..model.facts import OLDEST_PYTHON, Facts
from ..model.machine import Gpu
from ..model.manifest import ProbeInfo, reached
from ..model.packages import Package
from ..model.routes import CORE_OPS, CPU, NO_GPU, Toolchain
from ..model.units import GIB, numbers, size
from ..probes.cuda.architectures import only_ptx_runs

#: A context takes up to 700 MB, which a tenant with less than this left may be about to need.
LEAVE_ALONE_BELOW = 3 * GIB // 2
#: Before CUDA 11.7, NVIDIA's libraries put all their kernels on the GPU at once. This allows them 2.5 GiB.
LOAD_NO_LIBRARIES_BELOW = 4 * GIB


@dataclass(frozen=True)
class Task:
    """One route on one device."""

    route: Toolchain | Package  # our kernels as that toolchain builds them, or that library's calls
    device: str
    ops: tuple[str, ...] = CORE_OPS
    skip: str | None = None
    slow: bool = False  # its first call compiles or loads much code, which can take minutes
    side_streams: bool = True  # it is meant to work on any stream

    @property
    def route_name(self) -> str:
        return (self.route.module or "") if isinstance(self.route, Package) else self.route

    @property
    def ordinal(self) -> int | None:
        return None if self.device == CPU else int(self.device.removeprefix("cuda:"))

    @property
    def heavy_ops(self) -> tuple[str, ...]:
        """Those that go through NVIDIA's libraries on a GPU, or may."""
        info = _probe_info(self.route) if isinstance(self.route, Package) else None
        if not info:
            return ()
        return tuple(name for name in self.ops if info.ops[name].backed_by or info.ops[name].built_on)

    @property
    def light_ops(self) -> tuple[str, ...]:
        return tuple(name for name in self.ops if name not in self.heavy_ops)

    def skipped(self, reason: str | None) -> "Task":
        """An earlier reason stands."""
        return replace(self, skip=self.skip or reason)


def reason_to_leave_alone(gpu: Gpu) -> str | None:
    """A GPU in exclusive mode is tried: the driver refuses us if it is taken, and an MPS server lets us in."""
    if gpu.compute_mode == "prohibited":
        return "its compute mode is prohibited"
    return _reason_to_spare(gpu, LEAVE_ALONE_BELOW)


def _reason_to_spare(gpu: Gpu, least_free: int) -> str | None:
    if gpu.occupied and gpu.memory_free is not None and gpu.memory_free < least_free:
        return f"it is in use, with only {size(gpu.memory_free)} free"
    return None


def on_gpu(route: Toolchain | Package, gpu: Gpu | None) -> Task:
    """With no GPU, the report still shows the route as skipped."""
    if not gpu:
        return Task(route, "cuda:0", skip=NO_GPU)
    return Task(route, gpu.label, skip=reason_to_leave_alone(gpu))


def _old_python(facts: Facts) -> str | None:
    if numbers(facts.python.version) < OLDEST_PYTHON:
        return f"probes need Python 3.8, and this is {facts.python.version}"
    return None


def extension_tasks(facts: Facts) -> list[Task]:
    if not facts.torch:
        return []
    tasks = [Task("extension", CPU)]
    if facts.torch.cuda:
        tasks = [on_gpu("extension", gpu) for gpu in facts.assigned] or [on_gpu("extension", None)]
    return [task.skipped(_old_python(facts)) for task in tasks]


def _probe_info(package: Package) -> ProbeInfo | None:
    manifest = manifests.of(package) if package.module else None
    return manifest.probe if manifest else None


def _operations(package: Package, info: ProbeInfo, *, deep_only: bool, on_cpu: bool) -> tuple[str, ...]:
    """Those that this version has."""
    names = []
    for name, op in info.ops.items():
        lacks_cpu_code = on_cpu and reached(package.version, op.gpu_only_since)
        if op.deep_only == deep_only and reached(package.version, op.since) and not lacks_cpu_code:
            names.append(name)
    return tuple(names)


def library_tasks(facts: Facts, package: Package) -> list[Task]:
    """For torch, or a library with a probe.py. The first is on the CPU, and may have no operation."""
    info = _probe_info(package)
    if not facts.torch or not info:
        return []
    ops = _operations(package, info, deep_only=False, on_cpu=False)
    cpu_ops = _operations(package, info, deep_only=False, on_cpu=True)
    skip = _old_python(facts) or _reason_not_to_probe(facts, package, info)

    tasks = _skipping_heavy(Task(package, CPU, cpu_ops, skip), _driver_is_stuck(facts))
    for gpu in facts.assigned:
        task = replace(on_gpu(package, gpu), ops=ops, side_streams=not info.default_stream_only)
        # NVIDIA's libraries are read on first use, and are hundreds of megabytes on what may be a network disk.
        slow = info.compiles_on_first_use or _compiles_ptx(facts, package, gpu) or bool(task.heavy_ops)
        task = replace(task, slow=slow).skipped(skip)
        task = task.skipped(None if facts.torch.cuda else "this torch is not built for CUDA")
        tasks += _skipping_heavy(task, _reason_to_spare(gpu, LOAD_NO_LIBRARIES_BELOW))
    gpu_only = tuple(name for name in ops if name not in cpu_ops)
    if gpu_only and not facts.assigned:
        tasks.append(replace(on_gpu(package, None), ops=gpu_only))
    return tasks


def deep_task(done: Task) -> Task | None:
    """What only --deep runs of the same library on the same device."""
    if not isinstance(done.route, Package) or done.skip or not (info := _probe_info(done.route)):
        return None
    ops = _operations(done.route, info, deep_only=True, on_cpu=done.device == CPU)
    return replace(done, ops=ops, slow=True) if ops else None


def _skipping_heavy(task: Task, reason: str | None) -> list[Task]:
    if not reason or task.skip or not task.heavy_ops:
        return [task]
    return [replace(task, ops=task.light_ops), replace(task, ops=task.heavy_ops, skip=reason)]


def _driver_is_stuck(facts: Facts) -> str | None:
    """A backward pass starts the driver even on the CPU, and would then be blamed for its hang or crash."""
    if facts.torch and facts.torch.cuda and facts.driver.libcuda and facts.driver.init_code is None:
        return "the driver does not answer"
    return None


def _reason_not_to_probe(facts: Facts, package: Package, info: ProbeInfo) -> str | None:
    if not reached(package.version, info.since):
        return f"probes need {package.module} {info.since} or later"
    can_use_gpu = facts.assigned and facts.torch and facts.torch.cuda
    if reached(package.version, info.import_needs_gpu_since) and not can_use_gpu:
        return "it cannot be imported without a GPU"
    return None


def _compiles_ptx(facts: Facts, package: Package, gpu: Gpu) -> bool:
    """Whether the driver has to compile its kernels, or those of torch's that it uses."""
    binaries = [binary for each in (package, facts.package("torch")) if each for binary in each.binaries]
    return any(gpu.sm and only_ptx_runs(binary.targets or (), gpu.sm) for binary in binaries)
