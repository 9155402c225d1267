"""Has each binary code that each GPU can run?"""

from collections.abc import Iterator

from ...gather import manifests
from ...model.machine import Card
from ...model.manifest import reached
from ...model.needs import MatchingBuild, SourceBuild, TorchForGpus
from ...model.packages import Binary, Package
from ...model.report import Severity
from ...model.routes import TRIAL_BUILD
from ...model.units import dotted, numbers
from ...probes.cuda.architectures import may_run, only_ptx_runs, parse
from ...tables import cuda
from ..binary_faults import audited, file_names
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
    "An extension has no code for a GPU. Many then return garbage, not an error. "
    "A warning where only some of its files lack it, or where it has other ways to run.",
    loading.WRONG_BUILD,
)
PTX_TOO_NEW = Kind(
    "driver-ptx-too-new",
    "error",
    "driver",
    "The only code for a GPU is PTX that the driver is too old to compile.",
    (driver.TOO_OLD, *loading.WRONG_BUILD),
)
PTX_ONLY = Kind(
    "gpu-ptx-only",
    "info",
    "extension",
    "A binary has no machine code for a GPU, so the driver compiles its PTX on first use, which can take minutes.",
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
    return [target for target in targets or () if may_run(target, card.sm)]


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
            summary = f"torch {e.torch.version} has no code for {DEVICES}."
            seen = [_holds("torch", e.torch.archs, card)]
            yield TORCH_ARCH(summary, seen, TorchForGpus(), device=card.device, package="torch")


@rule
def extension_code(e: Evidence) -> Iterator[Detection]:
    if not e.torch.cuda:
        return
    for package in audited(e):
        if package.name != TRIAL_BUILD:
            for card in e.cards:
                fault = _too_old(package, card) or _no_code(e, package, card)
                if fault:
                    yield fault
                if not fault or fault.severity != "error":
                    yield from _ptx(e, package, card)


@rule
def compiled_later(e: Evidence) -> Iterator[Detection]:
    """A library with no binary builds its kernels on first use, which fails for a GPU that is too old."""
    for package in e.facts.packages:
        if e.torch.cuda and not package.binaries:
            yield from filter(None, (_too_old(package, card) for card in e.cards))


def _too_old(package: Package, card: Card) -> Detection | None:
    manifest = manifests.of(package)
    oldest = manifest.oldest_gpu if manifest else None
    if not oldest or not reached(package.version, oldest.since) or card.sm >= oldest.sm:
        return None
    if any(_usable(binary.targets, card) for binary in package.binaries):  # someone has ported it
        return None
    fix = "Use a newer GPU, or do without it."
    if oldest.earlier_sm and card.sm >= oldest.earlier_sm:
        fix = f"Use a newer GPU, go back to a {package.name} before {oldest.since}, or do without it."
    return TOO_OLD(
        f"{package.title} does not support {DEVICES}.",
        [f"it needs sm_{oldest.sm} or later; {card.name} is sm_{card.sm}"],
        fix,
        device=card.device,
        package=package.name,
    )


def _is_for_newer_gpus(binary: Binary, card: Card) -> bool:
    return all(parse(target).sm > card.sm for target in binary.targets or ())


def _is_for_one_generation(binary: Binary) -> bool:
    """As sm_90a is. A package loads such a file only on that generation."""
    return binary.role == "one-gpu" or all(parse(target).suffix for target in binary.targets or ())


def _lacking(binaries: list[Binary], card: Card) -> list[str]:
    first, *rest = binaries
    seen = [_holds(first.file, first.targets or (), card)]
    if rest:
        seen.append(f"the same goes for {file_names(rest)}")
    return seen


def _has_other_ways(package: Package, kernels: list[Binary], card: Card) -> bool:
    """It compiles kernels as it runs, works on the CPU, or keeps only extras for the newest GPUs in its binaries."""
    manifest = manifests.of(package)
    if manifest and manifest.probe and manifest.probe.compiles_on_first_use:
        return True
    if all(each.links == "cuda" for each in package.binaries) and any(each.uses_nvrtc for each in package.binaries):
        return True
    if all(binary.role == "optional" for binary in kernels):
        return True
    return any(each.role == "one-gpu" for each in kernels) and all(_is_for_newer_gpus(each, card) for each in kernels)


def _no_code(e: Evidence, package: Package, card: Card) -> Detection | None:
    kernels = [binary for binary in package.binaries if binary.targets]
    uncovered = [binary for binary in kernels if not _usable(binary.targets, card)]
    if package.module == "torch" or not uncovered:
        return None
    general = [binary for binary in uncovered if not _is_for_one_generation(binary)]
    extras = [binary for binary in uncovered if _is_for_newer_gpus(binary, card)]
    only_an_extra = bool(extras) and [binary.role for binary in kernels] == ["one-gpu"]
    severity: Severity = "warning"
    if len(uncovered) == len(kernels) and not only_an_extra:
        if e.proven(package, card.device):
            return None
        summary = f"{package.title} has no code for {DEVICES}, so its kernels fail or silently do nothing."
        if _has_other_ways(package, kernels, card):
            summary = f"{package.title} has no ready-built code for {DEVICES}, and has to do without those kernels."
        else:
            severity = "error"
    elif general:
        summary = f"Part of {package.title} has no code for {DEVICES}, so the features in that part will not work."
        if any(binary.role == "required" and not _is_for_newer_gpus(binary, card) for binary in general):
            severity = "error"
    elif extras:
        summary = f"{package.title} has features for newer GPUs, which {DEVICES} cannot use."
        return loading.FEATURE_LOST(summary, _lacking(extras, card), device=card.device, package=package.name)
    else:
        return None
    return MISSING(
        summary,
        _lacking(general or uncovered, card),
        MatchingBuild(package.name, gpu_code=True),
        device=card.device,
        package=package.name,
        severity=severity,
    )


def _ptx(e: Evidence, package: Package, card: Card) -> Iterator[Detection]:
    only_ptx = [binary for binary in package.binaries if only_ptx_runs(binary.targets or (), card.sm)]
    newest = cuda.ptx_of_cuda(card.driver_cuda)
    too_new = [binary for binary in only_ptx if newest and numbers(binary.ptx_isa) > newest]
    if newest and too_new and not e.proven(package, card.device):
        usable = [binary for binary in package.binaries if _usable(binary.targets, card)]
        whole = len(too_new) == len(usable) and not _has_other_ways(package, usable, card)
        certain = whole or package.module == "torch" or any(binary.role == "required" for binary in too_new)
        reads = f"a CUDA {dotted(card.driver_cuda)} driver reads up to {dotted(newest)}"
        yield PTX_TOO_NEW(
            f"The driver is too old to compile {package.name} for {DEVICES}.",
            [f"{too_new[0].file} has only PTX {too_new[0].ptx_isa} for {card.name}; {reads}"],
            "Upgrade the driver, or get machine code for this GPU:",
            TorchForGpus() if package.module == "torch" else SourceBuild(package.name),
            device=card.device,
            package=package.name,
            severity="error" if certain else "warning",
            follows=(PTX_TOO_NEW.of("torch"), *PTX_TOO_NEW.follows),  # the same driver is too old for both
        )
    elif main := [binary for binary in only_ptx if binary.is_main]:
        yield PTX_ONLY(
            f"{package.title} has kernels that run on {DEVICES} only through PTX, so their first use is slow.",
            _lacking(main, card),
            "The driver keeps what it compiles. Put CUDA_CACHE_PATH on a disk that lasts, and raise CUDA_CACHE_MAXSIZE "
            "if every start is slow.",
            device=card.device,
            package=package.name,
            layer=install.layer_of(package),
        )


def _why_cpu_only(e: Evidence, package: Package) -> str | None:
    """Decided for a whole package, since a CUDA build has files with no device code too."""
    if package.module == "torch":
        return None
    manifest = manifests.of(package)
    published = package.version and not package.source
    if manifest and published and any(releases.include(package) for releases in manifest.cpu_only):
        return f"the distribution called {package.name} is the CPU one"
    links_to_torch = any(binary.links != "cuda" for binary in package.binaries)
    no_kernels = links_to_torch and all(binary.targets == () for binary in package.binaries)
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
        # A wheel that serves many versions of torch is published without GPU code on purpose, and is no failed build.
        on_purpose = any(binary.one_for_each_torch for binary in package.binaries)
        severity: Severity = "error" if package.module and not on_purpose else "warning"
        if not e.cards:
            yield ON_CPU(summary, [seen], need, package=package.name, severity="warning")
        for card in e.cards:
            if not e.proven(package, card.device):
                yield ON_CPU(summary, [seen], need, device=card.device, package=package.name, severity=severity)
