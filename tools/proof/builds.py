"""Builds source distributions offline and side by side, each for one GPU architecture."""

import os
import sys
import tarfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from .processes import Child
from .step import SCRIPTS, Failed, StepRun

#: Builds stop this long before the step's end, or at half time if that is later, so that finished ones get checked.
SECONDS_FOR_CHECKS = 90
#: What one compiler may take for a file that includes all of torch.
COMPILER_BYTES = 3 << 30


@dataclass
class Site:
    """A folder for PYTHONPATH, with the packages that were built for one architecture."""

    folder: Path
    modules: list[str] = field(default_factory=list)
    unfinished: bool = False  # a build was stopped for lack of time


@dataclass(frozen=True)
class Build:
    module: str
    capability: str
    folder: Path
    child: Child | None  # None where an earlier run has finished it

    def __str__(self) -> str:
        return f"the build of {self.module} for {self.capability}"


def variables(capability: str) -> dict[str, str]:
    """For a build with machine code for this capability alone, and no PTX."""
    # torch's headers include cuBLAS's and cuSPARSE's, which a small toolkit lacks and NVIDIA's wheels have.
    headers = [str(header.parent) for site in sys.path for header in Path(site).glob("nvidia/*/include/cuda_runtime.h")]
    return {
        "TORCH_CUDA_ARCH_LIST": capability,
        "FORCE_ONLY_CUDA": "1",  # the CUDA build holds the CPU code too
        "CUDA_VISIBLE_DEVICES": "",
        "CPATH": os.pathsep.join(filter(None, [os.environ.get("CPATH"), *headers])),
        "CPPFLAGS": "-g0",  # they strip their debugging information anyway
    }


def jobs_for_each(builds: int) -> int:
    """Twice its share of the cores, since the builds differ in size, as far as the memory allows."""
    if os.environ.get("MAX_JOBS"):
        return int(os.environ["MAX_JOBS"])
    compilers = min(2 * len(os.sched_getaffinity(0)), psutil.virtual_memory().available // COMPILER_BYTES)
    return max(1, compilers // builds)


def find_sdist(folder: Path, module: str) -> Path:
    found = [path for path in folder.glob("*.tar.gz") if path.name.replace("-", "_").startswith(f"{module}_")]
    if len(found) != 1:
        raise Failed(f"{folder} must hold one {module}-VERSION.tar.gz, and holds {len(found)}")
    return found[0]


def build_all(run: StepRun, modules: Sequence[str], capabilities: Sequence[str]) -> dict[str, Site]:
    """Returns a site for each capability. A build that fails is noted, and costs only its own package."""
    assert run.settings.sources
    sdists = {module: find_sdist(run.settings.sources, module) for module in modules}
    started = time.monotonic()
    jobs = jobs_for_each(len(modules) * len(capabilities))
    builds = [_start(run, module, sdists[module], each, jobs) for each in capabilities for module in modules]
    reserve = min(SECONDS_FOR_CHECKS, run.seconds_left / 2)
    sites = {capability: Site(run.scratch / f"site-{capability}") for capability in capabilities}
    for build in builds:
        site = sites[build.capability]
        if not build.child:
            run.notes.append(f"{build} is that of an earlier run")
        elif not build.child.wait(run.seconds_left - reserve):
            run.end(build.child)
            run.notes.append(f"{build} did not finish in time")
            site.unfinished = True
            continue
        elif not run.expect_success(str(build), run.end(build.child)):
            continue
        with zipfile.ZipFile(next(build.folder.glob("dist/*.whl"))) as wheel:
            wheel.extractall(site.folder)
        site.modules.append(build.module)
    run.results.timing(f"{len(builds)} builds side by side, MAX_JOBS={jobs}: {time.monotonic() - started:.0f} s")
    return sites


def _start(run: StepRun, module: str, sdist: Path, capability: str, jobs: int) -> Build:
    parent = (run.settings.builds or run.scratch) / capability
    folder = parent / sdist.name.removesuffix(".tar.gz")
    if any(folder.glob("dist/*.whl")):
        return Build(module, capability, folder, None)
    with tarfile.open(sdist) as archive:
        archive.extractall(parent, filter="data")
    settings = {**variables(capability), "MAX_JOBS": str(jobs)}
    child = run.start(run.python, SCRIPTS / "build_wheel.py", cwd=folder, variables=settings)
    return Build(module, capability, folder, child)
