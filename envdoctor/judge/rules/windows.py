"""The faults that only Windows has: two OpenMP runtimes, and too small a paging file."""

import re
from collections.abc import Iterable, Iterator

from ...model.needs import Advice, Need
from ...model.report import Probe
from ...model.steps import Step
from ...model.units import GIB, size
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule

#: Loading a CUDA torch reserves gigabytes, and each DataLoader worker loads it again. This allows for two processes.
LEAST_COMMIT_ROOM = 4 * GIB

TWO_OPENMPS = Kind(
    "openmp-duplicate",
    "warning",
    "torch",
    "On Windows, torch and NumPy each bring an OpenMP runtime, and the second to start ends the process. "
    "An error when that was seen.",
)
SMALL_PAGING_FILE = Kind(
    "paging-file-too-small",
    "warning",
    "memory",
    "On Windows, the paging file cannot grow, and leaves a CUDA torch under 4 GiB to reserve. "
    "An error when a step failed for lack of it.",
)

#: The numbers are the same in every language.
_SIGNS = {
    TWO_OPENMPS: re.compile(r".*OMP: Error #15\b.*"),
    SMALL_PAGING_FILE: re.compile(r".*(WinError 1455\b|os error 1455\b|0xC000012D).*"),
}


def behind(e: Evidence, said: Iterable[str]) -> Causes:
    """Which of these faults an error or a crash shows."""
    text = "\n".join(said) if e.facts.system.windows else ""
    return tuple(kind.on_any_device for kind, sign in _SIGNS.items() if sign.search(text))


def _failures_showing(e: Evidence, kind: Kind) -> dict[Probe | Step, str]:
    """Each with the line that shows it."""
    said: dict[Probe | Step, str] = {step: f"{step.detail}\n{step.trace}" for step in e.steps if step.failed}
    said.update({probe: probe.detail for probe in e.probes if probe.failed})
    return {failure: found[0].strip() for failure, text in said.items() if (found := _SIGNS[kind].search(text))}


@rule
def one_openmp(e: Evidence) -> Iterator[Detection]:
    if not e.facts.system.windows:
        return
    copies, failures = e.facts.install.openmp_runtimes, _failures_showing(e, TWO_OPENMPS)
    if not copies and not failures:
        return
    need: Need = Advice("Install torch and the packages that use MKL from one source: all with pip, or all with conda.")
    if copies:
        conda, prefix = e.facts.python.conda or "conda", e.facts.python.prefix or ""
        switch = (conda, "install", "-p", prefix, "-c", "conda-forge", "libblas=*=*openblas")
        need = Advice("Give NumPy a BLAS that does not load it:", (switch,))
    yield TWO_OPENMPS(
        f"Two OpenMP runtimes {'meet' if failures else 'can meet'} in one process, which ends it with OMP: Error #15.",
        [*list(failures.values())[:1], *copies],
        "KMP_DUPLICATE_LIB_OK only hides the error, and results may then be wrong.",
        need,
        severity="error" if failures else None,
        cites=failures,
    )


@rule
def paging_file(e: Evidence) -> Iterator[Detection]:
    if not e.facts.system.windows:
        return
    room, failures = e.facts.system.commit_room, _failures_showing(e, SMALL_PAGING_FILE)
    if failures or (e.torch.cuda and room is not None and room < LEAST_COMMIT_ROOM):
        yield SMALL_PAGING_FILE(
            "The paging file is too small for torch, which each DataLoader worker loads again.",
            [*list(failures.values())[:1], None if room is None else f"programs can reserve only {size(room)} more"],
            "Let Windows manage its size, on a disk with room: run SystemPropertiesPerformance, and see Advanced, "
            "Virtual memory. Until then, close other programs and lower num_workers.",
            severity="error" if failures else None,
            cites=failures,
        )
