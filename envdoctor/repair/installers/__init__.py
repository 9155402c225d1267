"""Asks pip, uv and conda what they would install, and has them do it."""

from ...model.facts import Python
from ..tools import Tools
from .pip import Pip
from .uv import Uv
from .wheels import WheelInstaller


def for_wheels(python: Python, tools: Tools) -> WheelInstaller:
    return Uv(python, tools) if python.installer == "uv" else Pip(python, tools)
