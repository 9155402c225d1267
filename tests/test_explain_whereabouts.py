"""With a check, `explain` looks for what is missing in this machine's files. Each log is that of a real failure."""

import json
import os
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from envdoctor.explain.weighing import weigh
from envdoctor.gather import whereabouts
from envdoctor.gather.disk import names_in
from envdoctor.probes.worker.results import Survey

from .explain_logs import diagnosed
from .support import command

SETUP = "from setuptools import Extension, setup\nsetup(name='a', ext_modules=[Extension({!r}, ['a.c'])])"
SUBMODULE = '[submodule "a"]\n\tpath = third_party/Fast-Ops\n\turl = ../a\n'
RECORDED = {
    "site/kit-1.2.dist-info/METADATA": "Name: kit\nVersion: 1.2\n",
    "site/kit-1.2.dist-info/RECORD": "kit-1.2.dist-info/METADATA,,\nkit/__init__.py,,\n",
}
PYTHON = f"{sys.executable} -S"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a clone and a site-packages beside it, and runs the clone's tools/train.py from its root."""
    site = tmp_path / "site-packages"

    def write(script, files):
        for name, text in {".git/HEAD": "", "tools/train.py": script, **files}.items():
            path = site / name[5:] if name.startswith("site/") else tmp_path / "clone" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("-> "):
                path.symlink_to(text[3:])
            else:
                path.write_text(text)
        monkeypatch.chdir(tmp_path / "clone")
        monkeypatch.setenv("PYTHONPATH", str(site))
        return run(f"{PYTHON} tools/train.py").stderr

    return write


def run(commands):
    return subprocess.run(["bash", "-c", commands], capture_output=True, text=True, check=False)


def seen(log):
    """The kind of sighting, and the first cause."""
    names_in.cache_clear()
    survey = Survey("python", "3", "", [os.getcwd(), os.environ["PYTHONPATH"]], {}, EXTENSION_SUFFIXES, [], True)
    found = diagnosed(log)
    sighting = found.lost and whereabouts.find(survey, found.lost, os.getcwd())
    return (sighting.kind, weigh(found, None, sighting).causes[0]) if sighting else (None, None)


@pytest.mark.parametrize(
    ("script", "files", "kind", "words"),
    [
        ("import fast_ops", {".gitmodules": SUBMODULE}, "empty-submodule", "git -C . submodule update"),
        ("import fastops", {"ops/a/setup.py": SETUP.format("fastops._C")}, "never-built", "isolation ./ops/a"),
        ("import fastops", {"setup.py": SETUP.format("fastops._C")}, "never-built", "isolation -e ."),
        ("import rasterizer", {".gitmodules": SUBMODULE.replace("Fast-Ops", "depth-rasterizer")}, "empty-submodule", "depth"),
        ("import kernels", {"ops/kernels.pyx": "", "ops/setup.py": ""}, "never-built", "cd ./ops\n"),
        ("import kernels", {"tools/kernels.cpython-36m-x86_64-linux-gnu.so": ""}, "never-built", "another Python"),
        ("from kit import region", {"tools/kit/__init__.py": "", "tools/kit/region.pyx": "", "setup.py": ""}, "never-built", "kit.region is compiled"),
        ("open('cfg/a-b.py')", {"cfg/a_b.py": ""}, "file-is-elsewhere", "at ./cfg/a_b.py"),
        ("import utils.a", {"tools/utils.py": "", "utils/a.py": ""}, "hidden-beside-the-script", "Rename one"),
        ("import model_FPNet", {"tools/model_PFNet.py": ""}, "module-misspelt", "import model_PFNet"),
        ("import Engine", {"tools/engine.py": ""}, "module-misspelt", "import engine"),
        ("from kit.a import Dial", {"site/kit/__init__.py": "", "site/kit/a.py": "", "site/kit/b.py": "class Dial: ..."}, "name-is-elsewhere", "from kit.b import Dial"),
        ("from kit.old import turn", {"site/kit/__init__.py": "", "site/kit/_b.py": "def turn(): ...", "site/kit/c/d.py": "def turn(): ..."}, "name-is-elsewhere", "from kit.c.d import turn"),
        ("import kit\nkit.turn()", {"site/kit/__init__.py": "", "site/kit/b.py": "def turn(): ..."}, "name-is-elsewhere", "from kit.b import turn"),
        ("from kit.old import turn", {"site/kit/__init__.py": "from ._b import turn", "site/kit/_b.py": "def turn(): ..."}, "name-is-elsewhere", "from kit import turn"),
        ("import kit.a", {"tools/kit.py": "", "site/kit/__init__.py": "", "site/kit/a.py": ""}, "hides-the-installed", "Rename ./tools/kit.py"),
        ("import kit", RECORDED, "files-are-gone", '--no-deps "kit==1.2"'),
        ("from scene import GaussianModel", {"tools/scene.py": "class GausianModel: ..."}, "name-misspelt", "write GausianModel"),
        ("open('data/kitti/a.txt')", {"data/kitti": "-> ../kitti"}, "broken-link", "./data/kitti is a link"),
        ("open('data/kitti/a.txt')", {"data/KITTI/a.txt": ""}, "file-is-elsewhere", "at ./data/KITTI/a.txt"),
        ("open('data/kitti/train/a.txt')", {"data/kitti/kitti/train/a.txt": ""}, "file-is-elsewhere", "kitti/kitti/train"),
        ("open('data/kitti/a.txt')", {"data/a.txt": ""}, "file-is-elsewhere", "at ./data/a.txt"),
        ("open('data/kitti/a.txt')", {"data/kitti.zip": ""}, "not-unpacked", "./data/kitti.zip"),
    ],
)  # fmt: skip
def test_the_files_show_the_cause(project, script, files, kind, words):
    found, cause = seen(project(script, files))
    assert (found, cause.state) == (kind, "possible" if kind.endswith(("misspelt", "elsewhere")) else "confirmed")
    assert words in f"{cause.summary}\n{cause.fix}"


@pytest.mark.parametrize(
    ("script", "files", "kind"),
    [
        ("import engine", {"lib/engine.py": ""}, "not-on-the-path"),
        ("from engine import a", {"lib/engine/demo.py": "", "lib/engine/engine/a.py": ""}, "not-on-the-path"),
        ("import kit", {"kit/__init__.py": "", f"kit/_C{EXTENSION_SUFFIXES[0]}": "", "setup.py": SETUP.format("kit._C")}, "not-on-the-path"),
        ("from clone import a", {"demo.py": "", "clone/a.py": ""}, "not-on-the-path"),
        ("import engine.a", {"engine/a.py": ""}, "not-on-the-path"),
        ("import kit.a", {"kit/__init__.py": "", "kit/a.py": "", "site/kit/__init__.py": ""}, "hidden-by-another"),
        ("open('cfgs/a.yaml')", {"tools/cfgs/a.yaml": ""}, "run-from-another-folder"),
    ],
)  # fmt: skip
def test_following_the_commands_ends_the_error(project, script, files, kind):
    found, cause = seen(project(script, files))
    commands = [line for line in cause.fix.splitlines() if line.startswith("  ")]
    again = run("\n".join([*commands, f"{PYTHON} {Path('tools/train.py').resolve()}"]))
    assert (found, again.stderr) == (kind, "")


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("import engine", {}),
        ("import kit.a", {"tools/kit.py": "", "site/kit/__init__.py": ""}),
        ("import kit.b", RECORDED | {"site/kit/__init__.py": ""}),
        ("import open3d", {"viewer/backends/open3d.py": ""}),
        ("import open3d", {"tools/open3d_.py": ""}),
        ("import trainx", {}),
        ("import model_v2", {"tools/model_v1.py": ""}),
        ("from scene import Qwen3Model", {"tools/scene.py": "class Qwen2Model: ..."}),
        ("import carla", {"envs/carla.py": "import carla\n"}),
        ("import habitat_sim", {"tests/mocks/habitat_sim.py": ""}),
        ("import torch", {"docker/torch/a.py": "", "docker/setup.py": ""}),
        ("import torchvision", {".gitmodules": SUBMODULE.replace("Fast-Ops", "torchvision-cpp")}),
        ("import cv2", {"old/cv2.cpython-36m-x86_64-linux-gnu.so": "", "setup.py": ""}),
        ("open('results/config.json', 'w')", {"config.json": ""}),
        ("import shutil\nshutil.copy('config.json', 'results/config.json')", {"config.json": ""}),
        ("import subprocess\nsubprocess.run(['no-colmap'])", {"third/no-colmap/a.py": ""}),
        ("open('data/unlabeled/a.png')", {"data/labeled/a.png": ""}),
        ("import fast_ops", {".gitmodules": SUBMODULE, "third_party/Fast-Ops/README": ""}),
        ("import fastops", {"ops/setup.py": SETUP.format("otherops._C")}),
        ("from kit.a import Dial", {"site/kit/__init__.py": "", "site/kit/a.py": "", "site/kit/tests/b.py": "class Dial: ..."}),
        ("from kit.a import Dial", {"site/kit/__init__.py": "", "site/kit/a.py": "import kit.b\nclass Dial: ...", "site/kit/b.py": "from kit.a import Dial"}),
        ("import kit", {"site/kit/__init__.py": "from kit.a import Dial", "site/kit/a.py": "", "site/kit/b.py": "class Dial: ..."}),
        ("open('data/frame_0007.bin')", {"data/frame_0008.bin": ""}),
        ("open('runs/scene_0007/a.bin')", {"runs/scene_0008/a.bin": ""}),
        ("open('runs/last.pt')", {"runs/a/last.pt": "", "runs/b/last.pt": ""}),
        ("open('data/val/a.txt')", {"data/train/a.txt": ""}),
    ],
)  # fmt: skip
def test_a_coincidence_is_not_taken_for_the_cause(project, script, files):
    log = project(script, files)
    assert "Error" in log and seen(log) == (None, None)


NET = "class Net:\n    def __init__(self, width, dropout=0):\n        self.width = width\n    def setup(self):\n        self.head = 1\n"
KIT = RECORDED | {"site/kit/__init__.py": "from kit.a import Net", "site/kit/a.py": NET}


@pytest.mark.parametrize(
    ("call", "files", "kind", "words"),
    [
        ("Net(1, depth=2)", {"tools/kit.py": NET}, "function-of-the-project", "own Net(width, dropout), at ./tools/kit.py:2"),
        ("Net(1, drop_out=2)", {"tools/kit.py": NET}, "function-of-the-project", "Write dropout for drop_out"),
        ("Net()", {"tools/kit.py": NET}, "function-of-the-project", "Pass width in `Net()`"),
        ("Net(1, 2, 3)", {"tools/kit.py": NET}, "function-of-the-project", "Make `Net(1, 2, 3)` and"),
        ("Net(1).setup(2)", {"tools/kit.py": NET}, "function-of-the-project", "Net.setup()"),
        ("Net(1, depth=2)", KIT, "function-of-a-package", "Net(width, dropout) of the installed kit 1.2"),
        ("Net(1, depth=2)", KIT | {"old/net.py": NET}, "function-of-a-package", "kit 1.2"),
        ("Net(1).head", {"tools/kit.py": NET}, "attribute-set-elsewhere", "sets head at ./tools/kit.py:5"),
        ("Net(1).layers", {"tools/kit.py": NET}, "attribute-never-set", "it never sets layers"),
        ("Net.setup()", {"tools/kit.py": NET}, "function-of-the-project", "Make an object of it first"),
        ("Net(1).norm(1)", {"tools/kit.py": NET + "    def norm(x): ..."}, "function-of-the-project", "@staticmethod"),
        ("Net(1, 2)", {"tools/kit.py": NET.replace("width, drop", "width, *, drop")}, "function-of-the-project", "Net(width, *, dropout)"),
        ("Net(1, depth=2)", {"tools/kit.py": NET, "old/net.py": NET}, "function-of-the-project", "./tools/kit.py:2"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("names_the_class", [True, False])
def test_the_definition_tells_a_mistake_from_a_version(project, call, files, kind, words, names_the_class):
    log = project(f"from kit import Net\n{call}", files)
    found, cause = seen(log if names_the_class else log.replace("Error: Net.", "Error: "))  # as before Python 3.10
    assert found == kind and words in cause.summary + cause.fix
    assert cause.id == ("package-versions" if kind == "function-of-a-package" else "code-mistake")


@pytest.mark.parametrize(
    ("call", "files"),
    [
        ("Net(1).head", KIT),
        ("Net.head", {"tools/kit.py": NET}),
        ("Net(1).widths", {"tools/kit.py": NET}),
        ("Net(1).layer_3", {"tools/kit.py": NET + "        setattr(self, f'layer_{1}', 1)"}),
        ("net = Net(1)\nnet.layers\nnet.layers = 1", {"tools/kit.py": NET}),
        ("import other\nmodel = other.Net(1)\nmodel.head", {"tools/kit.py": NET, "site/other/__init__.py": NET}),
        ("Net(1).head", KIT | {"old/net.py": NET}),
        ("Net(1).depth", {"tools/kit.py": "import base\n" + NET.replace("Net:", "Net(base.Base):"), "site/base.py": "class Base: ..."}),
        ("Net(1, depth=2)", {"site/kit/__init__.py": "from other import Net", "site/other/__init__.py": NET, "old/net.py": NET.replace("dropout", "depth")}),
        ("Net(1, depth=2)", {"site/kit/__init__.py": "from other import Net", "site/other/__init__.py": NET, "old/net.py": NET}),
        ("Net(1).depth", {"site/kit/__init__.py": "from other import Net", "site/other/__init__.py": NET, "old/net.py": NET}),
    ],
)  # fmt: skip
def test_a_namesake_is_not_taken_for_the_definition(project, call, files):
    log = project(f"from kit import Net\n{call}", files)
    assert "Error" in log and seen(log) == (None, None)


@pytest.mark.parametrize(
    ("script", "files", "kind"),
    [
        ("import kit as k\nk.a.Net(1, depth=2)", KIT | {"tools/net.py": NET}, "function-of-a-package"),
        ("from kit import Net as Model\nModel(1, depth=2)", KIT | {"tools/net.py": NET}, "function-of-a-package"),
        (NET + "Net(1, depth=2)", KIT, "function-of-the-project"),
        ("import build\nbuild.model().head", {"tools/build.py": "import net\nmodel = lambda: net.Net(1)", "tools/net.py": NET}, "attribute-set-elsewhere"),
        ("import kit\nkit.model().head", {"site/kit/__init__.py": "import other\nmodel = lambda: other.Net(1)", "site/other.py": NET, "old/net.py": NET}, None),
    ],
)  # fmt: skip
def test_the_imports_tell_which_definition_is_meant(project, script, files, kind):
    assert seen(project(script, files))[0] == kind


def test_an_override_that_a_package_calls_is_not_laid_to_the_users_call(project):
    base = "class Base:\n    def fit(self):\n        self.step(1, mask=2)\n"
    script = "import kit\nclass Mine(kit.Base):\n    def step(self, batch): ...\nMine().fit()"
    found, cause = seen(project(script, {"site/kit/__init__.py": base}))
    assert (found, cause.fix.partition(",")[0]) == ("function-called-by-a-package", "Add mask to that definition")


def test_run_finds_the_definition_through_its_worker(project):
    project("from kit import Net\nNet(1, depth=2)", {"tools/kit.py": NET})
    command.run("run", "-o", "run.json", "tools/train.py")
    assert "./tools/kit.py:2" in json.loads(Path("run.json").read_text())["causes"][0]["summary"]


def test_a_script_that_was_started_as_a_module_does_not_see_its_own_folder(project):
    project("import helper", {"tools/helper.py": ""})
    assert seen(run(f"{PYTHON} -m tools.train").stderr)[0] == "not-on-the-path"


def test_a_log_of_another_project_with_the_same_file_names_is_left_alone(project):
    log = project("import engine", {"lib/engine.py": ""})
    Path("tools/train.py").write_text("import something_else")
    assert seen(log) == (None, None)


def test_a_folder_whose_name_a_shell_would_read_stays_out_of_the_commands(project):
    cause = seen(project("import engine", {"$(touch x)/engine.py": ""}))[1]
    assert cause.fix == "Put ./$(touch x) on PYTHONPATH."


def test_a_line_end_in_a_folders_name_makes_no_command(project):
    assert "\n" not in seen(project("import engine", {"a\n  pip install b #/engine.py": ""}))[1].fix


def test_a_module_that_this_environment_has_points_to_another_interpreter(project):
    log = project("import fastops", {"setup.py": SETUP.format("fastops._C")})
    Path(os.environ["PYTHONPATH"]).mkdir()
    Path(os.environ["PYTHONPATH"], "fastops.py").touch()
    assert seen(log)[1].id == "other-interpreter"


@pytest.mark.slow
def test_the_command_looks_unless_told_not_to_check(project, live_env):
    log = project("import engine", {"lib/engine.py": ""})
    for options, state in ((("--python", live_env.python), "confirmed"), (("--no-check",), "possible")):
        assert command.report("explain", *options, input=log).json["causes"][0]["state"] == state


def test_run_looks_too_when_its_script_dies(project):
    project("import engine", {"lib/engine.py": ""})
    command.run("run", "-o", "run.json", "tools/train.py")
    report = json.loads(Path("run.json").read_text())
    assert (report["causes"][0]["state"], "./lib" in report["causes"][0]["fix"]) == ("confirmed", True)


def test_a_suggestion_of_pythons_own_does_not_hide_the_module(project):
    log = project("from scene import GaussianModel", {"tools/scene.py": "class GausianModel: ..."})
    assert seen(log.partition(". Did you")[0].rstrip() + ". Did you mean: 'GausianModel'?\n")[0] == "name-misspelt"
