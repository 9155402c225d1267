"""The wheel, the generated files, and the rule that every finding is tested."""

import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil

from envdoctor.judge import KINDS

from . import (
    test_data,
    test_foundations,
    test_manifests,
    test_package_audit,
    test_project_check,
    test_rules,
    test_run_contracts,
    test_torch_probes,
    test_windows_rules,
)
from .support import command
from .support.command import ROOT


def test_generated_files_are_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "tools/generate.py"))["files"]().items():
        assert path.read_text(encoding="utf-8") == text, "run python tools/generate.py"


def test_every_kind_of_finding_has_a_row_where_it_fires_and_one_where_it_stays_quiet():
    """Other tests run each row of these tables, and assert both halves."""
    modules = (test_rules, test_foundations, test_manifests, test_package_audit, test_project_check, test_torch_probes)
    tables = [*(module.ROWS for module in modules), test_rules.INPUT_ROWS, test_data.OTHER_CONTRACTS]
    tables.append(test_run_contracts.ROWS)
    tables.append(test_windows_rules.ROWS)
    rows = [row[0] for table in tables for row in table]
    assert {*rows, *(f"data-{row[1]}" for row in test_data.CONTRACTS)} == set(KINDS)


def test_the_wheel_is_whole_and_runs_from_any_folder(patient, machine, tmp_path):
    files = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    for name in files:  # a copy, so that a stale build/ cannot add to the wheel
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name, follow_symlinks=False)
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, tmp_path / "source"],
        check=True,
        capture_output=True,
    )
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
    patient.add_torch().write("wheel.pth", f"{Path(psutil.__file__).parents[1]}\n")
    os.makedirs("dossier à moi")
    variables = machine(PYTHONPATH=home, LANG="C", LC_ALL="C", TMPDIR=os.path.abspath("dossier à moi"))
    result = command.check("--quick", command=[patient.python, "-m", "envdoctor"], env=variables, cwd="dossier à moi")
    assert result.statuses(route="nvrtc") == {"passed"}
