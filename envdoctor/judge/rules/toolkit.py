"""What would stop an extension from building. All are warnings, since wheels bring their own runtime."""

import re
from collections.abc import Iterator

from ... import wording
from ...model import steps
from ...model.needs import MatchingArchList, MatchingToolkit
from ...model.routes import TRIAL_BUILD, Toolchain
from ...model.units import numbers
from ...probes.cuda.architectures import runs
from ..evidence import Evidence
from ..registry import DEVICES, Causes, Detection, Kind, rule
from . import architectures, jit
from .compilers import BAD_COMPILER

MISSING = Kind(
    "toolkit-missing",
    "info",
    "toolkit",
    "There is no nvcc or no C++ compiler, so extensions cannot be built from source.",
)
BAD_HOME = Kind(
    "cuda-home-invalid",
    "warning",
    "toolkit",
    "The folder that torch takes for the toolkit has no nvcc, or no CUDA headers.",
)
OTHER_VERSION = Kind(
    "nvcc-torch-mismatch",
    "warning",
    "toolkit",
    "nvcc is another major version of CUDA than torch. Another minor version is a note.",
)
TWO_TOOLKITS = Kind(
    "cuda-home-conflict",
    "warning",
    "toolkit",
    "CUDA_HOME, or CUDA_PATH, and the nvcc on PATH are different versions.",
    (OTHER_VERSION,),
)
NO_TARGET = Kind(
    "nvcc-unsupported-gpu",
    "warning",
    "toolkit",
    "nvcc cannot compile for a GPU.",
    (OTHER_VERSION, architectures.TORCH_ARCH.of("torch")),
)
ARCH_LIST = Kind("arch-list-wrong", "warning", "toolkit", "TORCH_CUDA_ARCH_LIST is malformed, or leaves a GPU out.")
NO_PYTHON_HEADERS = Kind(
    "python-headers-missing", "warning", "toolkit", "Python.h is missing, which extensions and Triton need to compile."
)
BUILD_FAILED = Kind(
    "toolkit-build-failed",
    "warning",
    "toolkit",
    "envdoctor's kernels did not build with NVRTC, nvcc, the C++ compiler, or as a torch extension.",
)

#: Source: named_arches in torch's cpp_extension.py.
_NAMED = {
    "Kepler+Tesla": "3.7", "Kepler": "3.5+PTX", "Maxwell+Tegra": "5.3", "Maxwell": "5.0;5.2+PTX",
    "Pascal": "6.0;6.1+PTX", "Volta+Tegra": "7.2", "Volta": "7.0+PTX", "Turing": "7.5+PTX", "Ampere+Tegra": "8.7",
    "Ampere": "8.0;8.6+PTX", "Ada": "8.9+PTX", "Hopper": "9.0+PTX", "Blackwell+Tegra": "11.0",
    "Blackwell": "10.0;10.3;12.0;12.1+PTX", "Rubin": "10.7+PTX",
}  # fmt: skip


@rule
def right_toolkit(e: Evidence) -> Iterator[Detection]:
    toolkit, need = e.facts.toolkit.selected, MatchingToolkit()
    if not e.torch.cuda or not e.step(steps.FIND_TOOLKITS).passed:
        return
    if not toolkit:
        yield MISSING("There is no CUDA toolkit. Wheels work; building from source will not.", (), need)
        return
    if e.facts.system.windows and not e.facts.toolkit.nvcc_compiler:
        yield MISSING("There is no cl.exe. Wheels work; building from source will not.", (), wording.INSTALL_MSVC)
        return
    if not e.facts.toolkit.compiler:
        yield MISSING("There is no C++ compiler. Wheels work; building from source will not.", (), "Install g++.")
        return
    seen = [f"torch takes {toolkit.home} for the toolkit (from {toolkit.origin})"]
    same_major = numbers(toolkit.version)[:1] == numbers(e.torch.cuda)[:1]
    if not toolkit.nvcc and toolkit.origin == "default":  # a runtime-only image
        yield MISSING("There is no nvcc. Wheels work; building from source will not.", seen, need)
    elif not toolkit.version:
        yield BAD_HOME("Extensions will not build: the toolkit has no working nvcc.", seen, need)
    elif same_major and not toolkit.headers:
        yield BAD_HOME("Extensions will not build: the toolkit has no cuda_runtime.h.", seen, need)
    elif numbers(toolkit.version) != numbers(e.torch.cuda):
        seen.append(f"its nvcc is {toolkit.version}; torch is built with CUDA {e.torch.cuda}")
        if same_major:
            summary = "nvcc and torch differ in CUDA's minor version. A build only warns of that."
            yield OTHER_VERSION(summary, seen, severity="info")
        else:
            yield OTHER_VERSION("Extensions will not build: nvcc and torch differ in CUDA's major version.", seen, need)


@rule
def one_toolkit(e: Evidence) -> Iterator[Detection]:
    toolkit = e.facts.toolkit.selected
    on_path = next((other for other in e.facts.toolkit.others if other.origin == "PATH"), None)
    if e.torch.cuda and toolkit and toolkit.version and on_path and on_path.version not in (None, toolkit.version):
        seen = [f"{toolkit.origin} has nvcc {toolkit.version}", f"PATH has nvcc {on_path.version}, in {on_path.home}"]
        yield TWO_TOOLKITS("torch and CMake would build with different toolkits.", seen, MatchingToolkit(on_path=True))


def _targets_of(arch_list: str) -> list[str] | None:
    """As torch reads it. None where it would raise."""
    for name, archs in _NAMED.items():
        arch_list = arch_list.replace(name, archs)
    targets = []
    for entry in arch_list.replace(" ", ";").split(";"):
        found = re.fullmatch(r"(\d\d?)\.(\da?)(\+PTX)?", entry)
        if not found:
            return None
        targets.append(f"sm_{found[1]}{found[2]}")
        if found[3]:
            targets.append(f"compute_{found[1]}{found[2]}")
    return targets


@rule
def right_targets(e: Evidence) -> Iterator[Detection]:
    if not e.torch.cuda:
        return
    value, toolkit = e.facts.variable("TORCH_CUDA_ARCH_LIST") or "", e.facts.toolkit.selected
    seen, trial = [f"TORCH_CUDA_ARCH_LIST={value!r}"], e.facts.package(TRIAL_BUILD)
    targets = [] if value in ("", "native") else _targets_of(value)
    if targets is None:
        yield ARCH_LIST("Extensions will not build: torch cannot read TORCH_CUDA_ARCH_LIST.", seen, MatchingArchList())
    elif trial and trial.targets:
        targets = trial.targets
        seen.append(f"the trial build holds {', '.join(targets)}")
    for card in e.cards:
        default_target = min(card.sm, max(e.torch.sms, default=card.sm))  # torch builds for nothing past its own
        if targets and not any(runs(target, card.sm) for target in targets):
            summary = f"Extensions built here will have no code for {DEVICES}."
            yield ARCH_LIST(summary, [*seen, f"{card.name} needs sm_{card.sm}"], MatchingArchList(), device=card.device)
        elif not targets and toolkit and toolkit.targets and default_target not in toolkit.targets:
            known = f"nvcc {toolkit.version} knows sm_{toolkit.targets[0]} to sm_{toolkit.targets[-1]}"
            lacking = [f"{known}; {card.name} is sm_{card.sm}"]
            yield NO_TARGET(f"nvcc cannot compile for {DEVICES}.", lacking, MatchingToolkit(), device=card.device)


@rule
def python_headers(e: Evidence) -> Iterator[Detection]:
    python = e.facts.python
    if python.headers is False and e.facts.toolkit.compiler and e.facts.torch:
        minor = ".".join((python.version or "3").split(".")[:2])
        yield NO_PYTHON_HEADERS(
            "Extensions will not build: Python.h is missing.",
            [f"{python.executable} has no headers"],
            f"Install the system's python{minor}-dev or python{minor}-devel package.",
        )


#: Toolchain -> what to call it, what to do when it fails, and what would make it fail.
_BUILDS: dict[Toolchain, tuple[str, str, Causes]] = {
    "nvrtc": ("NVRTC", "Reinstall the package that it came with. torch uses it too.", ()),
    "nvcc": (
        "nvcc",
        "Repair or reinstall the CUDA toolkit, and check the compiler that CC names.",
        (BAD_COMPILER, BAD_HOME),
    ),
    "host": ("The C++ compiler", "Repair the compiler, or select another with CXX.", ()),
    "extension": (
        "A torch extension build",
        "Mend the error above before you build any extension from source, since each would meet it.",
        (BAD_COMPILER, OTHER_VERSION, BAD_HOME, ARCH_LIST, NO_PYTHON_HEADERS, jit.SETUPTOOLS.of("setuptools")),
    ),
}


@rule
def builds(e: Evidence) -> Iterator[Detection]:
    for toolchain, (tool, fix, causes) in _BUILDS.items():
        step = e.step(steps.building(toolchain))
        if step.status in ("error", "crashed"):
            seen = wording.step_failure(step)[:1]
            yield BUILD_FAILED(f"{tool} fails on envdoctor's test kernels.", seen, fix, follows=causes, cites=[step])
