"""Every call that the doctor makes into a worker of its own interpreter. See probes/worker/calls.py.

Reading a fact can hang or crash too, on a dead network disk or a wedged driver. A Survey arrives as a list.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..model.install import InstallState
from ..model.machine import Gpu, GpuMemory, System
from ..model.packages import Binary, Blame, Inventory
from ..model.project import Project
from ..model.toolkit import Toolkit
from ..model.whereabouts import Lost, Misfit, Sighting
from ..probes.worker.results import Survey


class SystemReading(NamedTuple):
    system: System
    unknown: dict[str, str]


class NvmlReading(NamedTuple):
    code: int | None  # what nvmlInit returned
    version: str | None
    gpus: dict[str, Gpu]  # by UUID
    unknown: dict[str, str]


def read_system() -> SystemReading:
    from . import system

    return SystemReading(*system.read())


def read_nvml() -> NvmlReading:
    from . import nvml

    return nvml.read()


def read_gpu_memory(uuid: str) -> GpuMemory:
    from . import nvml

    return nvml.memory(uuid)


def scan_packages(
    survey: Survey, required: Sequence[str], built: Sequence[Sequence[str]], users_of_torch: bool = False
) -> Inventory:
    from . import packages

    return packages.read(Survey(*survey), required, built, users_of_torch)


def read_project(survey: Survey, path: str) -> Project:
    from .project import reading

    return reading.read(Survey(*survey), path)


def find_whereabouts(survey: Survey, lost: Lost, folder: str) -> Sighting | None:
    from . import whereabouts

    lost = Lost(*lost)
    return whereabouts.find(Survey(*survey), lost._replace(misfit=lost.misfit and Misfit(*lost.misfit)), folder)


def inspect_install(survey: Survey, required: Sequence[str]) -> InstallState:
    from . import install

    return install.read(Survey(*survey), required)


def audit_file(survey: Survey, path: str) -> Binary:
    from . import packages

    return packages.audit_file(Survey(*survey), path)


def find_missing_dll(survey: Survey, path: str, loaded: Sequence[str], folders: Sequence[str]) -> str | None:
    from .binaries import dlls

    return dlls.why_refused(Survey(*survey), path, loaded, folders)


def find_blame(survey: Survey, imported: str, cause: str, modules: Sequence[str]) -> Blame | None:
    from . import blame

    return blame.find(Survey(*survey), imported, cause, modules)


def find_toolkits(prefix: str) -> Toolkit:
    from . import toolkit

    return toolkit.read(prefix)


def find_nvrtc(path: list[str], prefix: str, own_path: list[str]) -> list[str]:
    from . import toolkit

    return toolkit.find_nvrtc(path, prefix, own_path)
