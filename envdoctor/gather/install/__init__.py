"""Reads what torch and the extensions rest on: other distributions' files, pins, and the state of build tools."""

from collections.abc import Sequence

from ...model.install import InstallState
from ...probes.worker.results import Survey
from .. import imports
from . import commands, files, fix_record, jit, openmp, requirements, standard_modules, torch_copies
from .environment import Environment
from .libraries import TorchLibraries


def read(survey: Survey, required: Sequence[str] = ()) -> InstallState:
    torch_folder = imports.locate("torch", survey)
    half_fixed = fix_record.interrupted(survey.prefix)
    stray_commands = tuple(commands.stray(survey.prefix))
    if not torch_folder:
        return InstallState(half_fixed=half_fixed, stray_commands=stray_commands)
    environment = Environment(survey, torch_folder)
    needed = requirements.Closure(environment, required)
    libraries = TorchLibraries(environment)
    builds = jit.Builds(environment)
    return InstallState(
        unmet=tuple(needed.unmet()),
        damaged=tuple(files.damaged(environment, needed.needed_for)),
        library_faults=tuple(libraries.faults()),
        hidden_torch=torch_copies.hidden(environment),
        setuptools=builds.unusable_setuptools(),
        stale_locks=tuple(builds.stale_locks()),
        stale_builds=tuple(builds.stale_builds(libraries.process)),
        openmp_runtimes=openmp.runtimes(environment),
        half_fixed=half_fixed,
        hiding_standard_modules=standard_modules.hiders(survey),
        stray_commands=stray_commands,
    )
