"""A fix is run by real shells, beside decoys. It acts on its own environment or on none."""

import os
import shlex
import socket
import subprocess
from pathlib import Path

import pytest

from envdoctor.model.facts import Facts, Python
from envdoctor.model.job import Job
from envdoctor.model.report import Finding, Report
from envdoctor.report.delivery import Delivery, ReportOptions
from envdoctor.report.redaction import redacted
from envdoctor.report.render import brief, text

TOKEN = "hf_qZ7vXk2RmT9wLp4sJd8NcY3hBf6GxA5eUw"
JOB = Job("slurm", "7", "gpu17")
#: These can be redacted and still run.
EXACT = [
    "envs/hf_transformers_finetune",
    "envs/sk-learn-experiments-2024",
    "me/env",
    "me/my env",
    "me/it's $HOME `here` *",
    "scratch/alice/env",
    "home/users/alice/env",
    "homes/a/alice/my env",
    "scratch/alice_envs/a b",
    "scratch/alice/é",
]
#: These hold a name that no shell can put back.
INEXACT = ["envs/devbox7", "scratch/Alice/env", "scratch/asmith/env", "home/carol/env", "envs/GPU-8932f937"]
DECOYS = ["envs/aaa", "envs/host", "scratch/env", "scratch/_envs/a b", "home/SOMEONE/env", "home/alice/env", "env"]


@pytest.fixture(params=["sh", "bash"])
def shell(request, tmp_path, monkeypatch):
    """Runs the lines one by one, as when they are pasted, and returns what the environments' pythons said."""
    for folder in EXACT + INEXACT + DECOYS:
        python = tmp_path / folder / "bin/python"
        python.parent.mkdir(parents=True)
        python.write_text(f'#!/bin/sh\nprintf "%s\\n" {shlex.quote(folder)} "$@"\n')
        python.chmod(0o755)
    monkeypatch.delenv("SUDO_USER", raising=False)
    for name, value in {"HOME": str(tmp_path / "me"), "USER": "alice", "LOGNAME": "asmith"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(socket, "gethostname", lambda: "devbox7")

    def run(lines):
        files = set(tmp_path.rglob("*"))
        said = [subprocess.run([request.param, "-c", line], capture_output=True, text=True).stdout for line in lines]
        assert set(tmp_path.rglob("*")) == files, "a stand-in was taken for a redirection"
        return "".join(said).splitlines()

    return run


def report_with(*commands):
    fix = "\n".join("  " + shlex.join(map(str, words)) for words in commands)
    finding = Finding("torch-missing", "error", "torch", "No torch.", fix=fix)
    return Report(verdict="fail", findings=(finding,), facts=Facts(Python("python"), job=JOB))


def indented(page):
    return [line for line in page.splitlines() if line.startswith("    ")]


def on_a_terminal(report):
    ours, theirs = os.openpty()
    with open(ours), open(theirs), pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_COLOR", "1")
        return indented(Delivery(ReportOptions()).render(report, "text", theirs))


def in_a_task(report):
    printed = brief.lines(Delivery(ReportOptions()).safe(report, keep_node=True, to_paste=True), JOB)
    return [line.partition(" fix: ")[2] for line in printed.splitlines() if " fix: " in line]


def saved(report):
    return [line for line in redacted(report).findings[0].fix.splitlines() if line.startswith("  ")]


@pytest.mark.parametrize("folder", EXACT + INEXACT)
def test_a_fix_on_a_terminal_and_in_a_task_runs_as_printed(shell, tmp_path, folder):
    report = report_with([tmp_path / folder / "bin/python", "-V"])
    assert shell(on_a_terminal(report)) == shell(in_a_task(report)) == [folder, "-V"]


@pytest.mark.parametrize("folder", EXACT + INEXACT)
def test_a_saved_fix_acts_on_its_target_or_on_nothing(shell, tmp_path, monkeypatch, folder):
    report = report_with([tmp_path / folder / "bin/python", "-V"])
    lines = saved(report)
    assert not [name for name in ("alice", "asmith", "carol", "devbox7", "8932f937") if name in lines[0].lower()]
    assert saved(redacted(report)) == lines
    assert shell(lines) == ([folder, "-V"] if folder in EXACT else [])
    monkeypatch.delenv("USER")
    monkeypatch.delenv("HOME")
    assert shell(lines) in ([folder, "-V"], [])


def test_the_home_folder_is_put_back_inside_any_word(shell, tmp_path):
    home = tmp_path / "me"
    words = [
        f"--prefix={home}/a b",
        f"{home}/x:{home}/y",
        f"-L{home}/lib",
        f"file://{home}/w",
        str(home),
        f"a {home}/b",
    ]
    lines = saved(report_with([home / "env/bin/python", *words]))
    assert str(home) not in lines[0]
    assert shell(lines) == ["me/env", *words]


@pytest.mark.parametrize("change", ["no USER", "sudo"])
def test_a_variable_that_may_mean_something_else_is_not_used(shell, tmp_path, monkeypatch, change):
    if change == "sudo":
        monkeypatch.setenv("SUDO_USER", "carol")
    else:
        monkeypatch.setenv("LOGNAME", "alice")
        monkeypatch.delenv("USER")
    report = report_with([tmp_path / "scratch/alice/env/bin/python"])
    printed, kept = on_a_terminal(report), saved(report)
    monkeypatch.setenv("USER", "")
    assert (shell(printed), shell(kept)) == (["scratch/alice/env"], [])


@pytest.mark.parametrize("form", [on_a_terminal, saved])
def test_a_token_is_never_shown_and_no_command_runs_without_the_one_that_had_it(shell, tmp_path, form):
    python = tmp_path / "env/bin/python"
    lines = form(report_with([python, "uninstall"], [python, "install", f"https://x.example/a?token={TOKEN}"]))
    assert len(lines) == 2 and TOKEN not in "".join(lines)
    assert shell(lines) == []


@pytest.mark.parametrize("form", [on_a_terminal, in_a_task, saved])
def test_a_login_is_left_out_of_a_url_so_that_git_asks_for_it(shell, tmp_path, form):
    report = report_with([tmp_path / "env/bin/python", "git+https://bot:pw/123@git.example.org/a.git@v1"])
    assert shell(form(report)) == ["env", "git+https://git.example.org/a.git@v1"]


def test_a_glob_in_a_saved_report_is_not_offered_again(shell, tmp_path):
    report = Report(
        verdict="fail", findings=(Finding("x", "error", "torch", "s", fix=f"  {tmp_path}/envs/***/bin/python"),)
    )
    lines = on_a_terminal(report)
    assert len(lines) == 1 and shell(lines) == []


@pytest.mark.parametrize("name", ["my\tenv", "my\nenv", "my \x1b[0menv"])
def test_a_path_that_cannot_be_shown_is_not_mistaken_for_another(shell, tmp_path, name):
    lines = indented(text.render(report_with([Path(tmp_path, "me", name, "bin/python")])))
    assert lines and shell(lines) == []
