"""Has each binary code that each GPU can run?"""

from collections.abc import Iterator

from ...gather import manifests
from ...model.facts import Binary, Card, Package
from ...model.manifest import reached
from ...model.needs import MatchingBuild, SourceBuild, TorchForGpus
from ...model.report import Severity
from ...model.routes import TRIAL_BUILD
from ...model.units import dotted, listing, numbers
from ...probes.cuda.architectures import TEGRA, parse, runs
from ...tables import cuda
from ..evidence import Evidence
from ..registry import DEVICES, Causes, Detection, Kind, rule
from . import driver, install, loading

TORCH_ARCH = Kind("torch-missing-arch", "error", "torch", "torch has no code for a GPU.", (install.SHADOWED,))
TORCH_ON_CPU = Kind(
    "torch-cpu-only",
    "error",
    "torch",
    "torch is a CPU build, and a GPU is there or is a --target.",
    (install.SHADOWED,),
)
MISSING = Kind(
    "extension-missing-arch",
    "error",
    "extension",
    "An extension has no code for a GPU. Many then return garbage, not an error.",
    loading.WRONG_BUILD,
)
PTX_TOO_NEW = Kind(
    "driver-ptx-too-new",
    "error",
    "driver",
    "The only code for a GPU is PTX that the driver is too old to compile.",
    (driver.TOO_OLD, *loading.WRONG_BUILD),
)
ON_CPU = Kind(
    "extension-cpu-only",
    "error",
    "extension",
    "An extension is a CPU build beside a CUDA torch. A warning where there is no GPU.",
    loading.WRONG_BUILD,
)
TOO_OLD = Kind("gpu-too-old", "error", "gpu", "A package does not support this generation of GPU, however it is built.")
#: Why a package's kernels would not run on a GPU. Every library also runs torch's.
NO_CODE: Causes = (
    TORCH_ARCH.of("torch"),
    TORCH_ON_CPU.of("torch"),
    PTX_TOO_NEW.of("torch"),
    MISSING,
    PTX_TOO_NEW,
    ON_CPU,
    TOO_OLD,
)


def _usable(targets: tuple[str, ...] | None, card: Card) -> list[str]:
    # Whether a Jetson runs desktop code depends on the CUDA version. A real launch decides that.
    return [
        target
        for target in targets or ()
        if runs(target, card.sm) or (card.sm in TEGRA and parse(target).sm // 10 == card.sm // 10)
    ]


def _holds(file: str, targets: tuple[str, ...], card: Card) -> str:
    ptx = "" if any(parse(target).is_ptx for target in targets) else " and no PTX"
    return f"{file} holds {', '.join(targets)}{ptx}; {card.name} needs sm_{card.sm}"


@rule
def torch_code(e: Evidence) -> Iterator[Detection]:
    if not e.facts.package("torch") or not e.torch.version or e.torch.hip:
        return
    for card in e.cards:
        if e.torch_proven(card.device):
            continue
        if not e.torch.cuda:
            summary = f"This torch is a CPU build, so it cannot use {DEVICES}."
            seen = [f"torch {e.torch.version} has no CUDA support"]
            yield TORCH_ON_CPU(summary, seen, TorchForGpus(), device=card.device, package="torch")
        elif e.torch.archs and not _usable(e.torch.archs, card):
            summary, seen = (
                f"torch {e.torch.version} has no code for {DEVICES}.",
                [_holds("torch", e.torch.archs, card)],
            )
            yield TORCH_ARCH(summary, seen, TorchForGpus(), device=card.device, package="torch")


@rule
def extension_code(e: Evidence) -> Iterator[Detection]:
    if not e.torch.cuda:
        return
    for package in loading.audited(e):
        if package.name != TRIAL_BUILD:
            for card in e.cards:
                if found := _too_old(package, card) or _no_code(e, package, card) or _only_new_ptx(e, package, card):
                    yield found


def _too_old(package: Package, card: Card) -> Detection | None:
    manifest = manifests.of(package)
    oldest = manifest.oldest_gpu if manifest else None
    if not oldest or not reached(package.version, oldest.since) or card.sm >= oldest.sm:
        return None
    return TOO_OLD(
        f"{package.title} does not support {DEVICES}.",
        [f"it needs sm_{oldest.sm} or later; {card.name} is sm_{card.sm}"],
        "Use a newer GPU, or do without it.",
        device=card.device,
        package=package.name,
    )


def _no_code(e: Evidence, package: Package, card: Card) -> Detection | None:
    kernels = [binary for binary in package.binaries if binary.targets]
    uncovered = [binary for binary in kernels if not _usable(binary.targets, card)]
    whole = len(uncovered) == len(kernels)
    if package.module == "torch" or (whole and e.proven(package, card.device)):
        return None
    # A package may keep kernels for one generation, such as sm_90a, in a file that it loads only there.
    ordinary = [binary for binary in uncovered if not any(parse(target).suffix for target in binary.targets or ())]
    if not ordinary and not (whole and uncovered):
        return None
    first, *rest = ordinary or uncovered
    seen = [_holds(first.file, first.targets or (), card)]
    if rest:
        seen.append(f"the same goes for {listing([binary.file.partition('.')[0] for binary in rest], 4)}")
    return MISSING(
        f"{package.title} has no code for {DEVICES}, so its kernels fail or silently do nothing.",
        seen,
        MatchingBuild(package.name, gpu_code=True),
        device=card.device,
        package=package.name,
        severity="error" if whole or package.module else "warning",
    )


def _has_only_new_ptx(binary: Binary, card: Card) -> bool:
    usable, newest = _usable(binary.targets, card), cuda.ptx_of_cuda(card.driver_cuda)
    only_ptx = bool(usable) and all(parse(target).is_ptx for target in usable)
    return only_ptx and newest is not None and numbers(binary.ptx_isa) > newest


def _only_new_ptx(e: Evidence, package: Package, card: Card) -> Detection | None:
    binary = next((binary for binary in package.binaries if _has_only_new_ptx(binary, card)), None)
    if not binary or e.proven(package, card.device):
        return None
    newest = dotted(cuda.ptx_of_cuda(card.driver_cuda) or ())
    reads = f"a CUDA {dotted(card.driver_cuda)} driver reads up to {newest}"
    return PTX_TOO_NEW(
        f"The driver is too old to compile {package.name} for {DEVICES}.",
        [f"{binary.file} has only PTX {binary.ptx_isa} for {card.name}; {reads}"],
        "Upgrade the driver, or get machine code for this GPU:",
        TorchForGpus() if package.module == "torch" else SourceBuild(package.name),
        device=card.device,
        package=package.name,
        follows=(PTX_TOO_NEW.of("torch"), *PTX_TOO_NEW.follows),  # the same driver is too old for both
    )


def _why_cpu_only(e: Evidence, package: Package) -> str | None:
    """Decided for a whole package, since a CUDA build has files with no device code too."""
    if package.module == "torch":
        return None
    manifest = manifests.of(package)
    published = package.version and not package.source
    if manifest and published and any(releases.include(package) for releases in manifest.cpu_only):
        return f"the distribution called {package.name} is the CPU one"
    no_kernels = package.binaries and all(binary.targets == () for binary in package.binaries)
    if no_kernels and (package.module or (package.version or "").endswith("cpu")):
        return f"no binary of it holds GPU code, and torch is built for CUDA {e.torch.cuda}"
    return None


@rule
def cpu_builds(e: Evidence) -> Iterator[Detection]:
    if not e.torch.cuda:
        return
    for package in e.facts.packages:
        if not (seen := _why_cpu_only(e, package)):
            continue
        summary = f"{package.title} is a CPU build, and will refuse GPU tensors."
        need = MatchingBuild(package.name, gpu_code=True)
        if not e.cards:
            yield ON_CPU(summary, [seen], need, package=package.name, severity="warning")
        for card in e.cards:
            if not e.proven(package, card.device):
                severity: Severity = "error" if package.module else "warning"
                yield ON_CPU(summary, [seen], need, device=card.device, package=package.name, severity=severity)
