"""Packages that have to agree with torch or with a library: NumPy and cuDNN."""

import re
from collections.abc import Iterator

from ... import wording
from ...gather import manifests
from ...model.needs import MatchingBuild, MatchingNumpy, TorchForGpus
from ...model.packages import Package
from ...model.units import numbers
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import architectures, install, loading

NUMPY = Kind("numpy-mismatch", "error", "torch", "torch or a library was built for NumPy 1, and NumPy 2 is installed.")
CUDNN = Kind("cudnn-mismatch", "error", "torch", "torch refuses the cuDNN that loads, or that cuDNN refuses the GPU.")

_ABOUT_NUMPY = re.compile(r"numpy|_ARRAY_API", re.IGNORECASE)


def numpy_behind(said: str) -> Causes:
    """A library built for NumPy 1 may fail in any way. torch's trouble explains only an error that names NumPy."""
    return (NUMPY, NUMPY.of("torch")) if _ABOUT_NUMPY.search(said) else (NUMPY,)


def _predates_numpy_2(e: Evidence, package: Package) -> bool:
    manifest = manifests.of(package)
    return bool(manifest and not manifest.takes_numpy_2(package.version, e.facts.system.windows))


@rule
def numpy_2(e: Evidence) -> Iterator[Detection]:
    numpy = e.facts.package("numpy")
    if not numpy or numbers(numpy.version) < (2,):
        return
    failure = e.facts.why_unknown("torch.numpy_bridge")
    for package in e.facts.packages:
        seen: list[str | None] = [f"numpy {numpy.version}"]
        if package.module == "torch":
            if not failure and (e.torch.numpy_bridge or not _predates_numpy_2(e, package)):
                continue
            summary = f"torch {e.torch.version} cannot exchange arrays with NumPy 2."
            seen.append(failure)
        elif _predates_numpy_2(e, package):
            summary = f"{package.title} crashes on arrays of NumPy 2."
        else:
            continue
        yield NUMPY(summary, seen, MatchingNumpy(package.name), package=package.name, layer=install.layer_of(package))


@rule
def cudnn(e: Evidence) -> Iterator[Detection]:
    """torch checks cuDNN when first asked for its version, and raises there what a convolution would."""
    torch, refusal = e.facts.package("torch"), e.facts.why_unknown("torch.cudnn") or ""
    if not torch or "cudnn" not in refusal.lower():
        return
    seen = [wording.quote(refusal)]
    if "with devices" in refusal:
        summary = "This torch's cuDNN does not support the GPU, so convolutions will fail."
        yield CUDNN(summary, seen, TorchForGpus(), package="torch", follows=[architectures.TORCH_ARCH.on_any_device])
    else:
        summary = "torch refuses the cuDNN that loads, so convolutions will fail."
        yield CUDNN(
            summary, seen, MatchingBuild("torch"), package="torch", follows=loading.shadows_behind(e, torch, seen)
        )
