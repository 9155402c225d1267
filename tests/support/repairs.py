"""An environment of small wheels, the indexes around it, and `fix` run on it in this process."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pip

from envdoctor.model.options import Options
from envdoctor.repair.fixing import Fixing

HOME_PAGE = "Home-page: https://lab.test/ops\n"
#: How add_extension builds one for this torch, and for another.
FITS = {"metadata": HOME_PAGE}
STALE = {"metadata": HOME_PAGE, "source": "int f() { return c10::removed(1); }"}
UV = str(Path(sys.executable).with_name("uv"))


class Workshop:
    """The checks are --quick, since the small torch has the files of one and cannot be run."""

    def __init__(self, folder, indexes, installer):
        self.folder, self.indexes, self.python = folder, indexes, str(folder / "bin/python")
        venv.EnvBuilder(symlinks=True).create(folder)
        self.site = next(folder.glob("lib/python*/site-packages"))
        if installer == "pip":
            (self.site / "pip").symlink_to(pip.__path__[0])
        else:
            with open(folder / "pyvenv.cfg", "a") as file:
                file.write("uv = 0.9.0\n")

    def install(self, *wheels, from_an_index=True):
        """As by name from an index, which leaves no record of where it came from."""
        command = [UV, "pip", "install", "-q", "--python", self.python, "--no-deps", "--link-mode", "copy", *wheels]
        subprocess.run(command, check=True)
        for origin in self.site.glob("*.dist-info/direct_url.json") if from_an_index else ():
            origin.unlink()
        self.indexes.requests.clear()

    def with_torch(self, version="2.4.1", cuda="12.1", targets=("sm_75", "sm_90")):
        self.install(self.indexes.torch(version, cuda, targets))
        return self

    def _fixing(self, options):
        options = {"targets": ("h100",), **options}
        return Fixing(Options(depth="quick", python_given=True, **options), self.python, None)

    def plan(self, **options):
        with self._fixing(options) as fixing:
            return fixing.plan()

    def apply(self, confirm=lambda plan: True, **options):
        with self._fixing(options) as fixing:
            return fixing.apply(confirm)

    def undo(self):
        with self._fixing({}) as fixing:
            return fixing.undo()

    @property
    def versions(self):
        return dict(each.stem.replace("_", "-").rsplit("-", 1) for each in self.site.glob("*.dist-info"))


def contents(folder, read=Path.read_bytes):
    """Every file and link in an environment, less envdoctor's own records and Python's caches."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".envdoctor", "__pycache__")]
        for path in (Path(parent, name) for name in files):
            found[path] = os.readlink(path) if path.is_symlink() else read(path)
    return found


def summaries(report):
    return [step.summary for step in report.plan.steps]


def commands(report):
    return "\n".join(step.fix for step in report.plan.steps)
