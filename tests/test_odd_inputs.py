"""Inputs that lie just beside what a shortcut or a pattern was written for."""

import os
import subprocess
import sys

import pytest

from envdoctor.explain import diagnosis, logs, weighing
from envdoctor.gather.project import walk
from envdoctor.gather.project.files import Files
from envdoctor.report import homes


def owners(text):
    return [text[start:end] for start, end in homes.owners(text, (), ())]


def test_an_account_that_is_a_number_is_hidden_and_a_shelf_is_not():
    assert owners("/home/4711/miniconda3/bin/python") == ["4711"]
    assert owners("/home/2024/kim/miniconda3/bin/python") == ["kim"]
    assert owners("/home/4711/kim/miniconda3/bin/python") == ["4711", "kim"]
    assert "4711" in owners("/home/4711/work/train.py")


def test_a_name_that_the_locale_cannot_spell_is_hidden():
    code = r"from envdoctor.report import homes; print(homes.owners('/home/\u5f20\u4f1f/a.py', (), ['/home/alice']))"
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([sys.executable, "-c", code], env=ascii_only, text=True).strip() == "[(6, 8)]"


@pytest.mark.parametrize(("versions", "is_in_a_command"), [(">=1.2,!=1.3", True), (">=1!!2", False), (">=1!rm", False)])
def test_no_command_has_what_bash_would_replace_from_its_history(tmp_path, versions, is_in_a_command):
    log = tmp_path / "job.log"
    log.write_text(f"ImportError: einops{versions} is required for a normal functioning of this module\n")
    report = weighing.weigh(diagnosis.diagnose(logs.scan(str(log))), None)
    assert (f'pip install "einops{versions}"' in repr(report)) == is_in_a_command


def test_one_large_folder_does_not_make_data_of_the_code_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "ENOUGH_DATA", 10)
    images = [f"data/{number}.jpg" for number in range(20)]
    for name in ("assets/teaser.png", "configs/base.yaml", *images, "lib/pointnet2/setup.py"):
        path = tmp_path / "detector" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    found = walk.Walk(Files(str(tmp_path)))
    assert [entry.name for folder in found.folders for entry in folder.code] == ["setup.py"]
