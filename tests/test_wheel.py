"""The wheel that is built from this tree."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil

from .support import command
from .support.command import ROOT


def test_the_wheel_is_whole_and_runs_from_any_folder(user_env, machine, tmp_path):
    files = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    for name in files:  # a copy, so that a stale build/ cannot add to the wheel
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name, follow_symlinks=False)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, tmp_path / "source"]
    output = subprocess.check_output(build, stderr=subprocess.STDOUT, text=True)
    assert "Package would be ignored" not in output  # pip shows the user each such warning
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))  # built from the sdist, so that is whole too
    wanted = {
        name if name.startswith("envdoctor/") else f"envdoctor/{name}"
        for name in files
        if name.startswith(("envdoctor/", "probes/", "kernels/"))
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted - {
        "envdoctor/probes",
        "envdoctor/kernels",
    }

    home = tmp_path / "é space"
    wheel.extractall(home)
    user_env.add_torch().write("wheel.pth", f"{Path(psutil.__file__).parents[1]}\n")
    os.makedirs("dossier à moi")
    variables = machine(PYTHONPATH=home, LANG="C", LC_ALL="C", TMPDIR=os.path.abspath("dossier à moi"))
    result = command.check("--quick", command=[user_env.python, "-m", "envdoctor"], env=variables, cwd="dossier à moi")
    assert result.statuses(route="nvrtc") == {"passed"}
