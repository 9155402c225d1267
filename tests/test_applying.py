"""An environment comes through a rehearsal, a failure, a kill and an undo exactly as it was."""

import contextlib
import errno
import hashlib
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import venv
import zipfile
from pathlib import Path

import psutil
import pytest

import envdoctor
from envdoctor.gather.install.fix_record import busy, interrupted
from envdoctor.model.errors import ResourceError, UsageError
from envdoctor.model.facts import Python
from envdoctor.repair.applying import guard, snapshot
from envdoctor.repair.applying.guard import Guard, prefix_of, refusal
from envdoctor.repair.tools import Tools

from .support import real

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
LARGE = 300_000


def state(folder):
    """Every path's mode, time and contents, but for envdoctor's own folder."""
    found = {}
    for path in folder.rglob("*"):
        if ".envdoctor" not in path.relative_to(folder).parts:
            held = os.readlink(path) if path.is_symlink() else path.is_file() and hash(path.read_bytes())
            found[str(path.relative_to(folder))] = (path.lstat().st_mode, path.lstat().st_mtime_ns, held)
    return found


def write(path, text="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def wheel(folder, version, name="tiny"):
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    files = {
        "tiny/__init__.py": f"def main(): print({version}, __file__)",
        "tiny/ops.so": "\0" + str(version) * LARGE,
        f"{name}-{version}.data/data/notes/{version}.txt": "beside bin and lib",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntiny = tiny:main\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in {**files, f"{info}/RECORD": "".join(f"{each},,\n" for each in files)}.items():
            archive.writestr(member, text)
    return str(path)


@pytest.fixture
def tools(tmp_path):
    return Tools(str(tmp_path))


@pytest.fixture
def env(tmp_path):
    prefix = tmp_path / "my env"
    venv.create(prefix, symlinks=True)
    write(prefix / SITE / "old/__init__.py")
    write(prefix / SITE / "old/ops.so", "\0" * LARGE)
    write(prefix / SITE / "easy-install.pth", "# one\n")
    (prefix / SITE / "old/empty").mkdir()
    (prefix / SITE / "old/link").symlink_to("ops.so")
    return prefix


def python_of(prefix):
    return Python(str(prefix / "bin/python"), prefix=str(prefix))


def upgrade(prefix):
    shutil.rmtree(prefix / SITE / "old")
    write(prefix / SITE / "new/__init__.py")
    write(prefix / SITE / "easy-install.pth", "# two\n")
    write(prefix / "bin/new")


def apply(prefix, tools, change=upgrade):
    with Guard(str(prefix), tools) as held, held.transaction():
        change(prefix)


def undo(prefix, tools):
    with Guard(str(prefix), tools) as held:
        return held.undo()


def rehearse_apply_and_undo(prefix, tools, install, shows):
    before = state(prefix)
    with Guard(str(prefix), tools) as held:
        with held.rehearsal(python_of(prefix)) as copy:
            assert shows(Path(copy.prefix)).startswith(f"1 {copy.prefix}")
            install(Path(copy.prefix), 2)
            assert shows(Path(copy.prefix)).startswith(f"2 {copy.prefix}")
        assert state(prefix) == before
        with held.transaction():
            install(prefix, 2)
    assert shows(prefix).startswith("2 ")
    undo(prefix, tools)
    assert state(prefix) == before
    assert not (prefix / ".envdoctor").exists()


def test_pip(env, tools, tmp_path):
    def install(prefix, version):
        pip = [sys.executable, "-m", "pip", "--python", str(prefix / "bin/python")]
        tools.run("", [*pip, "install", "--no-index", wheel(tmp_path, version)])

    install(env, 1)
    rehearse_apply_and_undo(env, tools, install, lambda prefix: tools.run("", [str(prefix / "bin/tiny")]))


@pytest.mark.conda
@pytest.mark.parametrize("mode", ["hardlink", "copy"])
def test_uv_with_two_packages_that_have_the_same_file(tools, tmp_path, monkeypatch, mode):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_LINK_MODE", mode)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def install(prefix, version):
        tools.run("", ["uv", "pip", "install", "--offline", "--python", str(prefix / "bin/python"), wheel(tmp_path, version, f"tiny{version}")])  # fmt: skip

    tools.run("", ["uv", "venv", "--python", sys.executable, str(tmp_path / "uv")])
    install(tmp_path / "uv", 1)
    rehearse_apply_and_undo(tmp_path / "uv", tools, install, lambda prefix: tools.run("", [str(prefix / "bin/tiny")]))


@pytest.mark.conda
@pytest.mark.parametrize("conda", [each for each in ("conda", "mamba") if shutil.which(each)] + ["micromamba"])
def test_conda(tools, tmp_path, monkeypatch, conda):
    prefix, channel = tmp_path / "conda", tmp_path / "channel"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path / "root"))
    monkeypatch.setenv("CONDA_PKGS_DIRS", str(tmp_path / "pkgs"))
    packages = {}
    (channel / "noarch").mkdir(parents=True)
    for version in "12":
        index = {"name": "tiny", "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
        files = {"bin/tiny": f'#!/bin/sh\necho {version} "$0"', "bin/.tiny-post-link.sh": 'echo linked >> "$PREFIX/lib/log"', "lib/tiny.so": "\0" + version * LARGE, "targets/x": version}  # fmt: skip
        paths = [
            {
                "_path": name,
                "path_type": "hardlink",
                "size_in_bytes": len(text),
                "sha256": hashlib.sha256(text.encode()).hexdigest(),
            }
            for name, text in files.items()
        ]
        info = {"info/index.json": json.dumps(index), "info/files": "\n".join(files), "info/paths.json": json.dumps({"paths": paths, "paths_version": 1})}  # fmt: skip
        path = channel / f"noarch/tiny-{version}-0.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for name, text in {**files, **info}.items():
                write(tmp_path / version / name, text)
                (tmp_path / version / name).chmod(0o755)
                archive.add(tmp_path / version / name, name)
        packages[path.name] = {
            **index,
            "size": path.stat().st_size,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        }
    write(channel / "noarch/repodata.json", json.dumps({"info": {"subdir": "noarch"}, "packages": packages}))

    def install(where, version, verb="install"):
        tools.run("", [conda, verb, "-y", "-p", str(where), "--override-channels", "-c", channel.as_uri(), f"tiny={version}"])  # fmt: skip

    install(prefix, 1, "create")
    rehearse_apply_and_undo(prefix, tools, install, lambda where: tools.run("", [str(where / "bin/tiny")]))
    assert ".envdoctor" not in (tmp_path / ".conda/environments.txt").read_text()


@pytest.mark.conda
def test_the_copy_of_a_conda_environment_runs_as_itself(tools, tmp_path):
    prefix = tmp_path / "conda"
    shutil.copytree(real.HOME / "python310", prefix, symlinks=True)
    with Guard(str(prefix), tools) as held, held.rehearsal(python_of(prefix)) as copy:
        said = tools.run("", [copy.executable, "-c", "import ssl, sys; print(sys.prefix, ssl.__file__, sep='\\n')"])
    assert [line.startswith(copy.prefix) for line in said.splitlines()] == [True, True]


def test_no_path_in_the_copy_leads_back(env, tools, tmp_path, monkeypatch):
    (tmp_path / "alias").symlink_to(env)
    (env / SITE / "absolute").symlink_to(tmp_path / "alias" / SITE / "old")
    write(env / SITE / "paths.pth", f"{tmp_path}/alias/{SITE}/old\n{env}/src\n../../../../beside\n")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{env}/lib:/usr/lib")
    before = state(env)
    with Guard(str(tmp_path / "alias"), tools) as held, held.rehearsal(python_of(tmp_path / "alias")) as copy:
        site = Path(copy.prefix, SITE)
        assert (site / "paths.pth").read_text().splitlines() == [f"{site}/old", f"{env}/src", f"{tmp_path}/beside"]
        assert os.environ["LD_LIBRARY_PATH"] == f"{copy.prefix}/lib:/usr/lib"
        assert (site / "old/ops.so").samefile(env / SITE / "old/ops.so")
        for name in ("absolute/__init__.py", "easy-install.pth", "../../../pyvenv.cfg"):
            (site / name).write_text("in place")
    assert (state(env), os.environ["LD_LIBRARY_PATH"]) == (before, f"{env}/lib:/usr/lib")


def test_a_plan_that_writes_through_a_link_to_the_users_folder_is_refused(env, tools, tmp_path):
    write(tmp_path / "source/mine.py", "mine")
    (env / SITE / "linked").symlink_to(tmp_path / "source")
    with Guard(str(env), tools) as held:
        with held.rehearsal(python_of(env)) as copy:
            write(Path(copy.prefix, SITE, "linked/mine.py"), "theirs")
        with pytest.raises(UsageError, match="through the link"), held.transaction():
            pass
    assert (tmp_path / "source/mine.py").read_text() == "mine"


def mutate(prefix, chance):
    for number in range(12):
        paths = sorted(path for path in (prefix / SITE).rglob("*"))
        path = chance.choice(paths) if paths and chance.random() < 0.8 else prefix / SITE / f"made{number}"
        kind = chance.choice(["remove", "file", "folder", "link", "mode", "time", "rewrite", "move"])
        plain = path.exists() and not path.is_symlink()
        if kind in ("remove", "file", "folder", "link"):
            shutil.rmtree(path) if plain and path.is_dir() else path.unlink(missing_ok=True)
        if kind == "file":
            write(path, "\0" * chance.choice([1, LARGE]))
        elif kind == "folder":
            write(path / "inner/file")
        elif kind == "link":
            path.symlink_to(chance.choice(["nowhere", prefix / "bin/activate"]))
        elif kind == "mode" and plain:
            path.chmod(chance.choice([0o700, 0o775]))
        elif kind == "time" and plain and path.stat().st_size < LARGE:
            os.utime(path, (5, 5))
        elif kind == "rewrite" and plain and path.is_file() and path.stat().st_size < LARGE:
            was = path.stat()
            path.write_bytes(chance.randbytes(was.st_size))
            os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
        elif kind == "move" and plain:
            path.rename(prefix / SITE / f"moved{chance.random()}")


@pytest.mark.parametrize("links", [True, False])
def test_any_change_is_rolled_back_and_undone_exactly(env, tools, monkeypatch, links):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links here")

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    for seed in range(12):
        chance, before = random.Random(seed), state(env)
        with pytest.raises(KeyboardInterrupt), Guard(str(env), tools) as held, held.transaction():
            mutate(env, chance)
            raise KeyboardInterrupt
        assert state(env) == before, seed
        apply(env, tools, lambda prefix, chance=chance: mutate(prefix, chance))
        undo(env, tools)
        assert state(env) == before, seed
        mutate(env, chance)


def killed_at(step, work):
    """Runs `work` in a fork that is killed just before its nth change to a file. False if there were fewer."""
    if not (pid := os.fork()):
        steps = itertools.count()

        def count(event, _):
            if event.startswith("os.") and event not in ("os.listdir", "os.scandir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_of_an_apply_an_undo_or_a_recovery(env, tools):
    before = state(env)

    def both():
        apply(env, tools)
        undo(env, tools)

    for step in itertools.count():
        if not killed_at(step, both):
            break
        killed_at(step % 30, lambda: Guard(str(env), tools).__enter__())
        with contextlib.suppress(UsageError):
            undo(env, tools)
        assert state(env) == before, step
        assert not interrupted(str(env)) and not (env / ".envdoctor").exists()
    assert step > 50


def die_while_applying(env, tools, last=None):
    if not (pid := os.fork()):
        with Guard(str(env), tools) as held, held.transaction():
            upgrade(env)
            if last:
                last()
            os._exit(0)
    os.waitpid(pid, 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_installer_that_outlives_a_kill_is_ended_before_the_restore(env, tools, tmp_path):
    before = state(env)
    script = (
        "import subprocess; print(subprocess.Popen(['sleep', '60'], start_new_session=True, stdout=-3, stderr=-3).pid)"
    )
    die_while_applying(env, tools, lambda: write(tmp_path / "pid", tools.run("", [sys.executable, "-c", script])))
    orphan = psutil.Process(int((tmp_path / "pid").read_text()))
    assert interrupted(str(env))
    with Guard(str(env), tools) as held, contextlib.suppress(psutil.NoSuchProcess):
        assert held.recovered and state(env) == before
        assert orphan.status() == psutil.STATUS_ZOMBIE


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_check_tells_of_a_killed_apply_and_not_of_one_under_way(tools, tmp_path):
    prefix = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)

    def is_told():
        report = envdoctor.check(quick=True, python=prefix / "bin/python")
        return "fix-interrupted" in [finding.id for finding in report.findings]

    if not (pid := os.fork()):
        with Guard(str(prefix), tools) as held, held.transaction():
            os._exit(0)
    os.waitpid(pid, 0)
    assert is_told()
    with Guard(str(prefix), tools) as held, held.transaction():
        assert not is_told()
    assert not is_told()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_what_the_user_wrote_after_a_kill_is_kept(env, tools, monkeypatch):
    monkeypatch.setattr(guard, "_KILLED_WITHIN", 10**8)
    die_while_applying(env, tools)
    time.sleep(0.2)
    write(env / "bin/train.sh")
    write(env / SITE / "patch.py", "mine")
    with Guard(str(env), tools) as held:
        assert Path(held.set_aside, SITE, "patch.py").read_text() == "mine"
    assert (env / "bin/train.sh").exists() and (env / SITE / "old").exists() and not (env / "bin/new").exists()


def test_a_second_ctrl_c_does_not_stop_the_restore(env, tools, monkeypatch, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    before, move = state(env), snapshot._move
    monkeypatch.setattr(snapshot, "_move", lambda *paths: (signal.raise_signal(signal.SIGINT), move(*paths)))
    with pytest.raises(KeyboardInterrupt), Guard(str(env), tools) as held, held.transaction():
        upgrade(env)
        signal.raise_signal(signal.SIGINT)
    assert state(env) == before


@pytest.mark.slow
def test_a_full_disk(env, tools, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=False).returncode:
        pytest.skip("cannot mount a tmpfs")
    try:
        prefix = shutil.copytree(env, disk / "env", symlinks=True)
        before = state(prefix)
        with pytest.raises(OSError, match="No space"):
            apply(prefix, tools, lambda _: (upgrade(prefix), write(prefix / SITE / "huge", "x" * 2**23)))
        assert state(prefix) == before
        apply(prefix, tools)
        with pytest.raises(OSError, match="No space"):
            write(disk / "other", "x" * 2**23)
        undo(prefix, tools)
        assert state(prefix) == before
        write(prefix / SITE / "text", "x" * 2**21)
        with pytest.raises(ResourceError, match="Nothing was changed"), Guard(str(prefix), tools) as held:
            held.rehearsal(python_of(prefix)).__enter__()
        assert not (prefix / ".envdoctor").exists()
    finally:
        subprocess.run(["umount", disk], check=True)


def test_two_paths_to_one_environment_share_the_lock(env, tools, tmp_path):
    (tmp_path / "alias").symlink_to(env)
    with Guard(str(env), tools) as held, held.transaction():
        assert busy(str(tmp_path / "alias")) and not interrupted(str(env))
        with pytest.raises(ResourceError, match="Another envdoctor"):
            undo(tmp_path / "alias", tools)
    assert not busy(str(env)) and not (env / ".envdoctor").exists()


def test_only_the_last_apply_is_undone_and_a_failed_one_does_not_count(env, tools):
    apply(env, tools, lambda _: write(env / "bin/first"))
    before = state(env)
    apply(env, tools)
    with pytest.raises(FileNotFoundError):
        apply(env, tools)
    assert len(os.listdir(env / ".envdoctor/last/files")) == 3
    undo(env, tools)
    assert state(env) == before
    with pytest.raises(UsageError, match="nothing to undo"):
        undo(env, tools)


def test_undo_keeps_later_packages_and_refuses_to_lose_an_edit(env, tools):
    apply(env, tools)
    write(env / SITE / "later/__init__.py")
    write(env / SITE / "new/__pycache__/__init__.cpython-311.pyc")
    write(env / SITE / "new/__init__.py", "edited since")
    with pytest.raises(UsageError, match=r"new/__init__\.py changed after"):
        undo(env, tools)
    (env / SITE / "new/__init__.py").unlink()
    undo(env, tools)
    assert sorted(os.listdir(env / SITE)) == ["easy-install.pth", "later", "old"]


def test_the_users_files_and_other_environments_are_left_alone(env, tools):
    theirs = [env / name for name in ("train.py", "lib/model.py", "envs/a/bin/x", "pkgs/x", "share/venv/pyvenv.cfg")]
    for path in theirs:
        write(path)
    apply(env, tools, lambda _: (upgrade(env), [write(path, "edited meanwhile") for path in theirs]))
    undo(env, tools)
    assert {path.read_text() for path in theirs} == {"edited meanwhile"} and (env / SITE / "old").exists()


def test_protected_files_come_back_and_new_ones_go(env, tools, tmp_path):
    write(tmp_path / "project/ops.so", "old")
    before = state(tmp_path / "project")
    with Guard(str(env), tools) as held:
        with held.transaction() as transaction:
            for name in ("ops.so", "made/new.so", "ops.so"):
                transaction.protect(str(tmp_path / "project" / name))
                write(tmp_path / "project" / name, "built")
        held.undo()
    assert state(tmp_path / "project") == before


def test_a_large_binary_that_is_rewritten_in_place_is_named(env, tools):
    apply(env, tools, lambda _: write(env / SITE / "old/ops.so", "in place"))
    with pytest.raises(ResourceError, match=r"rewritten in place: .*ops\.so"):
        undo(env, tools)


def test_which_environments_may_be_changed(env, tmp_path, monkeypatch):
    write(tmp_path / "shims/python")
    assert prefix_of(str(tmp_path / "shims/python")) is None
    assert prefix_of(str(env / "bin/python-that-is-gone")) == str(env)
    assert refusal(python_of(env)) is None
    assert "system Python" in refusal(Python("/usr/bin/python3", prefix="/usr"))
    monkeypatch.setattr(os, "access", lambda path, _: not path.endswith("site-packages"))
    assert "cannot write" in refusal(python_of(env))


def test_a_program_dies_with_the_envdoctor_that_started_it():
    script = "from envdoctor.repair.tools import Tools; Tools('').run('', ['sh', '-c', 'echo $$; exec sleep 60'], on_line=print)"
    with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE) as doctor:
        program = psutil.Process(int(doctor.stdout.readline()))
        doctor.kill()
    deadline = time.monotonic() + 20
    with contextlib.suppress(psutil.NoSuchProcess):
        while program.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)
