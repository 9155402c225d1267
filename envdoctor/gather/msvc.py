"""Finds Microsoft's compiler as torch and setuptools do: on PATH, or else in the newest Visual Studio that has it."""

import os
import re
import shlex
import subprocess

from ..model.toolkit import Compiler
from ..platforms import layout

_NEWEST_WITH_CXX = [
    "-latest",
    "-prerelease",
    "-products",
    "*",
    "-requires",
    "Microsoft.VisualStudio.Component.VC.Tools.x86.x64",
]


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.decode(errors="replace")
    except OSError:
        return ""


def _in_visual_studio() -> str | None:
    programs = os.environ.get("PROGRAMFILES(X86)") or r"C:\Program Files (x86)"
    finder = os.path.join(programs, "Microsoft Visual Studio", "Installer", "vswhere.exe")
    home = _output(finder, *_NEWEST_WITH_CXX, "-property", "installationPath", "-utf8").strip()
    if not os.path.isabs(home):  # the paths below would lead into the current folder
        return None
    try:
        with open(os.path.join(home, "VC", "Auxiliary", "Build", "Microsoft.VCToolsVersion.default.txt")) as file:
            tools = file.read().strip()
    except (OSError, ValueError):
        return None
    return os.path.join(home, "VC", "Tools", "MSVC", tools, "bin", "Hostx64", "x64", "cl.exe")


def find() -> Compiler | None:
    path = layout.which("cl") or _in_visual_studio()
    # With no arguments it prints its banner, in the user's language.
    version = re.search(r"\b\d\d\.\d\d\.\d{5}", _output(path)) if path else None
    return Compiler(shlex.quote(path), "msvc", version[0]) if path and version else None
