"""Which files under a prefix are the environment's. The others are the user's, or another environment's."""

import contextlib
import csv
import glob
import json
import os
from collections.abc import Iterator
from pathlib import PurePath

from ...gather.install.fix_record import STATE
from ...model.facts import Python
from ...platforms.layout import INTERPRETERS, SCRIPTS

#: In envdoctor's own folder: files that could not be deleted, since a program had them loaded.
TRASH = "trash"

_STANDARD = {"bin", "lib", "lib64", "include", "share", "etc", "man", "conda-meta", "pyvenv.cfg"}
_STANDARD_ON_WINDOWS = {"Scripts", "Lib", "Include"}
_LEFT_BY_TOOLS = {STATE, ".gitignore", ".lock", "CACHEDIR.TAG"}
_NEVER = {STATE, "envs", "pkgs", "conda-bld", os.pardir}


def is_conda(prefix: str) -> bool:
    return os.path.isdir(os.path.join(prefix, "conda-meta"))


def is_environment(folder: str) -> bool:
    return is_conda(folder) or os.path.isfile(os.path.join(folder, "pyvenv.cfg"))


def prefix_of(executable: str) -> str | None:
    """The venv or conda environment of an interpreter, which need not start or even exist."""
    folder = os.path.dirname(os.path.abspath(executable))
    for each in (folder, os.path.realpath(folder)):
        if os.path.basename(each).lower() == SCRIPTS.lower():
            each = os.path.dirname(each)
        if is_environment(each):
            return each
    if os.path.islink(executable) and os.path.exists(executable):
        # Python finds a conda environment through a link from elsewhere, but not a venv.
        prefix = prefix_of(os.path.realpath(executable))
        return prefix if prefix and is_conda(prefix) else None
    return None


def refusal(python: Python) -> str | None:
    """Why this environment must not be changed, and what to do."""
    prefix = python.prefix or prefix_of(python.executable)
    if not prefix or not is_environment(prefix) or _is_externally_managed(prefix):
        return (
            f"{python.executable} is a system Python, which envdoctor never changes. Make an environment with "
            f"`python -m venv .venv`, and pass `--python {os.path.join('.venv', INTERPRETERS[0])}`."
        )
    if os.path.exists(os.path.join(prefix, "conda-meta", "frozen")):
        return f"{prefix} is marked as frozen. Make a copy with `conda create --clone`, and fix that."
    for name in ("", SCRIPTS, "conda-meta", *site_folders(prefix)):
        folder = os.path.normpath(os.path.join(prefix, name))
        if not os.path.isdir(folder):
            continue
        if not os.access(folder, os.W_OK | os.X_OK):
            return f"You cannot write to {folder}. Ask its owner to run this, or make an environment of your own."
        if not PurePath(os.path.realpath(folder)).is_relative_to(os.path.realpath(prefix)):
            return (
                f"{folder} leads out of the environment, to {os.path.realpath(folder)}, which others may share. "
                "Run the plan's commands yourself, or make a new environment there."
            )
    return None


def _is_externally_managed(prefix: str) -> bool:
    return bool(_matches(prefix, "lib/python*/EXTERNALLY-MANAGED")) and is_conda(prefix)


def site_folders(prefix: str) -> list[str]:
    """Like every path here, relative to the prefix."""
    return _matches(prefix, "[Ll]ib*/site-packages") + _matches(prefix, "lib*/*/site-packages")


def is_for_packages(path: str) -> bool:
    """Whether the path lies where only installers write."""
    return not os.path.isabs(path) and not {"site-packages", "conda-meta"}.isdisjoint(path.split(os.sep))


def top(path: str) -> str:
    return path.partition(os.sep)[0]


def folders(prefix: str) -> set[str]:
    """The names in the prefix that belong to the environment, with all that is under them."""
    return (_STANDARD | _STANDARD_ON_WINDOWS | set(map(top, _conda_files(prefix)))) - _NEVER


def listed(prefix: str) -> set[str]:
    """The files that installed packages say are theirs, other than those in site-packages."""
    return {path for path in (*_conda_files(prefix), *_wheel_files(prefix)) if top(path) not in _NEVER}


def is_project(prefix: str) -> bool:
    """Whether a venv was made in a folder of the user's, as by `python -m venv .`. Its lib/ may then be theirs too."""
    if is_conda(prefix):
        return False
    return bool(set(os.listdir(prefix)) - folders(prefix) - set(map(top, listed(prefix))) - _LEFT_BY_TOOLS)


def _conda_files(prefix: str) -> Iterator[str]:
    for record in _matches(prefix, "conda-meta/*.json"):
        # An installer that was killed leaves half a record.
        with contextlib.suppress(OSError, ValueError), open(os.path.join(prefix, record), "rb") as file:
            yield from map(os.path.normpath, json.load(file).get("files", ()))


def _wheel_files(prefix: str) -> Iterator[str]:
    for site in site_folders(prefix):
        for record in _matches(prefix, os.path.join(site, "*.dist-info", "RECORD")):
            with (
                contextlib.suppress(OSError, csv.Error),
                open(os.path.join(prefix, record), encoding="utf-8", errors="surrogateescape") as file,
            ):
                for row in csv.reader(file):
                    if row and row[0].startswith(os.pardir):
                        yield os.path.normpath(os.path.join(site, row[0]))


def _matches(prefix: str, pattern: str) -> list[str]:
    return glob.glob(pattern, root_dir=prefix)
