"""Runs this checkout in a Windows Python, under Wine. .ci/wine sets up what that needs."""

import contextlib
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import psutil

from . import command

HOME = Path(os.environ.get("ENVDOCTOR_WINE", "/var/tmp/envdoctor-wine"))
POWERSHELL = HOME / "powershell/bin/pwsh"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def linux_path(path):
    return path.removeprefix("Z:").replace("\\", "/")


class Wine:
    """One Windows machine."""

    def __init__(self, prefix):
        assert (HOME / ".built").exists(), f"{HOME} is missing: run .ci/wine"
        self.drive, self.system32 = prefix / "drive_c", prefix / "drive_c/windows/system32"
        self.variables = {
            "WINEPREFIX": prefix,
            "WINEDEBUG": "-all",
            "KMP_AFFINITY": "disabled",  # Intel's OpenMP asks for what Wine lacks
            "PYTHONPATH": windows_path(command.ROOT),
        }
        # Wine's services start now, and stay. Started by a test, they would hold its pipes open.
        for line in (["wineserver", "--persistent"], ["wine", "winecfg", "-v", "win10"]):
            self._quietly(*line)

    def _quietly(self, *line):
        nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(line, env=command.environment(self.variables), check=True, timeout=300, **nowhere)

    def shut_down(self):
        self._quietly("wineserver", "--kill")
        self._quietly("wineserver", "--wait")

    def python(self, *arguments, env=None, python=HOME / "python/python.exe", **options):
        options = {"input": "", "encoding": "utf-8", "timeout": 200, **options}
        return command.run(*arguments, command=["wine", python], env={**self.variables, **(env or {})}, **options)

    def run(self, *arguments, **options):
        return self.python("-m", "envdoctor", *arguments, **options)

    def check(self, *arguments, **options):
        return command.Result(self.run("check", *arguments, "--format", "json", **options))

    def pythons(self):
        """The command lines of the Python processes that are running on it."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if "python" in process.name() and process.environ().get("WINEPREFIX") == str(self.drive.parent):
                    found.append(process.cmdline())
        return found


class Environment:
    """A copy of the Windows environment, made of hard links. So a file is replaced, and never edited."""

    def __init__(self, folder):
        subprocess.run(["cp", "-al", HOME / "python", folder], check=True)
        self.folder, self.site, self.path = folder, folder / "Lib/site-packages", windows_path(folder)

    def write(self, name, content):
        path = self.site / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def uninstall(self, name):
        for old in (*self.site.glob(name), *self.site.glob(f"{name}-*.dist-info")):
            shutil.rmtree(old)

    def install(self, name, version=""):
        """One of the wheels that .ci/wine has fetched."""
        self.uninstall(name)
        with wheel(name, version) as archive:
            archive.extractall(self.site)


def wheel(name, version=""):
    return zipfile.ZipFile(next(HOME.glob(f"wheels/{name}-{version}*.whl")))
