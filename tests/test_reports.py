"""The three forms of a report, redaction, saving, and `show`."""

import fcntl
import json
import os
import pty
import re
import socket
import struct
import subprocess
import sys
import termios
from dataclasses import replace
from pathlib import Path

import pytest

import envdoctor
from envdoctor.model import codec
from envdoctor.model.facts import Facts, Job, Package, Python
from envdoctor.model.report import Finding, Probe, Report
from envdoctor.model.steps import Step
from envdoctor.report import store
from envdoctor.report.redaction import Identity, Redactor, redacted
from envdoctor.report.render import brief, markdown, text

from .support import command

SAVED = Path(__file__).with_name("reports") / "format-1.json"
ALICE = Identity(frozenset({"alice"}), frozenset({"/home/alice"}), frozenset({"gpu17", "gpu17.hpc.example.org"}))
HOSTILE = (
    "\x1b]0;title\x07\x1b[2J[bold red]x[/] <img src=x> @octocat #12 ``` </details> [a](http://b) \u202e\r\n# heading"
)


def with_text(words, **changes):
    finding = Finding("torch-import-failed", "error", "torch", words, (words,), words)
    facts = Facts(Python(words), packages=(Package(words, words, source=words),), environment={"CC": words})
    return replace(
        Report(
            verdict="fail",
            headline=words,
            findings=(finding,),
            facts=facts,
            steps=(Step("import torch", "error", 0, words, words),),
        ),
        **changes,
    )


def test_a_saved_report_of_format_1_opens_whole():
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return all(map(holds, new, old)) and len(new) == len(old) if isinstance(old, list) else new == old

    assert holds(json.loads(codec.dumps(envdoctor.load(SAVED))), json.loads(SAVED.read_text()))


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


def test_the_patients_text_stays_text():
    from markdown_it import MarkdownIt

    report = with_text(HOSTILE)
    for shown in (text.render(report), brief.task(report, Job("slurm", "1", "n")), markdown.render(report)):
        assert not re.search("[\x1b\x07\r\u202e]", shown)
    assert "[bold red]x[/]" in text.render(report)
    page = re.sub(r"(?s)<pre>.*?</pre>", "", MarkdownIt().render(markdown.render(report)))
    assert set(re.findall(r"<(\w+)", page)) <= {"h3", "p", "strong", "details", "summary", "code"}
    assert page.count("<details>") == page.count("</details>") and "@octocat" not in page and "#12" not in page


@pytest.mark.parametrize(
    ("private", "public"),
    [
        ('File "/home/alice/env/lib/x.py", line 3', 'File "~/env/lib/x.py", line 3'),
        ("/scratch/alice/env:/home/bob/lib", "/scratch/$USER/env:/home/SOMEONE/lib"),
        ("/tmp/pip-alice-build /data/alice_env", "/tmp/pip-${USER}-build /data/${USER}_env"),
        ("/mnt/c/Users/Alice Smith/x /scratch/Alice", "/mnt/c/Users/SOMEONE/x /scratch/$USER"),
        (
            "connect to (gpu01, 23456), peer [10.1.2.3]:5555, cuDNN 9.1.0.70",
            "connect to (<host>, 23456), peer [<host>]:5555, cuDNN 9.1.0.70",
        ),
        ("git+ssh://git@example.org/a.git", "git+ssh://git@example.org/a.git"),
        ("/home/alice2/x", "/home/SOMEONE/x"),
        ("alice@gpu17.hpc.example.org:22 and gpu17, not gpu170", "$USER@<host>:22 and <host>, not gpu170"),
        ("git+https://bot:p@ss@git.example.org/a.git", "git+https://***@git.example.org/a.git"),
        ("https://x.example/a.whl?X-Amz-Signature=abc&v=1", "https://x.example/a.whl?X-Amz-Signature=***&v=1"),
        ("HF_TOKEN=abcdef123456 ghp_" + "a" * 30, "HF_TOKEN=*** ***"),
        ("GPU-8932f937-d72c-4106-c12f-20bd9faed9f6,GPU-8932f937,MIG-c7384736-a75d", "GPU-<uuid>,GPU-<uuid>,MIG-<uuid>"),
    ],
)
def test_redaction(private, public):
    assert Redactor(ALICE)(private) == public
    assert Redactor(ALICE)(public) == public


@pytest.mark.parametrize("name", ["torch", "a", "root", "cuda", "scatter"])
def test_an_ordinary_word_for_a_name_garbles_nothing(name):
    who = Identity(frozenset({name}), frozenset({f"/home/{name}"}), frozenset({name}))
    report = envdoctor.load(SAVED)
    assert redacted(report, who=who) == report
    assert (
        Redactor(who)(f"/scratch/{name}/lib/python3.9/site-packages/{name}/x.py")
        == f"/scratch/$USER/lib/python3.9/site-packages/{name}/x.py"
    )


def test_a_short_name_is_hidden_inside_a_folders_name_and_a_shared_home_is_kept_for_pasting():
    assert (
        Redactor(ALICE._replace(users=frozenset({"bob"})))("/scratch/bob_envs/bobcat") == "/scratch/${USER}_envs/bobcat"
    )
    report = with_text("  /home/shared/bin/python -V")
    assert [redacted(report, who=ALICE, to_paste=mode).findings[0].fix for mode in (True, False)] == [
        report.headline,
        "  /home/SOMEONE/bin/python -V",
    ]


def test_a_redacted_command_still_works_for_its_owner():
    fix = "  printf '%s\\n' '/home/alice/my env/python' '/scratch/alice/a b' /scratch/alice/c '$(touch pwned)'"
    line = redacted(with_text(fix), who=ALICE).findings[0].fix
    done = subprocess.run(
        ["sh", "-c", line], env={"HOME": "/home/alice", "USER": "alice"}, capture_output=True, text=True, check=True
    )
    assert "alice" not in line
    assert done.stdout.splitlines() == [
        "/home/alice/my env/python",
        "/scratch/alice/a b",
        "/scratch/alice/c",
        "$(touch pwned)",
    ]


def test_a_real_run_leaks_nothing_in_any_form(patient, machine, tmp_path):
    host = socket.gethostname()
    patient.add_torch(
        init=f"raise OSError('zoltan@{host}: https://z:hunter2@x.example GPU-a0c1c2c3-c4c5 in {tmp_path}/x')"
    )
    variables = machine(
        "tenant=900",
        HOME=tmp_path,
        USER="zoltan",
        HF_TOKEN="hunter2",
        SLURM_JOB_ID=7,
        SLURMD_NODENAME="gpu17.example.org",
    )
    done = command.run(
        "check",
        "--python",
        patient.python,
        "-o",
        "r.json",
        "-o",
        "r.md",
        "-o",
        "r.txt",
        "--format",
        "text",
        env=variables,
    )
    for form in (done.stdout, *(Path(f"r.{suffix}").read_text() for suffix in ("json", "md", "txt"))):
        assert "~/env/bin/python" in form
        assert not [
            secret
            for secret in ("zoltan", "hunter2", str(tmp_path), "a0c1c2c3", f"@{host}", "example.org")
            if secret in form
        ]
        assert ("gpu17" in form) == form.startswith("{"), "only JSON from a job keeps the node's name"
    private = command.run("check", "--python", patient.python, "--no-redact", "--format", "json", env=variables).stdout
    assert str(tmp_path) in private and "a0c1c2c3c4c5" not in private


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


@pytest.mark.parametrize(
    "arguments",
    [
        "--quick --deep",
        "--python /no/python",
        "--target 6000",
        "--min-free-memory 20",
        "--target-driver 12.4",
        "--ignore nonsense",
        "--timeout 0",
        "--distributed",
        "-o {node}.json",
        "-o report",
        "--format yaml",
    ],
)
def test_wrong_usage_exits_2(arguments):
    done = command.run("check", *arguments.split())
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)


def test_a_failed_save_keeps_the_old_file_and_leaves_no_part(monkeypatch):
    Path("r.json").write_text("old")
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.close(-1))
    with pytest.raises(ValueError, match="cannot write"):
        store.save(Path("r.json"), "new")
    assert (os.listdir(), Path("r.json").read_text()) == (["r.json"], "old")


@pytest.mark.parametrize(
    ("template", "local_size", "path"),
    [
        ("{job}/{host}-{rank}.json", 2, "7/gpu1-3.json"),
        ("r.json", 1, "r-3.json"),
        ("{host}.json", 1, "gpu1.json"),
        ("{host}.json", 2, "gpu1-3.json"),
    ],
)
def test_two_tasks_never_share_a_file(template, local_size, path):
    assert str(store.expand(template, Job("slurm", "7", "gpu1", 3, 4, 0, local_size))) == path


@pytest.mark.parametrize("no_color", ["", "1"])
def test_progress_and_colour_are_for_a_terminal(machine, still_patient, no_color):
    arguments = [*command.ENVDOCTOR, "check", "--quick", "--python", still_patient.python]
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


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*command.ENVDOCTOR, "show", SAVED], stdout=writer, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_python_call_starts_nothing_in_its_caller(machine, still_patient):
    code = f"""
import sys, threading, envdoctor
assert [name for name in sys.modules if name.startswith(("envdoctor.", "rich"))] == []
reports = []
thread = threading.Thread(target=lambda: reports.append(envdoctor.check(quick=True, min_gpus=2, python={str(still_patient.python)!r})))
thread.start(); thread.join()
maps = open("/proc/self/maps").read()
print(isinstance(reports[0], envdoctor.Report), reports[0].ok, reports[0].gpus_tested, "torch" in sys.modules, "libcuda" in maps, "libnv" in maps)
"""
    done = command.run("-c", code, command=[sys.executable], env=machine("gpus=2"))
    assert done.stdout.split() == ["True", "True", "2", "False", "False", "False"], done.stderr
