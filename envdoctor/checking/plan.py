"""Facts and options -> what to probe where, or the reason not to."""

from typing import NamedTuple

from ..model.facts import Facts, Gpu, Job, Package, Torch
from ..model.options import Options
from ..model.units import GIB, numbers, size
from ..probes.catalog import CORE_OPS, LIBRARIES, Library
from ..probes.cuda.architectures import runs

#: A context takes up to 700 MB, which a tenant with less than this left may be about to need.
LEAVE_ALONE_BELOW = 3 * GIB // 2
NO_GPU = "no GPU"
OLDEST_PYTHON = (3, 8)
TRIAL_BUILD = "envdoctor-extension"  # the package that --deep builds
MEETING = "meet the other ranks"  # a step of --distributed


class Visit(NamedTuple):
    """One route on one device."""

    route: str
    device: str
    ops: tuple[str, ...] = CORE_OPS
    skip: str | None = None
    slow: bool = False  # the driver must first compile PTX, which can take minutes

    @property
    def ordinal(self) -> int | None:
        return None if self.device == "cpu" else int(self.device.removeprefix("cuda:"))


def share(visible: int, job: Job | None) -> range:
    """The ordinals that this task probes. Tasks that see the same GPUs divide them, so that each is probed once."""
    if not job or job.local_size == 1 or visible < 2:
        return range(visible)
    first = job.local_rank % visible
    if job.launcher == "torchrun":
        return range(first, first + 1)
    return range(visible) if job.bound or visible < (job.gpus or 0) else range(first, visible, job.local_size)


def reason_to_leave_alone(gpu: Gpu) -> str | None:
    if gpu.compute_mode == "prohibited":
        return "its compute mode is prohibited"
    if gpu.compute_mode == "exclusive" and gpu.occupied:
        return "another process holds it exclusively"
    if gpu.occupied and gpu.memory_free is not None and gpu.memory_free < LEAVE_ALONE_BELOW:
        return f"it is in use, with only {size(gpu.memory_free)} free"
    return None


def is_static(options: Options, gpus: list[Gpu]) -> bool:
    """--quick about another machine, with no GPU here: nothing needs to run."""
    return options.depth == "quick" and bool(options.targets or options.target_driver) and not gpus


def on_gpus(route: str, gpus: list[Gpu], ops: tuple[str, ...] = CORE_OPS, skip: str | None = None) -> list[Visit]:
    if not gpus:
        return [Visit(route, "cuda:0", ops, NO_GPU)]
    return [Visit(route, gpu.device or "", ops, reason_to_leave_alone(gpu) or skip) for gpu in gpus]


def torch_visits(facts: Facts, options: Options) -> list[Visit]:
    """The routes through torch: its own operations first, then each library's."""
    if options.depth == "quick" or not facts.torch:
        return []
    too_old = numbers(facts.python.version) < OLDEST_PYTHON
    skip = f"probes need Python 3.8, and this is {facts.python.version}" if too_old else None
    no_cuda = skip or _reason_for_no_cuda(facts.torch)
    gpus = facts.assigned
    visits = [Visit("torch", "cpu", skip=skip), *(on_gpus("torch", gpus, skip=no_cuda) if gpus else [])]
    for package in facts.packages:
        if package.module in LIBRARIES:
            visits += _library_visits(LIBRARIES[package.module], package, gpus, skip, no_cuda)
    if options.depth == "deep":
        visits += on_gpus("extension", gpus, skip=skip) if facts.torch.cuda else [Visit("extension", "cpu", skip=skip)]
    return [visit._replace(slow=_only_ptx(facts, visit)) for visit in visits]


def _only_ptx(facts: Facts, visit: Visit) -> bool:
    sm = next((gpu.sm for gpu in facts.gpus if gpu.device == visit.device), None)
    packages = [package for package in facts.packages if package.module in ("torch", visit.route)]
    return sm is not None and any(
        not any(target.startswith("sm_") and runs(target, sm) for target in binary.targets)
        for package in packages
        for binary in package.binaries
        if binary.targets
    )


def _reason_for_no_cuda(torch: Torch) -> str | None:
    return None if torch.cuda else "this torch is not built for CUDA"


def _library_visits(
    row: Library, package: Package, gpus: list[Gpu], skip: str | None, no_cuda: str | None
) -> list[Visit]:
    def reached(version: str) -> bool:
        return not package.version or numbers(package.version) >= numbers(version)  # a checkout counts as new

    if not reached(row.since):
        skip = skip or f"probes need {row.name} {row.since} or later"
    if row.import_needs_gpu and reached(row.import_needs_gpu) and (no_cuda or not gpus):
        skip = skip or "it cannot be imported without a GPU"
    ops = tuple(op for op in row.ops if reached(dict(row.added).get(op, "0")))
    gpu_only = tuple(op for op, since in row.gpu_only if op in ops and reached(since))
    visits = [Visit(row.name, "cpu", tuple(op for op in ops if op not in gpu_only), skip)]
    if gpus or gpu_only:
        visits += on_gpus(row.name, gpus, ops if gpus else gpu_only, skip or no_cuda)
    return visits
