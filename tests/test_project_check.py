"""`check PROJECT`: what is read from a project's files, and what is made of it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import envdoctor
from envdoctor.gather.project import reading, tree, walk
from envdoctor.model.options import Options
from envdoctor.model.packages import LoadFault
from envdoctor.model.project import Demand, EmptySubmodule, LocalPackage, OtherCopy, Project, Unread
from envdoctor.probes.worker.results import Survey

from .support import command
from .support.evidence import HEALTHY, TORCH, also, assert_fires_and_stays_quiet, extension, judged
from .support.files import write
from .support.user_envs import SUFFIX, fatbin, shared


def having(**parts):
    return {"project": Project("/repo", **parts)}


OPS = LocalPackage("ops", "libs/ops")
OLD_TORCH = Demand("torch", "==1.12.1", "requirements.txt:1", present=True, version="2.5.1", fits=False)
ROWS = [
    ("project-file-unreadable", having(unread=(Unread("requirements.txt:2", "why"),)), having()),
    ("project-package-missing", having(demands=(Demand("einops"),)), having(demands=(Demand("einops", necessity="optional"),))),
    ("project-version-differs", having(demands=(Demand("timm", "<1", present=True, version="1.0", fits=False),)), having(demands=(Demand("timm", "<1", present=True, version="0.9"),))),
    ("project-pin-cannot-run", having(demands=(OLD_TORCH,)), having(demands=(replace(OLD_TORCH, versions=">=1.12", fits=True),))),
    ("project-extension-unbuilt", having(packages=(replace(OPS, state="unbuilt"),)), having(packages=(OPS,))),
    ("project-extension-stale", having(packages=(replace(OPS, state="outdated", changed="a.cu"),)), having(packages=(OPS,))),
    ("project-other-copy", having(packages=(replace(OPS, other_copy=OtherCopy("/fork", ("a.py",))),)), having(packages=(OPS,))),
    ("project-submodule-empty", having(empty_submodules=(EmptySubmodule("sub", "certain", True),)), having()),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS, ids=[row[0] for row in ROWS])
def test_fires_and_stays_quiet(kind, fires, quiet):
    assert_fires_and_stays_quiet(kind, fires, quiet)


class Checkout:
    """A project, and an environment that has torch 2.5.1 and NumPy 1.26."""

    def __init__(self, folder):
        self.root, self.site = folder / "repo", folder / "env/lib/python3.11/site-packages"
        self.root.mkdir()
        self.install("torch", "2.5.1")
        self.install("numpy", "1.26.4")

    def install(self, name, version="1.0", files=None, source=None):
        folder = f"{name.replace('-', '_')}-{version}.dist-info"
        origin = {f"{folder}/direct_url.json": json.dumps({"url": f"file://{source}", "dir_info": {}})}
        write(self.site, {f"{folder}/METADATA": f"Name: {name}\n", **(origin if source else {}), **(files or {})})

    def read(self, files, given=""):
        write(self.root, files)
        survey = Survey("python", "3.11.9", str(self.site.parents[2]), [str(self.site)], {}, [SUFFIX, ".so"], [], True)
        return reading.read(survey, str(self.root / given))

    def told(self, files, given="", **changes):
        report = judged(project=self.read(files, given), **changes)
        return [(finding.severity, finding.id.removeprefix("project-")) for finding in report.findings]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def setup_py(name, module):
    return f"raise SystemExit\nsetup(name={name!r}, ext_modules=[CUDAExtension({module!r}, ['a.cu'])])"


MUCH_CODE = {f"model/m{number}.py": "import torch" for number in range(tree.ENOUGH_CODE)}
NESTED = {"libs/ops/setup.py": setup_py("ops", "ops._C"), "libs/ops/a.cu": ""}
SUBMODULE = {".gitmodules": '[submodule "x"]\n\tpath = sub/knn\n\turl = https://host/knn.git\n', "sub/knn": None}
MISSING = [("error", "package-missing")]
MAY_BE_MISSING = [("warning", "package-missing")]
UNBUILT = [("error", "extension-unbuilt")]
LISTED = {"requirements.txt": "einops", "data/sets.py": "import einops", **MUCH_CODE}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "torch>=2\nnumpy  # arrays\npytest\nnvidia-cublas-cu11==11.1\n"}, []),
        ({"requirements.txt": "einops"}, MISSING),
        ({"requirements.txt": "-r more/a.txt", "more/a.txt": "-r ../requirements.txt\neinops"}, MISSING),
        ({"requirements.txt": "einops; sys_platform == 'win32'\ntimm; python_version < '3.9'"}, []),
        ({"requirements.txt": "numpy\n-r requirements/tests.txt", "requirements/tests.txt": "einops"}, []),
        ({"requirements.txt": "numpy", "requirements-dev.txt": "einops", "requirements_mac.txt": "einops", "docs/requirements.txt": "furo"}, []),
        ({"requirements-cu118.txt": "einops", "requirements-cpu.txt": "numpy"}, MISSING),
        ({"requirements.txt": "numpy", "environment.yml": "dependencies: [numpy, {pip: [einops]}]"}, []),
        ({"requirements.txt": "einops", "environment.yml": "dependencies: [numpy]", "train.py": "import einops"}, MISSING),
        ({"requirements.txt": "einops", "environment.yml": "dependencies: [numpy]", "train.py": "import numpy"}, []),
        ({"requirements.txt": "numpy\n-c c.txt", "c.txt": "einops==1\nnumpy>=2"}, [("error", "version-differs")]),
        ({"requirements.txt": "numpy==1.24.1"}, [("info", "version-differs")]),
        ({"requirements.txt": "torch==2.1.0"}, [("warning", "version-differs")]),
        ({"requirements.txt": "torch==2.5.1+cu121 -f https://download.pytorch.org/whl/torch_stable.html"}, []),
        ({"requirements.txt": "numpy @ file:///croot/numpy_1/work"}, []),
        ({"requirements.txt": "einops", **MUCH_CODE}, MAY_BE_MISSING),
        ({"requirements.txt": "einops", "train.py": "from einops import rearrange", **MUCH_CODE}, MISSING),
        ({"environment.yml": "dependencies:\n- python>=3.8\n- pytorch::pytorch=2.5\n- numpy >=1.2, <2\n- gxx=13\n- pytorch-cuda=12.4"}, []),
        ({"environment.yml": "dependencies:\n- pip:\n  - einops"}, MISSING),
        ({"pyproject.toml": "[project]\nname='a'\ndependencies=['einops']"}, MISSING),
        ({"pyproject.toml": "[project]\nname='a'\ndependencies=['numpy']\noptional-dependencies={x=['einops']}"}, []),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython='^3.9'\neinops='^0.7'"}, MISSING),
        ({"setup.py": "setup(name='a', install_requires=['einops'])"}, MISSING),
        ({"setup.py": setup_py("a", "a._C")}, UNBUILT),
        ({"setup.py": setup_py("a", "a._C"), f"a/_C{SUFFIX}": ""}, []),
        ({"setup.py": setup_py("a", "a._C"), "a/_C.cpython-37m-x86_64-linux-gnu.so": ""}, UNBUILT),
        ({"setup.py": "if CUDA:\n  more = [CUDAExtension('a.fast', [])]"}, [("warning", "extension-unbuilt")]),
        ({**NESTED, "train.py": "import ops"}, UNBUILT),
        ({**NESTED, "requirements.txt": "-e ./libs/ops"}, UNBUILT),
        ({**NESTED, "train.py": "try:\n  import ops\nexcept ImportError: pass"}, [("warning", "extension-unbuilt")]),
        ({**NESTED, "train.py": "import ops", "libs/ops/jit.py": "from torch.utils.cpp_extension import load"}, []),
        ({**NESTED, **MUCH_CODE}, []),
        ({"vendor/crc/setup.py": "setup(name='crc', ext_modules=[Extension('crc.fast', [])])", "a.py": "import crc"}, [("warning", "extension-unbuilt")]),
        ({"plugins/x/setup.py": setup_py("x", "plugins.x.ops.fast"), "a.py": "import plugins.y", **MUCH_CODE}, []),
        ({"requirements.txt": "numpy", "third_party/x/setup.py": setup_py("x", "x._C"), "third_party/y/setup.py": "print 'a'"}, []),
        ({**SUBMODULE, "environment.yml": "dependencies:\n- pip:\n  - sub/knn"}, [("error", "submodule-empty")]),
        ({**SUBMODULE, "setup.py": setup_py("a", "a._C") + "\nINCLUDE = 'sub/knn/include'"}, [("error", "submodule-empty")]),
        ({**SUBMODULE, "sub/__init__.py": "", "setup.py": setup_py("a", "a._C") + "\nEXTRA = 'sub/knn'"}, [("error", "extension-unbuilt"), ("info", "submodule-empty")]),
        ({"requirements.txt": b"numpy  # caf\xe9"}, []),
        ({"requirements.txt": "numpy-quaternion", "train.py": "import numpy", "../env/lib/python3.11/site-packages/numpy.py": "", **MUCH_CODE}, MAY_BE_MISSING),
        ({**SUBMODULE, "requirements.txt": "numpy"}, [("info", "submodule-empty")]),
        ({**LISTED, "main.py": "from data import (\n  a,  # (first)\n  sets,\n)"}, MISSING),
        ({**LISTED, "main.py": "import data.a", "data/__init__.py": "from . import sets"}, MISSING),
        ({**LISTED, "tools/train.py": "import data.deep.a", "data/deep/a.py": "from ..sets import b"}, MISSING),
        ({**LISTED, "main.py": "def panoptic():\n  import data.sets"}, MAY_BE_MISSING),
        ({**LISTED, "train.py": "import torch", "export.py": "import data.sets"}, MAY_BE_MISSING),
        ({**LISTED, "train.py": "'''Use:\nimport einops\n'''\nfrom .einops import a"}, MAY_BE_MISSING),
        (LISTED, MISSING),
        ({**LISTED, "train.py": "try:\r\n  import einops\r\n\r\nexcept ImportError:\r\n  raise"}, MISSING),
        ({"ops/setup.py": setup_py("ops", "ops._C"), "ops/layers.py": "import ops._C", "net.py": "import layers", **MUCH_CODE}, UNBUILT),
        ({"ops/setup.py": setup_py("ops", "ops._C"), "ops/layers.py": "import ops._C", **MUCH_CODE}, [("warning", "extension-unbuilt")]),
        ({**LISTED, "conftest.py": "import pytest", "data/__init__.py": ""}, MISSING),
        ({**LISTED, "release.py": "import os", "data/__init__.py": "from .sets import a"}, MISSING),
        ({**LISTED, "requirements.txt": "tensorboard", "train.py": "from torch.utils.tensorboard import a"}, MISSING),
        ({"train.py": "import os, numpy, helper", "lib/helper.py": "try:\n  import wandb\nexcept ImportError: pass"}, []),
        ({"train.py": "import helper", "lib/helper.py": "import einops"}, MAY_BE_MISSING),
        ({**NESTED, "train.py": "try:\n  import ops\nexcept ImportError:\n  raise ImportError('build it')"}, UNBUILT),
        ({**NESTED, "train.py": "try:\n  import ops\nexcept ImportError:\n  if STRICT:\n    raise"}, [("warning", "extension-unbuilt")]),
        ({**NESTED, "train.py": "import layers", "libs/ops/layers.py": "try:\n  import ops._C\nexcept ImportError:\n  if not IN_SETUP:\n    raise ImportError('build it')"}, UNBUILT),
        ({"setup.py": "setup(name='a', ext_modules=[CppExtension('a._C', [])] if not BUILD_DOCS else [])"}, UNBUILT),
    ],
)  # fmt: skip
def test_what_a_checkout_is_told(checkout, files, expected):
    assert checkout.told(files) == expected


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("requirements.txt", "numpy\ntorch=2.1", "requirements.txt:2"),
        ("requirements.txt", "-r gone.txt", "gone.txt"),
        ("requirements.txt", b"\x89PNG\xff\x80", "requirements.txt:1"),
        ("requirements.txt", "#" * (2 << 20), "requirements.txt"),
        ("environment.yml", "dependencies:\n\t- numpy", "environment.yml:2"),
        ("pyproject.toml", "[project\n", "pyproject.toml:1"),
        ("pyproject.toml", "[project]\ndependencies = 'numpy'", "pyproject.toml"),
        ("setup.py", "print 'a'", "setup.py:1"),
        ("notes.md", "", "."),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_understood_is_named(checkout, name, content, place):
    project = checkout.read({name: content})
    assert [each.place for each in project.unread] == [place]
    assert judged(project=project).verdict == "incomplete"


def test_a_huge_tree_is_not_searched_to_its_end(checkout, monkeypatch):
    monkeypatch.setattr(walk, "MOST_ENTRIES", 5)
    assert checkout.told({"requirements.txt": "numpy", **MUCH_CODE}) == [("warning", "file-unreadable")]


@pytest.fixture
def classes(monkeypatch):
    """A data set that has more entries than the search allows itself."""
    monkeypatch.setattr(walk, "ENOUGH_DATA", 10)
    monkeypatch.setattr(walk, "MOST_ENTRIES", 60)
    return {f"data/train/class{number:02}/{image}.jpg": "" for number in range(15) for image in range(5)}


def test_a_data_set_is_only_sampled(checkout, classes):
    assert checkout.told({"requirements.txt": "numpy", **classes, **MUCH_CODE}) == []


def test_a_package_among_the_data_is_found_all_the_same(checkout, classes):
    ops = {"data/train/ops/setup.py": setup_py("ops", "ops._C"), "train.py": "import ops"}
    assert checkout.told({**classes, **ops}) == UNBUILT


@pytest.mark.parametrize("beside", [{}, {"lab/__init__.py": ""}])
def test_code_that_follows_a_few_folders_of_data_is_read(checkout, classes, beside):
    top = "lab/" if beside else ""
    data = {f"{top}{name}/{image}.jpg": "" for name in ("assets", "clips", "data") for image in range(5)}
    files = {**data, **beside, f"{top}tools/ops/setup.py": setup_py("ops", "ops._C"), "train.py": "import ops"}
    assert checkout.told(files) == UNBUILT


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "einops>=0.7\n"),
        ("environment.yml", "dependencies:\n- einops>=0.7\n"),
        ("pyproject.toml", "[project]\ndependencies = ['einops>=0.7']\n"),
    ],
)
def test_a_file_saved_on_windows_reads_the_same(checkout, name, text, encoding):
    project = checkout.read({name: text.replace("\n", "\r\n").encode(encoding)}, name)
    assert ([(each.name, each.versions) for each in project.demands], project.unread) == ([("einops", ">=0.7")], ())


def test_no_credential_is_kept_and_no_private_name_goes_to_another_index(checkout):
    lines = "--extra-index-url https://me:hunter2@host/hunter2/simple\ninhouse\ngit+https://me:hunter2@host/a/b.git@v1#egg=b\n--oops https://hunter2\ngit+https://me:x/hunter2@host/a/c.git#egg=c"
    report = judged(project=checkout.read({"requirements.txt": lines}))
    assert "hunter2" not in repr(report)
    assert "pip install 'git+https://host/a/b.git@v1#egg=b'\nInstall inhouse from the index" in report.findings[0].fix


def test_a_local_repository_keeps_its_url(checkout):
    (demand,) = checkout.read({"requirements.txt": "git+file:///srv/a#egg=a"}).demands
    assert demand.repository == "git+file:///srv/a#egg=a"


def test_the_name_in_an_import_goes_to_no_index(checkout):
    (finding,) = judged(project=checkout.read({"train.py": "import inhouse"})).findings
    assert finding.fix.startswith("Install what provides inhouse.")


def test_extensions_are_named_through_a_helper_function(checkout):
    script = """
def make(name, module): return CUDAExtension(name='%s.%s' % (module, name), sources=[])
if __name__ == '__main__':
    setup(name='det', ext_modules=[make('nms', 'det.ops'), make(name='pool', module='det.ops')])
"""
    project = checkout.read({"setup.py": script, f"det/ops/nms{SUFFIX}": ""})
    assert [(each.state, each.unbuilt) for each in project.packages] == [("unbuilt", ("det.ops.pool",))]


@pytest.mark.parametrize(
    ("installed", "expected"),
    [
        ("class Settings:\n  size: int\n  depth: bool\r\n", []),
        ("class Settings:\n  size: int\n  depth: bool\n  more: int\n", [("warning", "other-copy")]),
        ("class Settings:\n  size: int\n", [("error", "other-copy")]),
    ],
)
def test_a_fork_is_told_from_a_second_clone(checkout, installed, expected):
    checkout.install("ops", files={"ops/__init__.py": installed, f"ops/_C{SUFFIX}": ""}, source="/elsewhere/ops")
    ours = {"libs/ops/ops/__init__.py": "class Settings:\n  size: int\n  depth: bool\n", "train.py": "import ops"}
    assert checkout.told({**NESTED, **ours}) == expected


def test_a_build_is_stale_once_its_source_changes(checkout):
    checkout.install("ops", files={f"ops/_C{SUFFIX}": ""}, source=checkout.root / "libs/ops")
    assert checkout.told(NESTED) == []
    os.utime(checkout.site / f"ops/_C{SUFFIX}", (0, 0))
    assert checkout.told({}) == [("warning", "extension-stale")]


@pytest.mark.parametrize(
    ("pins", "cannot_run"),
    [
        ("torch==1.12.1", True),
        ("torch<1.13", True),
        ("torch==2.0.1+cu117", True),
        ("-i https://download.pytorch.org/whl/cu117\ntorch==2.0.1", True),
        ("torch==2.9.0+cu130", True),
        ("torch==2.5.1+cpu", True),
        ("torch==2.0.1", False),
        ("torch>=1.1", False),
        ("torch==2.99", False),
    ],
)
def test_pins_are_judged_for_the_card_and_its_driver(checkout, pins, cannot_run):
    told = checkout.told({"requirements.txt": pins}, torch=None, packages=())
    assert (("error", "pin-cannot-run") in told) == cannot_run


def test_a_pin_is_no_error_once_left_and_no_second_finding_once_installed(checkout):
    files = {"requirements.txt": "torch==1.12.1"}
    assert checkout.told(files) == [("warning", "pin-cannot-run")]
    old = replace(HEALTHY.torch, version="1.12.1", cuda="11.6", archs=("sm_86",))
    told = checkout.told(files, torch=old, packages=(TORCH,))
    assert [kind for severity, kind in told if severity == "error"] == ["torch-missing-arch"]


@pytest.mark.parametrize(("code", "severity"), [("import lab", "error"), ("import torch", "warning")])
def test_only_what_the_project_uses_can_fail_it(checkout, code, severity):
    checkout.install("lab")
    broken = also(extension("lab", "1", LoadFault("library", "libgone.so")))
    assert [each[0] for each in checkout.told({"requirements.txt": "numpy", "a.py": code}, **broken)] == [severity]


def test_one_missing_package_can_be_ignored_and_a_required_one_is_told_once(checkout):
    files = {"requirements.txt": "einops"}
    assert checkout.told(files, options=Options(ignore=("project-package-missing:einops",))) == []
    assert checkout.told(files, options=Options(require=("einops",))) == [("error", "package-missing")]


def test_the_command_audits_what_was_built_in_place(still_env, machine, tmp_path):
    write(tmp_path / "repo", {"setup.py": setup_py("det", "det._C"), "det/__init__.py": ""})
    built = shared("_C.so", "", still_env.site / "torch/lib/libc10.so", device_code=fatbin("sm_70"))
    shutil.copy(built, tmp_path / f"repo/det/_C{SUFFIX}")
    result = command.check(tmp_path / "repo", "--quick", "--python", still_env.python, env=machine())
    assert result.errors == [("extension-missing-arch", "det")]


def test_a_project_that_is_not_there_is_wrong_usage():
    with pytest.raises(ValueError, match="no file or folder 'gone'"):
        envdoctor.check(project="gone")


def test_the_parsers_are_not_imported_without_a_project():
    code = "import sys, envdoctor.checking.checkup, envdoctor.judge, envdoctor.gather.packages; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "envdoctor.judge" in loaded and not {"yaml", "pip_requirements_parser"}.intersection(loaded)
