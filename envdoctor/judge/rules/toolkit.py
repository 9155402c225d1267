"""What would stop an extension from building. All are warnings, since wheels bring their own runtime."""

import re
from collections.abc import Iterator

from ... import wording
from ...checking.plan import TRIAL_BUILD
from ...model.facts import Compiler, CudaToolkit
from ...model.report import Finding
from ...model.units import numbers
from ...probes.cuda.architectures import runs
from ...repair import commands as fixes
from ...repair.commands import command
from ...tables import cuda
from ..evidence import Evidence
from ..registry import DEVICES, Kind, rule
from . import architectures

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
    "CUDA_HOME and the nvcc on PATH are different versions.",
    (OTHER_VERSION,),
)
BAD_COMPILER = Kind("compiler-unsupported", "warning", "toolkit", "nvcc or torch rejects this version of gcc or clang.")
NO_TARGET = Kind(
    "nvcc-unsupported-gpu",
    "warning",
    "toolkit",
    "nvcc cannot compile for a GPU.",
    (OTHER_VERSION, architectures.TORCH_ARCH),
)
ARCH_LIST = Kind("arch-list-wrong", "warning", "toolkit", "TORCH_CUDA_ARCH_LIST is malformed, or leaves a GPU out.")
NO_PYTHON_HEADERS = Kind(
    "python-headers-missing", "warning", "toolkit", "Python.h is missing, which extensions and Triton need to compile."
)
BUILD_FAILED = Kind(
    "toolkit-build-failed",
    "warning",
    "toolkit",
    "Our kernels did not build with NVRTC, nvcc, the C++ compiler, or as a torch extension.",
    (BAD_COMPILER, OTHER_VERSION, BAD_HOME, ARCH_LIST, NO_PYTHON_HEADERS),
)

#: Source: named_arches in torch's cpp_extension.py.
_NAMED = {
    "Kepler+Tesla": "3.7", "Kepler": "3.5+PTX", "Maxwell+Tegra": "5.3", "Maxwell": "5.0;5.2+PTX",
    "Pascal": "6.0;6.1+PTX", "Volta+Tegra": "7.2", "Volta": "7.0+PTX", "Turing": "7.5+PTX", "Ampere+Tegra": "8.7",
    "Ampere": "8.0;8.6+PTX", "Ada": "8.9+PTX", "Hopper": "9.0+PTX", "Blackwell+Tegra": "11.0",
    "Blackwell": "10.0;10.3;12.0;12.1+PTX", "Rubin": "10.7+PTX",
}  # fmt: skip


@rule
def right_toolkit(e: Evidence) -> Iterator[Finding]:
    toolkit = e.facts.toolkit.selected
    if not e.torch.cuda or e.step("find toolkits").status != "passed":
        return
    fix = fixes.matching_toolkit(e)
    if not toolkit or not e.facts.toolkit.compiler:
        summary = (
            f"There is no {'C++ compiler' if toolkit else 'CUDA toolkit'}. Wheels work; building from source will not."
        )
        yield MISSING(summary, fix="Install g++." if toolkit else fix)
        return
    chosen = f"torch takes {toolkit.home} for the toolkit (from {toolkit.origin})"
    if not toolkit.nvcc and toolkit.origin == "default":  # a runtime-only image
        yield MISSING("There is no nvcc. Wheels work; building from source will not.", [chosen], fix)
    elif not toolkit.version or (not toolkit.headers and numbers(toolkit.version)[0] == numbers(e.torch.cuda)[0]):
        lacks = "working nvcc" if not toolkit.version else "cuda_runtime.h"
        yield BAD_HOME(f"Extensions will not build: the toolkit has no {lacks}.", [chosen], fix)
    elif numbers(toolkit.version) != numbers(e.torch.cuda):
        seen = [chosen, f"its nvcc is {toolkit.version}; torch is built with CUDA {e.torch.cuda}"]
        if numbers(toolkit.version)[0] != numbers(e.torch.cuda)[0]:
            yield OTHER_VERSION("Extensions will not build: nvcc is another CUDA than torch's.", seen, fix)
        else:
            yield OTHER_VERSION(
                "nvcc differs from torch's CUDA in its minor version, which builds only warn of.", seen, severity="info"
            )
    on_path = next((other for other in e.facts.toolkit.others if other.origin == "PATH"), None)
    if on_path and toolkit.version and on_path.version and on_path.version != toolkit.version:
        seen = [f"{toolkit.origin} has nvcc {toolkit.version}", f"PATH has nvcc {on_path.version}, in {on_path.home}"]
        yield TWO_TOOLKITS(
            "torch and CMake would build with different toolkits.", seen, f'  export PATH="${toolkit.origin}/bin:$PATH"'
        )


def _newest_allowed(compiler: Compiler, toolkit: CudaToolkit, by_torch: bool) -> int | None:
    if compiler.family == "clang" and by_torch:
        return cuda.TORCH_MAX_CLANG.get(numbers(toolkit.version)[:2], toolkit.max_clang)
    return {"gcc": toolkit.max_gcc, "clang": toolkit.max_clang}.get(compiler.family)


@rule
def right_compiler(e: Evidence) -> Iterator[Finding]:
    tools, variables = e.facts.toolkit, e.facts.environment
    waived = "allow-unsupported-compiler" in variables.get("NVCC_PREPEND_FLAGS", "") + variables.get(
        "NVCC_APPEND_FLAGS", ""
    )
    by_nvcc = None if waived or e.step("build nvcc").status == "passed" else tools.nvcc_compiler
    by_torch = (
        None if "TORCH_DONT_CHECK_COMPILER_ABI" in variables or numbers(e.torch.version) < (1, 12) else tools.compiler
    )
    for judge, compiler in (("nvcc", by_nvcc), ("torch", by_torch)):
        if compiler and tools.selected and e.torch.cuda:
            newest = _newest_allowed(compiler, tools.selected, judge == "torch")
            if newest and numbers(compiler.version)[:1] > (newest,):
                seen = [
                    f"{compiler.command} is {compiler.family} {compiler.version}; with CUDA {tools.selected.version}, "
                    f"{judge} takes up to {newest}"
                ]
                yield BAD_COMPILER(
                    "Extensions will not build: the compiler is too new.",
                    seen,
                    fixes.older_compiler(compiler.family, newest),
                )
                return
    compiler = tools.compiler
    if (
        compiler
        and compiler.family == "gcc"
        and numbers(e.torch.version) >= (2, 13)
        and () < numbers(compiler.version) < (11,)
    ):
        seen = [f"{compiler.command} is gcc {compiler.version}; torch {e.torch.version} needs C++20, and so gcc 11"]
        fix = fixes.lines("Install gcc 11 or later, and select it:", command("export", "CC=gcc-11", "CXX=g++-11"))
        yield BAD_COMPILER("Extensions will not build: the compiler is too old.", seen, fix)


def _targets_of(arch_list: str) -> list[str] | None:
    """As torch reads it. None where it would raise."""
    for name, archs in _NAMED.items():
        arch_list = arch_list.replace(name, archs)
    targets = []
    for entry in arch_list.replace(" ", ";").split(";"):
        found = re.fullmatch(r"(\d\d?)\.(\da?)(\+PTX)?", entry)
        if not found:
            return None
        targets += [f"{kind}_{found[1]}{found[2]}" for kind in ("sm", "compute")[: 2 if found[3] else 1]]
    return targets


@rule
def right_targets(e: Evidence) -> Iterator[Finding]:
    if not e.torch.cuda:
        return
    value, toolkit, trial = (
        e.facts.environment.get("TORCH_CUDA_ARCH_LIST", ""),
        e.facts.toolkit.selected,
        e.facts.package(TRIAL_BUILD),
    )
    fix, seen = command("export", f"TORCH_CUDA_ARCH_LIST={fixes.arch_list(e)}"), [f"TORCH_CUDA_ARCH_LIST={value!r}"]
    targets = [] if value in ("", "native") else _targets_of(value)
    if targets is None:
        yield ARCH_LIST("Extensions will not build: torch cannot read TORCH_CUDA_ARCH_LIST.", seen, fix)
    elif trial and trial.binaries[0].targets:
        targets = list(trial.binaries[0].targets)
        seen.append(f"the trial build holds {', '.join(targets)}")
    highest = max(e.torch_sms, default=999)
    for card in e.cards:
        if targets and not any(runs(target, card.sm) for target in targets):
            yield ARCH_LIST(
                f"Extensions built here will have no code for {DEVICES}.",
                [*seen, f"{card.name} needs sm_{card.sm}"],
                fix,
                device=card.device,
            )
        elif (
            not targets and toolkit and toolkit.targets and min(card.sm, highest) not in toolkit.targets
        ):  # torch caps it
            known = (
                f"nvcc {toolkit.version} knows sm_{toolkit.targets[0]} to sm_{toolkit.targets[-1]}; {card.name} is "
                f"sm_{card.sm}"
            )
            yield NO_TARGET(
                f"nvcc cannot compile for {DEVICES}.", [known], fixes.matching_toolkit(e), device=card.device
            )


@rule
def python_headers(e: Evidence) -> Iterator[Finding]:
    python = e.facts.python
    if python.headers is False and e.facts.toolkit.compiler and e.facts.torch:
        minor = ".".join((python.version or "3").split(".")[:2])
        fix = f"Install the system's python{minor}-dev or python{minor}-devel package."
        yield NO_PYTHON_HEADERS(
            "Extensions will not build: Python.h is missing.", [f"{python.executable} has no headers"], fix
        )


@rule
def builds(e: Evidence) -> Iterator[Finding]:
    advice = {
        "nvrtc": ("NVRTC", "Reinstall the package that it came with. torch uses it too."),
        "nvcc": ("nvcc", "Repair or reinstall the CUDA toolkit, and check the compiler that CC names."),
        "host": ("The C++ compiler", "Repair the compiler, or select another with CXX."),
        "extension": (
            "A torch extension build",
            "The line above is the first error of the build. Any source package would meet it too.",
        ),
    }
    for route, (tool, fix) in advice.items():
        step = e.step(f"build {route}")
        if step.status in ("error", "crashed"):
            yield BUILD_FAILED(f"{tool} fails on our kernels.", wording.step_failure(step)[:1], fix)
