"""Facts and options -> what to probe where, or the reason not to."""

from dataclasses import dataclass, replace

from ..gather import manifests
from ..model.facts import OLDEST_PYTHON, Facts, Gpu, Package
from ..model.manifest import ProbeInfo, reached
from ..model.routes import CORE_OPS, CPU, NO_GPU, Toolchain
from ..model.units import GIB, numbers, size
from ..probes.cuda.architectures import runs

#: A context takes up to 700 MB, which a tenant with less than this left may be about to need.
LEAVE_ALONE_BELOW = 3 * GIB // 2


@dataclass(frozen=True)
class Task:
    """One route on one device."""

    route: Toolchain | Package  # our kernels as that toolchain builds them, or that library's calls
    device: str
    ops: tuple[str, ...] = CORE_OPS
    skip: str | None = None
    slow: bool = False  # its first call compiles code, which can take minutes
    side_streams: bool = True  # it is meant to work on any stream

    @property
    def route_name(self) -> str:
        return (self.route.module or "") if isinstance(self.route, Package) else self.route

    @property
    def ordinal(self) -> int | None:
        return None if self.device == CPU else int(self.device.removeprefix("cuda:"))

    def skipped(self, reason: str | None) -> "Task":
        """An earlier reason stands."""
        return replace(self, skip=self.skip or reason)


def reason_to_leave_alone(gpu: Gpu) -> str | None:
    """A GPU in exclusive mode is tried: the driver refuses us if it is taken, and an MPS server lets us in."""
    if gpu.compute_mode == "prohibited":
        return "its compute mode is prohibited"
    if gpu.occupied and gpu.memory_free is not None and gpu.memory_free < LEAVE_ALONE_BELOW:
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


def library_tasks(facts: Facts, package: Package) -> list[Task]:
    """For torch, or a library with a probe.py. The first is on the CPU, and may have no operation."""
    manifest = manifests.of(package) if package.module else None
    if not facts.torch or not manifest or not manifest.probe:
        return []
    info, version = manifest.probe, package.version
    ops = [name for name, op in info.ops.items() if reached(version, op.since)]
    gpu_only = tuple(name for name in ops if reached(version, info.ops[name].gpu_only_since))
    skip = _old_python(facts) or _reason_not_to_probe(facts, package, info)

    tasks = [Task(package, CPU, tuple(name for name in ops if name not in gpu_only), skip)]
    for gpu in facts.assigned:
        slow = info.compiles_on_first_use or _has_only_ptx(facts, package, gpu)
        task = replace(on_gpu(package, gpu), ops=tuple(ops), slow=slow, side_streams=not info.default_stream_only)
        tasks.append(task.skipped(skip).skipped(None if facts.torch.cuda else "this torch is not built for CUDA"))
    if gpu_only and not facts.assigned:
        tasks.append(replace(on_gpu(package, None), ops=gpu_only))
    return tasks


def _reason_not_to_probe(facts: Facts, package: Package, info: ProbeInfo) -> str | None:
    if not reached(package.version, info.since):
        return f"probes need {package.module} {info.since} or later"
    can_use_gpu = facts.assigned and facts.torch and facts.torch.cuda
    if reached(package.version, info.import_needs_gpu_since) and not can_use_gpu:
        return "it cannot be imported without a GPU"
    return None


def _has_only_ptx(facts: Facts, package: Package, gpu: Gpu) -> bool:
    """The driver must then compile it, or torch's kernels that it uses."""
    for each in filter(None, [package, facts.package("torch")]):
        for binary in each.binaries:
            machine_code = [target for target in binary.targets or () if target.startswith("sm_")]
            if binary.targets and gpu.sm and not any(runs(target, gpu.sm) for target in machine_code):
                return True
    return False
