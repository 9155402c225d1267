"""The three forms of a report, and `show`."""

import fcntl
import os
import pty
import random
import re
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest

import envdoctor
from envdoctor.model.job import Job
from envdoctor.model.options import Options
from envdoctor.model.packages import Torch
from envdoctor.model.report import Finding, Probe, Report
from envdoctor.report.render import brief, markdown, text

from .support import command
from .support.evidence import judged
from .support.reports import SAVED, with_text

HOSTILE = (
    "\x1b]0;title\x07\x1b[2J[bold red]x[/] <img src=x> @octocat #12 ``` </details> [a](http://b) \u202e\r\n# heading"
)


@pytest.mark.parametrize("width", [80, 120])
def test_text_fits_its_width_and_ends_with_the_verdict(width):
    lines = text.render(envdoctor.load(SAVED), width).splitlines()
    assert all(len(line) <= width for line in lines if " -m pip " not in line and " " in line.strip())
    assert "FAIL  " in "\n".join(lines[-2:])


def test_markdown_leads_with_the_verdict_and_round_trips_through_an_issue():
    report = envdoctor.load(SAVED)
    page = markdown.render(report)
    assert page.index("FAIL") < page.index("**error**") < page.index("<details>")
    for asked in (
        "Python",
        "torch",
        "Driver",
        "nvcc",
        "gcc",
        "glibc",
        "cuDNN",
        "NCCL",
        "debug build",
        "CPU",
        "torch-cluster==",
        "pip",
    ):
        assert asked in page
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("issue.md").write_bytes(
            f'My config is {{"a": 1}}.\n\n{page}\nThanks!'.replace("\n", "\r\n").encode(encoding)
        )
        assert envdoctor.load("issue.md") == report


@pytest.mark.parametrize(("probes", "noise", "whole"), [(3000, 0, True), (300, 3000, False)])
def test_markdown_stays_under_githubs_limit(probes, noise, whole):
    many = tuple(Probe("fps", "torch", f"cuda:{n}", "error", os.urandom(noise).hex()) for n in range(probes))
    findings = tuple(Finding("gpu-hang", "error", "gpu", "😀" * 500, (os.urandom(noise).hex(),)) for _ in range(200))
    report = Report(verdict="fail", probes=many, findings=findings)
    page = markdown.render(report)
    assert len(page.encode("utf-16")) // 2 < 65536
    Path("issue.md").write_text(page, encoding="utf-8")
    assert (envdoctor.load("issue.md") == report, envdoctor.load("issue.md").verdict) == (whole, "fail")


def test_markdown_shortens_nothing_that_fits():
    report = with_text("word " * 200)
    Path("issue.md").write_text(markdown.render(report))
    assert envdoctor.load("issue.md") == report


def test_markdown_tells_a_maintainer_the_version_and_keeps_long_names_apart():
    probes = (Probe("fps", "diff_gaussian_rasterization", "cpu", "mismatch"),)
    page = markdown.render(with_text("x", envdoctor="9.8", probes=probes))
    assert re.search(r"\nenvdoctor +9\.8", page) and re.search(r"diff_gaussian_rasterization +- +- +- +WRONG", page)


def test_an_explained_log_has_no_verdict_in_its_heading():
    assert markdown.render(Report(verdict="incomplete", command="explain")).startswith("### envdoctor explain\n")


def test_a_target_is_shown_with_the_capability_that_it_was_taken_for():
    report = with_text("x", options=Options(targets=("5090", "9.0", "a card of tomorrow")))
    assert "5090 (12.0), 9.0, a card of tomorrow\n" in text.render(report)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (Options(depth="quick", min_gpus=1), "run `envdoctor fix`. Add"),
        (Options(depth="quick", targets=("h100",), python_given=True), "with the same --python and --target."),
    ],
)
def test_a_check_leads_to_fix_with_only_the_options_that_fix_takes(options, words):
    report = judged(options, torch=Torch("2.5.1+cpu"))
    assert words in " ".join(text.render(report).split())


def test_markdown_never_holds_a_part_of_a_command():
    fix = "  pip install " + "package " * 600 + "--no-deps"
    noise = tuple(Probe("fps", "torch", "cpu", "error", random.Random(n).randbytes(3000).hex()) for n in range(100))
    page = markdown.render(Report(verdict="fail", findings=(Finding("x", "error", "gpu", "s", fix=fix),), probes=noise))
    Path("issue.md").write_text(page)
    assert "pip install" not in page and "pip install" not in envdoctor.load("issue.md").findings[0].fix


def test_the_examined_environments_text_stays_text():
    from markdown_it import MarkdownIt

    report = with_text(HOSTILE)
    for shown in (text.render(report), brief.task(report, Job("slurm", "1", "n")), markdown.render(report)):
        assert not re.search("[\x1b\x07\r\u202e]", shown)
    assert "[bold red]x[/]" in text.render(report)
    page = re.sub(r"(?s)<pre>.*?</pre>", "", MarkdownIt().render(markdown.render(report)))
    assert set(re.findall(r"<(\w+)", page)) <= {"h3", "p", "strong", "details", "summary", "code"}
    assert page.count("<details>") == page.count("</details>") and "@octocat" not in page and "#12" not in page


def test_show_needs_no_torch_and_gives_every_form():
    code = "import sys; sys.modules['torch'] = None; from envdoctor.cli import main; main()"
    shown = {
        form: command.run("show", SAVED, "--format", form, command=[sys.executable, "-c", code])
        for form in ("text", "markdown", "json")
    }
    assert [done.returncode for done in shown.values()] == [0, 0, 0]
    assert command.run("show", "-", input=shown["markdown"].stdout).stdout == shown["text"].stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"schema": 2, "verdict": "pass"}', "Upgrade envdoctor"),
        ('{"a": 1}', "not an envdoctor report"),
        ("hello", "no JSON"),
        ("", "no JSON"),
        ('{"schema": 1, "verdict": "pa', "cut short"),
        ('{"schema": 1, "verdict": "pass", "probes": 3}', "expected a list"),
        ('{"schema": 1}', "verdict"),
    ],
)
def test_what_is_no_report(content, words):
    Path("r.json").write_text(content)
    done = command.run("show", "r.json")
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (2, True, False)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_progress_and_colour_are_for_a_terminal(machine, still_env, no_color):
    arguments = [*command.ENVDOCTOR, "check", "--quick", "--python", still_env.python]
    variables = command.environment(machine("init_ms=700", TERM="xterm", NO_COLOR=no_color))
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    process, seen = subprocess.Popen(arguments, env=variables, stdout=theirs, stderr=theirs), b""
    os.close(theirs)
    with pytest.raises(OSError):  # how Linux says that the terminal has closed
        while True:
            seen += os.read(ours, 4096)
    assert (process.wait(), b"start CUDA" in seen, b"\x1b[32m" in seen) == (0, True, not no_color)
    piped = subprocess.run(arguments, env=variables, capture_output=True, check=True)
    assert (piped.stderr, b"\x1b" in piped.stdout) == (b"", False)


def test_the_python_call_starts_nothing_in_its_caller(machine, still_env):
    code = f"""
import sys, threading, envdoctor
assert [name for name in sys.modules if name.startswith(("envdoctor.", "rich"))] == []
reports = []
thread = threading.Thread(target=lambda: reports.append(envdoctor.check(quick=True, min_gpus=2, python={str(still_env.python)!r})))
thread.start(); thread.join()
maps = open("/proc/self/maps").read()
print(isinstance(reports[0], envdoctor.Report), reports[0].ok, reports[0].gpus_tested, "torch" in sys.modules, "libcuda" in maps, "libnv" in maps)
"""
    done = command.run("-c", code, command=[sys.executable], env=machine("gpus=2"))
    assert done.stdout.split() == ["True", "True", "2", "False", "False", "False"], done.stderr
