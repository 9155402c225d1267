"""The examined interpreter, and how its environment is managed."""

import os
import shutil

from ..model.facts import Installer, Python
from ..probes.worker.results import Survey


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
    on_path = shutil.which("python")
    other = on_path if on_path and _is_elsewhere(on_path, survey) else None
    return Python(survey.executable, survey.version, prefix, installer, conda, survey.headers, other)


def _is_elsewhere(python: str, survey: Survey) -> bool:
    if os.path.samefile(os.path.dirname(python) or ".", os.path.dirname(survey.executable)):
        return False
    in_venv = any(
        os.path.exists(os.path.join(home, "pyvenv.cfg")) for home in (survey.prefix, f"{os.path.dirname(python)}/..")
    )
    if in_venv:
        return True
    # A pyenv shim or a wrapper script may well lead to the examined interpreter.
    with open(python, "rb") as file:
        return file.read(2) != b"#!" and not os.path.samefile(python, survey.executable)
