"""What torch and the extensions rest on: NVIDIA's wheels, MKL, pins, and which copy of torch is in use.

A fault in another distribution is a warning by itself. What it is certain to break is an error in torch, which
follows from it. The judge joins the two into one error that names the distribution.
"""

import os
import re
from collections.abc import Iterable, Iterator

from ...model import steps
from ...model.install import LibraryFault
from ...model.needs import Install, MatchingBuild, Need
from ...model.packages import Package
from ...model.units import dotted, numbers
from .. import suspects
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule
from . import listed_files, requirements, torch_copies, windows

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
    r"|libnvrtc-builtins\.so\.\d|libtorch_cuda_linalg\.so|nvrtc-builtins64_|cudnn_\w+64_\d"
)


def behind(e: Evidence, package: Package, said: Iterable[str]) -> Causes:
    """The faults of other distributions that would explain what went wrong with this package, given what was said."""
    said = list(said)
    text = suspects.essence(said)
    unfit = [
        UNFIT_LIBRARY.of(fault.provider.name) if fault.provider else TORCH_BROKEN.of("torch")
        for fault in _standing(e)
        if fault.on_import or _stem(fault) in text  # the first keeps everything from importing torch
    ]
    return (
        *torch_copies.behind(e, package),
        *unfit,
        *listed_files.behind(e, package, text),
        *requirements.behind(e, package, text),
        *windows.behind(e, said),
    )


def _stem(fault: LibraryFault) -> str:
    """cudnn, for libcudnn.so.9."""
    return os.path.basename(fault.library).partition(".")[0].removeprefix("lib").lower()


def _standing(e: Evidence) -> Iterator[LibraryFault]:
    """Those that torch itself has not disproved."""
    for fault in e.facts.install.library_faults:
        if fault.on_import and e.step(steps.IMPORT_TORCH).passed:
            continue
        if fault.kind == "cudnn-version" and e.torch.cudnn is not None:
            continue
        yield fault


def _in_words(fault: LibraryFault) -> str:
    when = "`import torch` fails" if fault.on_import else "torch fails on first use"
    match fault.kind:
        case "symbol":
            return f"{when}: {fault.user} needs {fault.subject}, which {fault.library} lacks"
        case "absent":
            return f"{when}: {fault.user} needs {fault.library}, which cannot be loaded"
        case "cudnn-version":
            return f"torch was compiled against cuDNN {fault.subject}, and refuses the older {fault.library}"


@rule
def fitting_libraries(e: Evidence) -> Iterator[Detection]:
    torch = e.facts.package("torch")
    if not torch:
        return
    for fault in _standing(e):
        library, seen = os.path.basename(fault.library), [_in_words(fault)]
        causes = (
            *torch_copies.behind(e, torch),
            *listed_files.behind(e, torch, library.lower()),
            *requirements.behind(e, torch, library.lower()),
        )
        if fault.provider:
            name, summary = fault.provider.name, f"{fault.provider.title} does not fit torch {e.torch.version}."
            yield UNFIT_LIBRARY(summary, seen, *_fitting_version(fault), package=name, follows=causes)
            causes = (UNFIT_LIBRARY.of(name),)
        advice = f"Install the version of {library} that this torch was built with, or a torch that brings its own."
        yield TORCH_BROKEN(f"torch cannot use {library}.", seen, advice, package="torch", follows=causes)


def _fitting_version(fault: LibraryFault) -> list[Need | str]:
    """For a provider that no pin of torch's rules out."""
    provider = fault.provider
    if not provider or provider.name == "torch":
        return [MatchingBuild("torch")]
    if fault.subject.startswith("iJIT_"):
        text, versions = "MKL 2024.1 dropped this symbol. Install an earlier one:", "<2024.1"
    elif fault.kind == "cudnn-version":
        text = "Install a cuDNN as new as torch's:"
        compiled = numbers(fault.subject)
        versions = f">={dotted(compiled[:2])},<{compiled[0] + 1}"
    else:
        text, versions = "Install a later release:", f">{provider.version}"
    return [text, Install(provider.name, versions, conda=provider.conda)]


@rule
def libraries_loaded_later(e: Evidence) -> Iterator[Detection]:
    for file in e.facts.install.damaged:
        name = os.path.basename(file.path)
        if file.needed_for == "torch" and file.state != "overwritten" and _LOADED_LATER.match(name):
            yield TORCH_BROKEN(
                f"torch cannot load {name}.",
                [f"{name} is loaded on first use, so `import torch` works and the GPU's work then fails"],
                "Install it again:",
                suspects.reinstall(file.owner),
                package="torch",
                follows=[listed_files.DAMAGED.of(file.owner.name)],
            )
