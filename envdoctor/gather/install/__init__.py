"""Reads what torch and the extensions rest on: other distributions' files, pins, and the state of build tools."""

from ...model.install import InstallState
from ...probes.worker.results import Survey


def read(survey: Survey) -> InstallState:
    return InstallState()
