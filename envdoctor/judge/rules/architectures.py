"""Has each binary code that each GPU can run?"""

from collections.abc import Iterator

from ...checking.plan import TRIAL_BUILD
from ...model.facts import Binary, Package
from ...model.report import Finding
from ...model.units import dotted, listing, numbers
from ...probes.catalog import LIBRARIES
from ...probes.cuda.architectures import TEGRA, parse, runs
from ...repair import commands as fixes
from ...tables import cuda
from ..evidence import Card, Evidence
from ..registry import DEVICES, Kind, rule
from . import driver, install, loading
from .install import title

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
    (TORCH_ARCH, *loading.CANNOT_LOAD),
)
PTX_TOO_NEW = Kind(
    "driver-ptx-too-new",
    "error",
    "driver",
    "The only code for a GPU is PTX that the driver is too old to compile.",
    (driver.TOO_OLD, *loading.CANNOT_LOAD),
)
ON_CPU = Kind(
    "extension-cpu-only",
    "error",
    "extension",
    "An extension is a CPU build beside a CUDA torch. A warning where there is no GPU.",
    loading.CANNOT_LOAD,
)
TOO_OLD = Kind("gpu-too-old", "error", "gpu", "A package does not support this generation of GPU, however it is built.")
NO_CODE = (TORCH_ARCH, TORCH_ON_CPU, MISSING, PTX_TOO_NEW, ON_CPU, TOO_OLD)

#: Package -> (from this version, the oldest GPU that it supports). Source: the README of Dao-AILab/flash-attention.
_OLDEST_GPU = {"flash-attn": ((2,), 80)}


def _usable(targets: tuple[str, ...], card: Card) -> list[str]:
    # Whether a Jetson runs desktop code depends on the CUDA version. A real launch decides that.
    return [
        target
        for target in targets
        if runs(target, card.sm) or (card.sm in TEGRA and parse(target)[1] // 10 == card.sm // 10)
    ]


def _holds(file: str, targets: tuple[str, ...], card: Card) -> str:
    ptx = "" if any(parse(target)[0] for target in targets) else " and no PTX"
    return f"{file} holds {', '.join(targets)}{ptx}; {card.name} needs sm_{card.sm}"


def _unreadable_ptx(binary: Binary, card: Card) -> str | None:
    usable, newest = _usable(binary.targets or (), card), cuda.ptx_of_cuda(card.driver_cuda)
    if usable and all(parse(target)[0] for target in usable) and newest and numbers(binary.ptx_isa) > newest:
        return (
            f"{binary.file} has only PTX {binary.ptx_isa} for {card.name}; a CUDA {dotted(card.driver_cuda)} driver "
            f"reads up to {dotted(newest)}"
        )
    return None


@rule
def torch_code(e: Evidence) -> Iterator[Finding]:
    package = e.facts.package("torch")
    for card in e.cards:
        if not package or not e.torch.version or e.torch.hip or e.proven("torch", card.device):
            continue
        if not e.torch.cuda:
            seen = [f"torch {e.torch.version} has no CUDA support"]
            yield TORCH_ON_CPU(
                f"This torch is a CPU build, so it cannot use {DEVICES}.",
                seen,
                fixes.torch_for_gpus(e),
                device=card.device,
                package="torch",
            )
        elif e.torch.archs and not _usable(e.torch.archs, card):
            seen = [_holds("torch", e.torch.archs, card)]
            yield TORCH_ARCH(
                f"torch {e.torch.version} has no code for {DEVICES}.",
                seen,
                fixes.torch_for_gpus(e),
                device=card.device,
                package="torch",
            )


@rule
def extension_code(e: Evidence) -> Iterator[Finding]:
    for package in loading.audited(e) if e.torch.cuda else []:
        if package.name == TRIAL_BUILD:
            continue
        for card in e.cards:
            since, oldest = _OLDEST_GPU.get(package.name, ((), 0))
            if numbers(package.version) >= since and card.sm < oldest:
                summary = f"{title(package)} does not support {DEVICES}."
                yield TOO_OLD(
                    summary,
                    [f"it needs sm_{oldest} or later; {card.name} is sm_{card.sm}"],
                    "Use a newer GPU, or do without it.",
                    device=card.device,
                    package=package.name,
                )
            else:
                yield from _coverage(e, package, card)


def _coverage(e: Evidence, package: Package, card: Card) -> Iterator[Finding]:
    kernels = [binary for binary in package.binaries if binary.targets]
    uncovered = [binary for binary in kernels if not _usable(binary.targets or (), card)]
    whole = len(uncovered) == len(kernels)
    if uncovered and package.module != "torch" and not (whole and e.proven(package.module, card.device)):
        # A package that we do not know may keep kernels for one generation in a file that it loads only there.
        ordinary = [binary for binary in uncovered if not any(parse(target)[2] for target in binary.targets or ())]
        if whole or ordinary:
            first, *rest = ordinary or uncovered
            yield MISSING(
                f"{title(package)} has no code for {DEVICES}, so its kernels fail or silently do nothing.",
                [
                    _holds(first.file, first.targets or (), card),
                    f"the same goes for {listing([binary.file.partition('.')[0] for binary in rest], 4)}"
                    if rest
                    else None,
                ],
                fixes.reinstall(e, package, needs_gpu_code=True),
                device=card.device,
                package=package.name,
                severity=None if whole or package.module else "warning",
            )
    elif (seen := next(filter(None, (_unreadable_ptx(binary, card) for binary in kernels)), None)) and not e.proven(
        package.module, card.device
    ):
        torch = e.facts.package("torch")
        if torch and package is not torch and any(_unreadable_ptx(binary, card) for binary in torch.binaries):
            return  # torch's own finding has the fix
        fix = fixes.torch_for_gpus(e) if package.module == "torch" else fixes.build_from_source(e, package)
        summary = f"The driver is too old to compile {package.name} for {DEVICES}."
        yield PTX_TOO_NEW(
            summary,
            [seen],
            fixes.lines("Upgrade the driver, or get machine code for this GPU:", fix),
            device=card.device,
            package=package.name,
        )


@rule
def cpu_builds(e: Evidence) -> Iterator[Finding]:
    """Decided for a whole package, since a CUDA build has files with no device code too."""
    for package in e.facts.packages if e.torch.cuda else []:
        no_kernels = bool(package.binaries) and all(binary.targets == () for binary in package.binaries)
        tagged = (package.version or "").endswith("cpu")
        if (
            package.module == "spconv"
            and package.name == "spconv"
            and not package.source
            and numbers(package.version) >= (2,)
        ):
            seen = "the distribution called spconv is the CPU one"
        elif no_kernels and (package.module in LIBRARIES or (tagged and package.module != "torch")):
            seen = f"no binary of it holds GPU code, and torch is built for CUDA {e.torch.cuda}"
        else:
            continue
        for device in (
            [card.device for card in e.cards if not e.proven(package.module, card.device)] if e.cards else [None]
        ):
            fix = fixes.reinstall(e, package, needs_gpu_code=True)
            yield ON_CPU(
                f"{title(package)} is a CPU build, and will refuse GPU tensors.",
                [seen],
                fix,
                device=device,
                package=package.name,
                severity=None if device and package.module else "warning",
            )
