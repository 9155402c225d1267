"""How the source of a build is verified, fetched and copied."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from envdoctor.repair.actions import Build
from envdoctor.repair.building import copying
from envdoctor.repair.building.sources import Sources
from envdoctor.repair.building.toolchain import Obstacle
from envdoctor.repair.installers import for_wheels
from envdoctor.repair.installers.answers import Unreachable
from envdoctor.repair.tools import Tools

from .support.evidence import HEALTHY
from .support.files import read, write


@pytest.fixture(autouse=True)
def _own_cache_and_git(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    settings = '[protocol "file"]\nallow = always\n[user]\nname = test\nemail = test@example.org\n'
    (tmp_path / "gitconfig").write_text(settings)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout.strip()


def repository(folder, files, **submodules):
    git(write(folder, files), "init")
    for path, url in submodules.items():
        git(folder, "submodule", "add", url, path)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")
    return folder


def test_a_copy_leaves_out_data_and_old_builds(tmp_path):
    kept = ["setup.py", "lab/__init__.py", "lab/weights/small.pth", "src/build/rules.h", "lib/libvendor.so"]
    left = ["build/temp/a.o", "lab.egg-info/PKG-INFO", "output/last.ckpt", "venv/pyvenv.cfg", "venv/lib/x.py"]
    left += [f"data/labels/{number}.txt" for number in range(501)]
    root = write(tmp_path / "project", dict.fromkeys(kept + left, ""))
    (root / "alias").symlink_to(root / "src")
    (tmp_path / "copy").mkdir()
    copying.copy_tree(str(root), str(tmp_path / "copy"))
    assert {name for name in read(tmp_path / "copy") if not name.startswith("alias")} == set(kept)
    assert (tmp_path / "copy/alias").resolve() == tmp_path / "copy/src"


@pytest.fixture
def sources(tmp_path):
    return Sources(HEALTHY, for_wheels(HEALTHY.python, Tools(tempfile.mkdtemp(dir=tmp_path))))


def test_empty_submodules_are_fetched_in_the_copy_alone(tmp_path, sources):
    inner = repository(tmp_path / "glm", {"glm.h": ""})
    ops = repository(tmp_path / "ops", {"setup.py": ""}, glm=inner)
    upstream = repository(tmp_path / "upstream", {"train.py": ""}, ops=ops, viewer=inner)
    git(tmp_path, "clone", upstream, "clone")
    clone, before = tmp_path / "clone", read(tmp_path / "clone")
    build = Build("ops", str(clone / "ops"), clone=str(clone))
    sources.verify(build)
    copy = Path(sources.get(build).folder)
    assert (copy / "glm/glm.h").exists() and not os.listdir(copy.parent / "viewer")
    assert sources.copy_of(str(clone)) == str(copy.parent) and sources.copy_of(str(inner)) == str(inner)
    assert git(copy.parent, "rev-parse", "HEAD") == git(clone, "rev-parse", "HEAD")
    assert read(clone) == before


def test_an_archive_with_empty_submodules_is_an_obstacle(tmp_path, sources):
    root = write(tmp_path / "zip", {".gitmodules": '[submodule "ops"]\npath = ops\nurl = ../ops'})
    (root / "ops").mkdir()
    with pytest.raises(Obstacle, match="git clone --recursive"):
        sources.verify(Build("ops", str(root / "ops"), clone=str(root)))


def test_what_a_setup_reaches_up_to_is_copied(tmp_path, sources):
    root = write(tmp_path / "tree", {"include/a.h": "", "python/setup.py": "include_dirs = ['../include']"})
    assert Path(sources.get(Build("lab", str(root / "python"))).folder, "../include/a.h").exists()


def test_a_git_source_is_verified_and_records_its_commit(tmp_path, sources):
    upstream = repository(tmp_path / "upstream", {"lib/setup.py": ""})
    git(upstream, "tag", "v1")
    with pytest.raises(Obstacle, match="no branch or tag v2"):
        sources.verify(Build("lab", f"git+{upstream.as_uri()}@v2"))
    build = Build("lab", f"git+{upstream.as_uri()}@v1#subdirectory=lib")
    sources.verify(build)
    folder, origin = sources.get(build)
    vcs = {"vcs": "git", "commit_id": git(upstream, "rev-parse", "HEAD"), "requested_revision": "v1"}
    assert os.listdir(folder) == ["setup.py"]
    assert origin == {"url": upstream.as_uri(), "vcs_info": vcs, "subdirectory": "lib"}


def test_a_host_that_does_not_answer_is_no_obstacle(sources, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with socket.socket() as closed, pytest.raises(Unreachable, match=r"^127\.0\.0\.1$"):
        closed.bind(("127.0.0.1", 0))
        sources.verify(Build("lab", f"git+http://me:secret@127.0.0.1:{closed.getsockname()[1]}/lab.git"))
