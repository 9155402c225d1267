"""The examined interpreter, and how its environment is managed."""

import os
import shutil
import sys

from ..model.facts import Installer, Python
from ..probes.worker.results import Survey
from . import active_python


def describe(survey: Survey) -> Python:
    prefix, conda = survey.prefix, None
    if os.path.isdir(os.path.join(prefix, "conda-meta")):
        conda = next(filter(shutil.which, ("conda", "mamba", "micromamba")), "conda")
    made_by_uv = False
    if os.path.exists(os.path.join(prefix, "pyvenv.cfg")):
        with open(os.path.join(prefix, "pyvenv.cfg"), errors="replace") as file:
            made_by_uv = any(line.startswith("uv =") for line in file)
    has_pip = any(os.path.isdir(os.path.join(site, "pip")) for site in survey.path)
    installer: Installer = "pip" if has_pip else "none"
    if made_by_uv:
        installer = "uv"
    on_path = active_python.which("python")
    other = on_path if on_path and _is_elsewhere(on_path, survey) else None
    return Python(
        survey.executable, survey.version, prefix, installer, conda, survey.headers, other, _refuses_pip(survey)
    )


def _refuses_pip(survey: Survey) -> bool:
    if os.path.exists(os.path.join(survey.prefix, "pyvenv.cfg")) or os.environ.get("PIP_BREAK_SYSTEM_PACKAGES"):
        return False
    return any(os.path.exists(os.path.join(folder, "EXTERNALLY-MANAGED")) for folder in survey.path)


def _is_elsewhere(python: str, survey: Survey) -> bool:
    """Whether `python` is known to start another environment than the surveyed one."""
    if os.path.samefile(os.path.dirname(python) or ".", os.path.dirname(survey.executable)):
        return False
    if os.path.exists(os.path.join(os.path.dirname(python), "..", "pyvenv.cfg")):
        return True
    surveyed_a_venv = os.path.exists(os.path.join(survey.prefix, "pyvenv.cfg"))
    with open(python, "rb") as file:
        is_script = file.read(2) == b"#!"
    if is_script or not os.path.basename(os.path.realpath(python)).startswith("python"):
        # A shim, such as pyenv's, may lead to any interpreter, and is often how the surveyed one was found.
        # Had it led to the venv that envdoctor runs in, that venv would be first on PATH.
        return surveyed_a_venv and survey.prefix == sys.prefix
    return surveyed_a_venv or not os.path.samefile(python, survey.executable)
