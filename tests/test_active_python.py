"""Which Python is examined when envdoctor lives in an environment of its own."""

import ensurepip
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import envdoctor
from envdoctor.gather import active_python, interpreter
from envdoctor.gather.install import commands
from envdoctor.model.errors import ResourceError
from envdoctor.probes.worker.results import Survey

from .support import command, real
from .support.command import ROOT

#: Where each tool puts envdoctor's environment, and the file that tells it from one of the user's.
ISOLATED = {
    "pipx": ("venvs/envdoctor", "venvs/envdoctor/pipx_metadata.json"),
    "uv tool": ("tools/envdoctor", "tools/envdoctor/uv-receipt.toml"),
    "uvx": ("cache/archive-v0/x", "cache/CACHEDIR.TAG"),
}


def executable(path, content="\x7fELF"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(0o755)
    return path


def venv(folder):
    python = executable(folder / "bin/python")
    (folder / "pyvenv.cfg").touch()
    return python


def add_torch(folder):
    executable(folder / "torch/__init__.py", "")
    sys.path.append(str(folder))


def other_on_path(examined):
    survey = interpreter.Survey(str(examined), "3.11.0", str(examined.parents[1]), (), {}, (), (), True)
    return interpreter.describe(survey).other_on_path


@pytest.fixture
def run_from(monkeypatch):
    """Pretends that envdoctor runs from the interpreter `own`, which has no torch, with these programs on PATH."""

    def pretend(own, *on_path):
        monkeypatch.setattr(sys, "executable", str(own))
        monkeypatch.setattr(sys, "prefix", str(own.parents[1]))
        monkeypatch.setattr(sys, "path", [folder for folder in sys.path if not Path(folder, "torch").exists()])
        monkeypatch.delitem(sys.modules, "torch", raising=False)
        monkeypatch.setenv("PATH", os.pathsep.join(str(program.parent) for program in on_path))

    return pretend


@pytest.fixture(params=ISOLATED)
def isolated(request, tmp_path):
    folder, mark = ISOLATED[request.param]
    python = venv(tmp_path / folder)
    (tmp_path / mark).touch()
    return python


def test_an_isolated_install_looks_past_itself(run_from, isolated, tmp_path):
    active = venv(tmp_path / "active")
    run_from(isolated, isolated, active)
    assert active_python.choose(None) == active_python.choose("python") == str(active)
    assert active_python.search_path() == str(active.parent)
    assert other_on_path(active) is None


def test_a_torch_on_pythonpath_is_the_users(run_from, isolated, tmp_path):
    active = venv(tmp_path / "active")
    run_from(isolated, active)
    add_torch(tmp_path / "modules")
    assert active_python.choose(None) == str(active)


def test_an_isolated_install_with_a_torch_examines_that_and_says_so(run_from, isolated, tmp_path):
    active = venv(tmp_path / "active")
    run_from(isolated, isolated, active)
    add_torch(isolated.parents[1] / "lib")
    assert (active_python.choose(None), other_on_path(isolated)) == (str(isolated), str(active))


@pytest.mark.parametrize("folder", ["env", "archive-v0/env"])
def test_the_users_own_venv_is_examined_even_with_no_torch(run_from, tmp_path, folder):
    own = venv(tmp_path / folder)
    run_from(own, own, executable(tmp_path / "usr/bin/python"))
    assert (active_python.choose(None), other_on_path(own)) == (str(own), None)


@pytest.mark.parametrize("kind", ["script", "link to a program"])
def test_a_shim(run_from, tmp_path, kind):
    own, shim = venv(tmp_path / "own"), executable(tmp_path / "shims/python", "#!/bin/sh")
    if kind != "script":
        shim.unlink()
        shim.symlink_to(executable(tmp_path / "bin/mise"))
    run_from(own, shim)
    assert active_python.choose(None) == str(shim)
    assert other_on_path(venv(tmp_path / "versions/gnn")) is None
    assert other_on_path(executable(tmp_path / "versions/3.11/bin/python")) is None
    assert other_on_path(own) == str(shim), "envdoctor's venv was not activated"


def test_another_real_interpreter_on_the_path(run_from, tmp_path):
    own, system = executable(tmp_path / "conda/bin/python"), executable(tmp_path / "usr/bin/python")
    run_from(own, system)
    assert other_on_path(own) == str(system)
    system.unlink()
    system.symlink_to(own)
    assert other_on_path(own) is None


def test_the_python_call_names_a_deleted_current_folder():
    os.rmdir(os.getcwd())
    with pytest.raises(ResourceError, match="current folder has been deleted"):
        envdoctor.check(quick=True)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """Real pipx and uv, which keep everything in a folder of their own, and our wheel."""
    home = tmp_path_factory.mktemp("tools")
    subprocess.run([sys.executable, "-m", "venv", home / "env"], check=True)
    subprocess.run([home / "env/bin/pip", "install", "-q", "pipx", "uv"], check=True)
    shutil.copytree(ROOT, home / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", home, home / "source"]
    subprocess.run(build, check=True, capture_output=True)
    folders = ["UV_CACHE_DIR", "UV_TOOL_DIR", "UV_TOOL_BIN_DIR", "PIPX_HOME", "PIPX_BIN_DIR", "PIPX_MAN_DIR"]
    variables = {name: home / name for name in folders}
    return {**variables, "TOOLS": home / "env/bin", "WHEEL": next(home.glob("*.whl")), "UV_PYTHON": sys.executable}


@pytest.mark.conda
@pytest.mark.parametrize(
    ("install", "launch"),
    [
        ("true", "$TOOLS/uvx --isolated --from $WHEEL envdoctor"),
        ("$TOOLS/uv tool install $WHEEL", "$UV_TOOL_BIN_DIR/envdoctor"),
        ("$TOOLS/uv tool install $WHEEL", "$TOOLS/uv tool run --offline envdoctor"),
        ("true", "$TOOLS/pipx run --spec $WHEEL envdoctor"),
        ("$TOOLS/pipx install $WHEEL", "$PIPX_BIN_DIR/envdoctor"),
    ],
)
def test_real_isolated_installs_find_the_active_environment(tools, machine, tmp_path, install, launch):
    subprocess.run(["sh", "-c", install], env=command.environment(tools), check=True)
    conda, active = real.environment("old"), real.mix(tmp_path / "venv", "old")
    shim = executable(tmp_path / "shims/python", f'#!/bin/sh\nexec {active}/bin/python "$@"\n')
    launcher = ["sh", "-c", f'{launch} "$@"', "sh"]
    Path("train.py").write_text("import shutil; print(shutil.which('python'))")
    for first, prefix in ((active / "bin", active), (conda / "bin", conda), (shim.parent, active)):
        variables = machine(**tools, PATH=f"{first}:/usr/bin:/bin")
        result = command.check("--quick", command=launcher, env=variables)
        assert (result.facts["python"]["prefix"], result.facts["torch"]["version"][:4]) == (str(prefix), "1.13")
        assert "python-not-on-path" not in [finding["id"] for finding in result.json["findings"]]
        assert command.run("run", "train.py", command=launcher, env=variables).stdout == f"{first}/python\n"


def test_a_venv_whose_python_is_gone_says_where_its_link_leads(user_env):
    user_env.python.unlink()
    user_env.python.symlink_to("/opt/gone/python3")
    done = command.run("check", "--python", user_env.folder)
    assert done.returncode == 2 and "/opt/gone/python3" in done.stderr


@pytest.mark.parametrize(("files", "refuses"), [((), False), (("lib/EXTERNALLY-MANAGED",), True), (("lib/EXTERNALLY-MANAGED", "pyvenv.cfg"), False)])  # fmt: skip
def test_pip_refuses_a_marked_python_and_not_its_venvs(tmp_path, monkeypatch, files, refuses):
    monkeypatch.delenv("PIP_BREAK_SYSTEM_PACKAGES", raising=False)
    for name in ("bin/python", *files):
        executable(tmp_path / name)
    survey = Survey(str(tmp_path / "bin/python"), "3.11.2", str(tmp_path), [str(tmp_path / "lib")], {}, [], [], True)
    assert interpreter.describe(survey).externally_managed == refuses


def stray_commands(prefix):
    return [(each.name, each.python, each.python_exists) for each in commands.stray(str(prefix))]


@pytest.mark.parametrize("name", ["gnn", "my envs/gnn"])
def test_the_commands_of_a_copied_or_moved_environment_start_the_old_python(tmp_path, name):
    first, uv = tmp_path / name, Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, first], check=True)
    [wheel] = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or Path(ensurepip.__file__).parent).rglob("pip-*.whl")
    subprocess.run([uv, "pip", "install", "--quiet", "--no-cache", "--python", first, wheel], check=True)
    (tmp_path / "link").symlink_to(first)
    assert stray_commands(first) == stray_commands(tmp_path / "link") == []

    copy = shutil.copytree(first, tmp_path / "copy", symlinks=True)
    assert stray_commands(copy) == [("pip", f"{first}/bin/python", True)]
    first.rename(tmp_path / "moved")
    assert stray_commands(tmp_path / "moved") == [("pip", f"{first}/bin/python", False)]


@pytest.mark.parametrize(
    ("first_lines", "mark"),
    [
        ("#!/usr/bin/env python3\n", "conda-meta"),
        ("""#!/bin/sh\n'''exec' "$(dirname -- "$(realpath -- "$0")")"/'python' "$0" "$@"\n""", "pyvenv.cfg"),
        ("#!/usr/bin/python3\n", "share"),
    ],
    ids=["conda-pack", "a relocatable venv", "the system's"],
)
def test_a_command_that_follows_its_environment_is_not_stray(tmp_path, first_lines, mark):
    executable(tmp_path / "bin/torchrun", first_lines)
    (tmp_path / mark).touch()
    assert stray_commands(tmp_path) == []
