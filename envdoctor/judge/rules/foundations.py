"""What torch and the extensions rest on: NVIDIA's wheels, MKL, pins, and which copy of torch is in use.

A fault in another distribution is a warning by itself. What it is certain to break is an error in torch, which
follows from it. The judge joins the two into one error that names the distribution.
"""

import os
import re
from collections.abc import Iterable, Iterator

from ...model import steps
from ...model.facts import Package
from ...model.install import LibraryFault
from ...model.needs import MatchingBuild, Need
from .. import suspects
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import listed_files, requirements, torch_copies

UNFIT_LIBRARY = Kind(
    "library-unfit",
    "warning",
    "torch",
    "An NVIDIA or MKL library lacks a symbol that torch needs, or cuDNN is older than torch accepts. An error unless "
    "torch was seen to use it.",
)
TORCH_BROKEN = Kind(
    "torch-library-unusable",
    "error",
    "torch",
    "torch cannot use a library that it loads, on import or later. Reported as part of its cause, where that is known.",
)

#: Opened by name when first used, so that no import and no list of needed libraries shows their absence.
_LOADED_LATER = re.compile(
    r"libcudnn_(graph|ops|cnn|adv|heuristic|engines_precompiled|engines_runtime_compiled)(_infer|_train)?\.so\.\d"
    r"|libnvrtc-builtins\.so\.\d|libtorch_cuda_linalg\.so"
)


def behind(e: Evidence, package: Package, said: Iterable[str]) -> Causes:
    """The faults of other distributions that would explain what went wrong with this package, given what was said."""
    text = suspects.essence(said)
    unfit = [
        UNFIT_LIBRARY.of(fault.provider.name) if fault.provider else TORCH_BROKEN.of("torch")
        for fault in _standing(e)
        if fault.kind == "symbol" or "cudnn" in text  # with a symbol missing, nothing can import torch
    ]
    return (
        *torch_copies.behind(e, package),
        *unfit,
        *listed_files.behind(e, package, text),
        *requirements.behind(e, package, text),
    )


def _standing(e: Evidence) -> Iterator[LibraryFault]:
    """Those that torch itself has not disproved."""
    for fault in e.facts.install.library_faults:
        disproved = e.step(steps.IMPORT_TORCH).passed if fault.kind == "symbol" else e.torch.cudnn is not None
        if not disproved:
            yield fault


@rule
def fitting_libraries(e: Evidence) -> Iterator[Detection]:
    for fault in _standing(e):
        library, provider = os.path.basename(fault.library), fault.provider
        if fault.kind == "symbol":
            summary = f"torch cannot be imported with this {library}."
            seen = f"`import torch` fails: {fault.user} needs {fault.subject}, which {fault.library} lacks"
        else:
            summary = "torch refuses the cuDNN that loads."
            seen = f"torch was compiled against cuDNN {fault.subject}, and refuses the older {fault.library}"
        causes = requirements.behind_torch(e, library.lower())
        if provider:
            causes = (UNFIT_LIBRARY.of(provider.name),)
            yield UNFIT_LIBRARY(
                f"{provider.title} does not fit torch {e.torch.version}.",
                [seen],
                _fitting_version(e, fault),
                package=provider.name,
                follows=(
                    listed_files.OVERWRITTEN,
                    requirements.CONFLICT,
                    *requirements.behind_torch(e, library.lower()),
                ),
            )
        advice = f"Install the version of {library} that this torch was built with, or a torch that brings its own."
        yield TORCH_BROKEN(summary, [seen], advice, package="torch", follows=causes)


def _fitting_version(e: Evidence, fault: LibraryFault) -> Need:
    """For a provider that no pin of torch's rules out."""
    provider = fault.provider
    if not provider or provider.name == "torch":
        return MatchingBuild("torch")
    if fault.subject.startswith("iJIT_"):
        text, versions = "MKL 2024.1 dropped this symbol. Install an earlier one:", "<2024.1"
    elif fault.kind == "cudnn-version":
        text = "Install a cuDNN as new as torch's:"
        major, _, rest = fault.subject.partition(".")
        versions = f">={major}.{rest.partition('.')[0]},<{int(major) + 1}"
    else:
        text, versions = "Install a later release:", f">{provider.version}"
    if provider.conda:
        return suspects.conda(e, text, provider.name + versions)
    return suspects.pip(e, text, "install", provider.name + versions)


@rule
def libraries_loaded_later(e: Evidence) -> Iterator[Detection]:
    for file in e.facts.install.damaged:
        name = os.path.basename(file.path)
        if file.needed_for == "torch" and file.state != "overwritten" and _LOADED_LATER.match(name):
            yield TORCH_BROKEN(
                f"torch cannot load {name}.",
                [f"{name} is loaded on first use, so `import torch` works and the GPU's work then fails"],
                suspects.reinstall(e, "Install it again:", file.owner),
                package="torch",
                follows=[listed_files.DAMAGED.of(file.owner.name)],
            )
