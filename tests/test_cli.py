"""The command line: parsing, help, completion, and the exit codes of a command that cannot finish."""

import errno
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import envdoctor
from envdoctor import cli
from envdoctor.cli import completion
from envdoctor.model.errors import ResourceError, UsageError
from envdoctor.model.options import Options
from envdoctor.report.delivery import ReportOptions
from envdoctor.tables import gpus

from .support import command, reports
from .support.command import ROOT

SAVED = str(reports.SAVED)
COMMANDS = ["check", "fix", "explain", "data", "run", "show", "compare"]


@pytest.fixture
def call(monkeypatch, capfd):
    """Runs a command line in this process."""

    def run(*arguments):
        monkeypatch.setenv("COLUMNS", "100")
        monkeypatch.setattr(sys, "argv", ["envdoctor", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def parsed(call, monkeypatch):
    """What the function at `target` is given for a command line."""

    def run(target, *arguments):
        given = []
        monkeypatch.setattr(target, lambda *values, **launched: given.append(values) or sys.exit(0))
        done = call(*arguments)
        assert (done.code, done.err) == (0, "")
        return given[0]

    return run


def shell(script, **variables):
    return command.run("-c", script, command=["bash", "--norc"], env=variables)


CHECK = "envdoctor.cli.check._check_and_print"
START = "envdoctor.inputs.run.start"


def test_the_defaults_of_check(parsed):
    assert parsed(CHECK, "check") == (Options(), None, ReportOptions(None, [], True))


@pytest.mark.parametrize("joint", [" ", "="])
def test_every_option_of_check(parsed, joint):
    line = (
        "check --deep --python=env --duration=2.5 --distributed --timeout=7 --min-gpus=8 --min-free-memory=80% "
        "--require=a --target='RTX 4090' --require=b --target=9.0 --target-driver=535 --ignore=x:y --ignore=z --strict "
        "--format=json -o=a.md --output=b.txt -oc.json --no-redact"
    )
    options, python, report = parsed(CHECK, *shlex.split(line.replace("=", joint)))
    assert options == Options(
        depth="deep",
        python_given=True,
        min_gpus=8,
        min_free_memory="80%",
        require=("a", "b"),
        targets=("RTX 4090", "9.0"),
        target_driver="535",
        ignore=("x:y", "z"),
        strict=True,
        timeout=7,
        duration=2.5,
        distributed=True,
    )
    assert (python, report) == ("env", ReportOptions("json", ["a.md", "b.txt", "c.json"], False))
    assert type(report.form) is str


def test_options_may_stand_anywhere(call):
    first = call("compare", "--format", "json", SAVED, SAVED)
    assert first.code == 0 and json.loads(first.out)
    assert first == call("compare", SAVED, "--format", "json", SAVED) == call("compare", SAVED, SAVED, "--format=json")


@pytest.mark.parametrize("name", ["-r.json", os.fsdecode(b"caf\xe9.json"), "[red]*.json"])
def test_any_file_name_reaches_the_command(call, name):
    Path(name).write_text(Path(SAVED).read_text())
    assert call("show", "--", name) == call("show", SAVED)


@pytest.mark.parametrize(
    "rest", ["", "--help", "-h", "-- x", "a -- -- b", "--format yaml -o r --python p --no-redact -m", "--version ''"]
)
@pytest.mark.parametrize("is_module", [False, True])
def test_everything_after_the_script_is_the_scripts(parsed, rest, is_module):
    script = ["train", *shlex.split(rest)]
    ours = ["-m"] if is_module else []
    given = parsed(START, "run", "--python", sys.executable, *ours, "-o", "r.json", *script)
    assert given == (sys.executable, script, is_module, [], ReportOptions(None, ["r.json"], True))


def test_a_dash_is_standard_input():
    assert json.loads(command.run("show", "-", "--format", "json", input=Path(SAVED).read_text()).stdout)["verdict"]
    log = "RuntimeError: CUDA error: device-side assert triggered\n"
    for arguments in (["-"], []):
        assert "device-side assert" in command.run("explain", *arguments, "--no-check", input=log).stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Usage"),
        ("--", "Usage"),
        ("chek", "chek"),
        ("--quick check", "--quick"),
        ("check --qui", "--qui"),
        ("check --no-strict", "--no-strict"),
        ("check --strict=no", "--strict"),
        ("check extra", "extra"),
        ("check --min-gpus", "--min-gpus"),
        ("check --min-gpus two", "--min-gpus"),
        ("check --min-gpus -1", "--min-gpus"),
        ("check --duration 0", "--duration"),
        ("check --timeout nan", "--timeout"),
        ("check --format JSON", "--format"),
        ("check --require --strict", "--require"),
        ("check --format json -o --no-redact", "--output"),
        ("check --quick --deep", "--quick"),
        ("check --timeout 0", "--timeout"),
        ("check --python /no/python", "--python"),
        ("check --target 6000", "6000"),
        ("check --min-free-memory 20", "20"),
        ("check --target-driver 12.4", "12.4"),
        ("check --ignore nonsense", "nonsense"),
        ("check --distributed", "--distributed"),
        ("check -o {node}.json", "{node}"),
        ("check -o report", "report"),
        ("show", "REPORT"),
        ("compare", "REPORT"),
        ("data", "PATH"),
        ("run", "script"),
        ("run -m", "script"),
        ("run --epochs 3 train.py", "--epochs"),
    ],
)
def test_wrong_usage_exits_2_and_prints_only_on_standard_error(call, line, words):
    done = call(*line.split())
    assert (done.code, done.out) == (2, "")
    assert words in done.err and "Traceback" not in done.err


@pytest.mark.parametrize(
    "line", ["{}", "check {}", "check --{}", "check --format {}", "check --python {}", "check --target {}", "show {}"]
)
def test_a_value_in_an_error_stays_text(call, line):
    done = call(*(word.format("[/red]\x1b[2J\r\n\u202e:smile:") for word in line.split()))
    assert done.code == 2
    assert done.err.removesuffix("\n").isprintable() and "[/red]" in done.err and ":smile:" in done.err


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_has_examples(call, name):
    done = call(*name.split(), "--help")
    assert (done.code, done.err) == (0, "") and done == call(*name.split(), "-h")
    assert re.search(rf"Examples: *\n +envdoctor {name}", done.out)
    assert "<bool>" not in done.out and "[[" not in done.out


def test_the_help_of_check_groups_every_documented_option(call):
    shown = call("check", "--help").out
    manual = (ROOT / "docs/commands.md").read_text().partition("## check")[2].partition("## explain")[0]
    documented = set(re.findall(r"^\| `(--[a-z-]+)", manual, re.MULTILINE))
    assert len(documented) > 10 and documented <= set(shown.split())
    assert re.search(
        "How far to go.*--timeout.*What the job needs.*--strict.*The report.*--no-redact", shown, re.DOTALL
    )


def test_version(call):
    assert vars(call("--version")) == {"code": 0, "out": f"envdoctor {envdoctor.__version__}\n", "err": ""}


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["check", "--help"]])
def test_help_and_version_import_neither_the_engine_nor_pydantic(arguments):
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); import envdoctor.__main__"
    )
    modules = command.run(*arguments, command=[sys.executable, "-c", code]).stderr.split()
    ours = {name for name in modules if name.startswith("envdoctor.") and not name.startswith("envdoctor.cli")}
    assert ours == {"envdoctor.model", "envdoctor.model.errors"}
    assert "pydantic" not in modules


def test_a_usual_command_line_is_converted_without_pydantic():
    words = ["check", "--quick", "--min-gpus", "1", "--timeout", "9.5", "--format", "json", "--require", "a", "-o=r.md"]
    done = command.run(*words, command=[sys.executable, "-X", "importtime", "-m", "envdoctor"])
    options = json.loads(done.stdout)["options"]
    assert (options["min_gpus"], options["timeout"], options["require"]) == (1, 9.5, ["a"])
    assert "pydantic" not in done.stderr and os.path.exists("r.md")


def test_the_head_start_imports_neither_typer_nor_the_facts():
    code = "import sys, envdoctor.cli, envdoctor.checking.checkup; print(*sys.modules)"
    assert not {"typer", "envdoctor.model.facts"} & set(
        command.run("-c", code, command=[sys.executable]).stdout.split()
    )


@pytest.fixture
def failing(call, monkeypatch):
    def run(error):
        def load(path):
            credential = "hunter" + "2"  # noqa: F841
            raise error

        monkeypatch.setattr("envdoctor.report.store.load", load)
        return call("show", SAVED)

    return run


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (UsageError("not that \x1b[2Jfile"), 2, "envdoctor: not that file"),
        (ResourceError("no \x1b[2Jroom"), 3, "envdoctor: no room"),
        (KeyboardInterrupt(), 3, ""),
        (OSError(errno.EMFILE, ""), 3, "ulimit -n"),
        (OSError(errno.EAGAIN, ""), 3, "ulimit -u"),
        (RuntimeError("can't start new thread"), 3, "ulimit -u"),
        (OSError(errno.EDQUOT, ""), 3, "quota"),
        (MemoryError(), 3, "out of memory"),
    ],
)
def test_what_is_not_our_fault_is_not_called_a_bug(failing, error, code, words):
    done = failing(error)
    assert (done.code, done.out) == (code, "")
    assert words in done.err and "bug" not in done.err and "Traceback" not in done.err


@pytest.mark.parametrize("error", [KeyError("x"), EOFError(), OSError(errno.EPIPE, ""), OSError(errno.ENOENT, "")])
def test_a_bug_exits_3_and_shows_no_variables(failing, error):
    done = failing(error)
    assert (done.code, done.out) == (3, "")
    assert "Traceback" in done.err and "This is a bug" in done.err and "hunter2" not in done.err


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("--help > /dev/full", 3, "no space left"),
        ("--version > /dev/full", 3, "no space left"),
        (f"show {SAVED} > /dev/full", 3, "space left"),
        ("--help >&-", 0, ""),
        (f"show {SAVED} >&-", 0, ""),
        (f"show {SAVED} <&- >&- 2>&-", 0, ""),
        ("show missing 2>&-", 2, ""),
        ("show missing 2> /dev/full", 2, ""),
        ("2>&-", 2, ""),
    ],
)
def test_a_full_or_closed_stream(line, code, words):
    done = shell(f"envdoctor {line}")
    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr and len(done.stderr.splitlines()) == (1 if words else 0)


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["show", SAVED]])
def test_a_reader_that_has_left(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = command.run(*arguments, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_script_finds_a_closed_stream_closed():
    Path("train.py").write_text("import sys; sys.exit(7 if sys.stdout is None else 8)")
    assert shell("envdoctor run train.py >&-").returncode == 7


def test_a_real_limit_on_open_files():
    done = shell("ulimit -n 6; envdoctor check --quick")
    assert (done.returncode, "open files" in done.stderr, "bug" in done.stderr) == (3, True, False)


@pytest.mark.parametrize("arguments", [["check"], ["data", SAVED], ["run", __file__], ["explain", SAVED]])
def test_a_deleted_current_folder_is_named(call, arguments):
    os.rmdir(os.getcwd())
    done = call(*arguments)
    assert (done.code, done.out, "current folder has been deleted" in done.err) == (3, "", True)


def test_a_deleted_current_folder_explains_a_missing_file(call):
    assert "deleted" not in call("show", "r.json").err
    os.rmdir(os.getcwd())
    done = call("show", "r.json")
    assert (done.code, "current folder has been deleted" in done.err) == (2, True)


def test_what_needs_no_current_folder_works_without_one():
    done = shell(f'rmdir "$PWD"; envdoctor --help && envdoctor show {SAVED} && envdoctor explain --no-check {SAVED}')
    assert (done.returncode, done.stderr) == (0, "")


def test_completion_in_bash(tmp_path):
    offers = {
        "ch": ["check"],
        "check --min-g": ["--min-gpus"],
        "check --target h10": ["h100"],
        "check --quick --target RTX-409": ["RTX-4090"],
        "check --ignore python-not": ["python-not-on-path"],
        "show --format m": ["markdown"],
        "show rep": [],  # so bash offers its file names
    }
    script = """
        eval "$(envdoctor --show-completion)"
        offer() {
            COMP_WORDS=(envdoctor "$@"); COMP_CWORD=$#
            $(complete -p envdoctor | sed 's/.*-F //; s/ .*//') envdoctor; echo "${COMPREPLY[@]}"
        }
    """
    (tmp_path / "home").mkdir()
    done = shell(script + "\n".join(f"offer {line}" for line in offers), HOME=tmp_path / "home")
    assert [line.split() for line in done.stdout.splitlines()] == list(offers.values()), done.stderr
    assert os.listdir(tmp_path / "home") == []


def test_every_offered_target_means_its_card():
    offered = completion.targets("")
    assert len(offered) == len(gpus.CARDS)
    for card, sm in gpus.CARDS.items():
        (name,) = [name for name in offered if name.split("-") == card.lower().split()]
        assert gpus.resolve(name)[1] == sm
    assert [shlex.quote(name) for name in offered] == offered


@pytest.mark.conda
def test_the_oldest_typer_that_we_allow(tmp_path):
    oldest = re.search(r'"typer>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())[1]
    pip = [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "old", f"typer=={oldest}"]
    subprocess.run(pip, check=True)
    # A venv that has that typer first, then this checkout, then everything that the tests have.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python, script = tmp_path / "env/bin/python", tmp_path / "env/bin/envdoctor"
    folders = [str(tmp_path / "old"), str(ROOT), *filter(os.path.isabs, sys.path)]
    (next(tmp_path.glob("env/lib/*/site-packages")) / "old.pth").write_text("\n".join(folders))
    script.write_text(f"#!{python}\nfrom envdoctor.cli import main\nmain()\n")
    script.chmod(0o755)
    assert command.run("-c", "import typer; print(typer.__version__)", command=[python]).stdout.strip() == oldest
    done = command.run("-m", "pytest", "-q", "-n0", __file__, command=[python], cwd=ROOT)
    assert done.returncode == 0, done.stdout[-4000:]
