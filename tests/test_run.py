"""envdoctor run."""

import ast
import json
import shutil
import signal
import sys
from pathlib import Path

import pytest

import envdoctor
from envdoctor.inputs import run
from envdoctor.probes import libraries
from envdoctor.probes.contracts import api

from .support import command

HEALTHY = Path(__file__).with_name("scripts") / "healthy.py"
PYTHON = [sys.executable]

# Has the attributes of torchsparse 2.1's classes, and its rule for which sites survive a stride.
TORCHSPARSE = """
import torch
__version__ = "2.1.0"
class SparseTensor:
    def __init__(self, feats, coords):
        self.feats, self.coords, self.spatial_range = feats, coords, None
class Conv3d(torch.nn.Module):
    __module__ = "torchsparse.nn.modules.conv"
    def __init__(self, stride):
        super().__init__()
        self.stride = stride
    def extra_repr(self):
        return f"stride={self.stride}"
    def forward(self, input):
        top = input.coords.max(0)[0][1:]
        out = torch.cat([input.coords[:, :1], input.coords[:, 1:] // self.stride], 1).unique(dim=0)
        out = out[(out[:, 1:] <= (top - self.stride + 1) // self.stride).all(1)]
        return SparseTensor(torch.ones(len(out), 1), out)
"""
SPARSE = "from torchsparse import *\nnet = torch.nn.Sequential(Conv3d(1), Conv3d(2), Conv3d(1))\nrows = torch.tensor([{} for n in range(812)]).int()\n"
DETECTOR = "class Detector(torch.nn.Module):\n num_class = 3\n def forward(self, batch_dict): pass\nboxes = torch.zeros(2, 4, 8); boxes[0, 0] = 1\n"


def script(text, name="train.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


@pytest.mark.slow
def test_healthy_training_is_untouched_also_when_compiled():
    plain, watched = (
        command.run(HEALTHY, "--compile", command=PYTHON),
        command.run("run", "-o", "run.json", HEALTHY, "--compile"),
    )
    assert plain.returncode == 0, plain.stderr
    said, _, last = watched.stderr.rpartition("envdoctor: ")
    assert (watched.returncode, watched.stdout, said) == (0, plain.stdout, plain.stderr)
    assert last.startswith("PASS. No invalid input.") and last.count("\n") == 1
    report = json.loads(Path("run.json").read_text())
    assert (report["verdict"], report["findings"]) == ("pass", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "line", "kind", "words"),
    [
        (
            "from torch_geometric.data import Data\nfrom torch_geometric.loader import DataLoader\nfrom torch_geometric.nn import GCNConv\n"
            "graphs = [Data(x=torch.ones(1, 2), edge_index=torch.tensor([[n], [n]])) for n in (0, 1, 0)]\n"
            "conv, batch = GCNConv(2, 2), next(iter(DataLoader(graphs, batch_size=3)))",
            "conv(batch.x, edge_index=batch.edge_index.clone())",
            "data-edge-out-of-range",
            [
                "item 1 of the data set, this batch's graph 1: edge_index[0, 0] is 1, but the graph has 1 node",
                "in GCNConv(2, 2)",
            ],
        ),
        (
            SPARSE.format("[n, n % 7, n % 9, 0]"),
            "net(SparseTensor(torch.ones(812, 1), rows))",
            "data-batch-column",
            ["first column"],
        ),
        (
            SPARSE.format("[0, n, n % 7, 0]"),
            "net(SparseTensor(torch.ones(812, 1), rows))",
            "data-sites-vanished",
            ["812 sites in, 0 out", "in Conv3d(stride=2), which is Sequential.1"],
        ),
        (DETECTOR, "Detector()({'gt_boxes': boxes})", "data-frame-without-boxes", ["frame 1: gt_boxes is all zero"]),
        (
            "from torch_scatter import scatter_max",
            "scatter_max(torch.ones(2), index=torch.tensor([0, 5]), dim_size=5)",
            "data-index-out-of-range",
            ["in torch_scatter.scatter_max"],
        ),
        (
            "import torch_cluster",
            "torch_cluster.fps(torch.ones(3, 3), torch.tensor([0, 1, 0]))",
            "data-batch-unsorted",
            ["batch[2] is 0"],
        ),
        (
            "import mmcv.ops",
            "mmcv.ops.furthest_point_sample(torch.ones(1, 9, 4), 2)",
            "data-points-shape",
            ["[1, 9, 4]"],
        ),
    ],
    ids=["pyg", "coordinate order", "vanished", "boxes", "scatter", "fps", "columns"],
)
def test_it_stops_before_the_kernel_and_names_the_place(setup, line, kind, words):
    script(TORCHSPARSE, "torchsparse.py")
    for name, function in (
        ("torch_scatter.py", "scatter_max"),
        ("torch_cluster.py", "fps"),
        ("mmcv/ops.py", "furthest_point_sample"),
    ):
        script(f"def {function}(*args, **kwargs): print('launched')", name)
    text = f"import torch\n{setup}\nprint('before')\n{line}\nprint('after')\n"
    done = command.run("run", script(text))
    assert (done.returncode, done.stdout) == (1, "before\n")
    said = " ".join(done.stderr.split())
    for part in (kind, f"train.py:{text.count(chr(10)) - 1}: {line}", "envdoctor-input.pt", *words):
        assert part in said
    if kind not in ("data-sites-vanished", "data-points-shape", "data-batch-column"):  # these depend on the layer too
        from envdoctor.probes.loading import files

        assert "envdoctor data envdoctor-input.pt" in said
        assert files.examine("envdoctor-input.pt", False, None).problems[0].id == kind


NEW_LIBRARY_WATCH = """
from ...contracts.api import Call, Watch, in_range

def pick(given):
    return in_range("data-index-out-of-range", "slots", given["slots"], len(given["shelf"]), "the shelf is shorter")

WATCH = Watch(calls=(Call("shelves", ("pick",), ("shelf", "slots"), pick),))
"""
NEW_LIBRARY_CONTRACTS = """
from ...contracts.api import Key, Layouts, Recognised
from .watch import pick

LAYOUTS = Layouts(keys=(Key(("slots",), lambda field: Recognised("set of slots", pick(field.beside))),))
"""


@pytest.mark.slow
def test_a_new_library_is_one_folder_and_no_other_edit(tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(command.ROOT / "envdoctor", copy / "envdoctor")  # follows the link to probes/
    copied = {"command": [sys.executable, "-m", "envdoctor"], "env": {"PYTHONPATH": copy}}
    script("def pick(shelf, slots): print('launched', slots.tolist())", "shelves.py")
    script(
        "import sys, torch\nprint('shelves' in sys.modules)\nimport shelves\n"
        "for slot in (2, 3): shelves.pick(torch.ones(3), torch.tensor([slot]))"
    )
    folder = copy / "envdoctor/probes/libraries/shelves"
    script("", folder / "__init__.py")
    script(NEW_LIBRARY_WATCH, folder / "watch.py")
    script(NEW_LIBRARY_CONTRACTS, folder / "contracts.py")

    done = command.run("run", "train.py", **copied)
    assert (done.returncode, done.stdout) == (1, "False\nlaunched [2]\n")
    assert "slots[0] is 3, but the shelf is shorter" in done.stderr and "in shelves.pick" in done.stderr
    assert command.report("data", "envdoctor-input.pt", **copied).ids == ["data-index-out-of-range"]


def test_a_librarys_files_import_only_the_api_and_their_siblings():
    pending = [Path(path) for file in ("watch.py", "contracts.py") for path in libraries.having(file).values()]
    assert pending
    for path in pending:  # grows by each sibling that is imported
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            names = [alias.name for alias in node.names]
            module, level = getattr(node, "module", None), getattr(node, "level", 0)
            modules = [module] if module else names
            if level == 0:
                assert {name.partition(".")[0] for name in modules} <= {"torch", *sys.stdlib_module_names}, path
            elif level == 1:
                pending += {path.with_name(f"{name}.py") for name in modules} - set(pending)
            else:
                assert (level, module) == (3, "contracts.api") and set(names) <= set(api.__all__), path


@pytest.mark.slow
def test_a_script_cannot_catch_the_stop_and_its_files_are_kept():
    Path("envdoctor-input.pt").write_text("mine")
    text = "import torch\nlog = open('log', 'w'); log.write('kept')\ntry: torch.nn.BCEWithLogitsLoss()(torch.ones(1), torch.tensor([9.]))\nexcept: raise SystemExit(0)"
    assert command.run("run", script(text)).returncode == 1
    assert [Path(name).read_text() for name in ("envdoctor-input.pt", "log")] == ["mine", "kept"]
    assert Path("envdoctor-input-2.pt").exists()


@pytest.mark.slow
def test_a_warning_is_printed_once():
    done = command.run(
        "run", script(f"import torch\n{DETECTOR}for _ in range(3): Detector().eval()({{'gt_boxes': boxes.clone()}})")
    )
    assert (done.returncode, done.stderr.count("data-frame-without-boxes")) == (0, 1)


AS_FILE, AS_MODULE = ["package/train.py"], ["-m", "package.train"]


@pytest.mark.parametrize(
    ("how", "ending", "verdict", "kind"),
    [
        (AS_MODULE, "sys.exit(7)", "fail", "script-failed"),
        (AS_MODULE, "def f(): raise KeyError(input())\nf()", "fail", "script-failed"),
        (AS_FILE, "def broken(:", "fail", "script-failed"),
        (AS_FILE, f"os.kill(os.getpid(), {signal.SIGKILL:d})", "incomplete", "script-unfinished"),
        (AS_FILE, "raise KeyboardInterrupt", "incomplete", "script-unfinished"),
        (AS_FILE, "sys.exit(0)", "incomplete", "script-not-checked"),
        pytest.param(AS_FILE, "os.abort()", "fail", "script-failed", marks=pytest.mark.slow),
    ],
)
def test_the_script_ends_as_under_python_and_no_older_report_is_left(user_env, how, ending, verdict, kind):
    Path("r.json").write_text('{"schema": 1, "verdict": "pass", "command": "run"}')
    script(
        f"import os, sys\nprint(__name__, __file__, sys.argv, sys.path, 'torch' in sys.modules, sorted(os.environ), flush=True)\n{ending}",
        "package/train.py",
    )
    arguments = [*how, "--help", "-m", "--format", "a b"]
    plain, watched = (
        command.run(*arguments, command=[user_env.python], input="typed"),
        command.run("run", "--python", user_env.python, "-o", "r.json", *arguments, input="typed"),
    )
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)
    assert watched.stderr.startswith(plain.stderr) and "PASS" not in watched.stderr
    report = json.loads(Path("r.json").read_text())
    assert (report["verdict"], [finding["id"] for finding in report["findings"]]) == (verdict, [kind])
    assert "KeyError" not in ending or report["findings"][0]["evidence"][0] == "KeyError: 'typed'"


def test_a_command_that_begins_with_python():
    assert run._arguments("any", ["python", script(""), "-x"], is_module=False) == ["train.py", "-x"]
    assert run._arguments("any", ["python3", "-u", "-m", "train"], is_module=False) == ["-u", "-m", "train"]


def test_a_command_of_the_environment_may_start_through_a_shell(tmp_path):
    python, launcher = str(tmp_path / "python"), tmp_path / "torchrun"
    launcher.write_text(f"#!/bin/sh\n'''exec' '{python}' \"$0\" \"$@\"\n' '''\n")
    assert run._arguments(python, ["torchrun", "a.py"], is_module=False) == [str(launcher), "a.py"]
    launcher.write_text("#!/bin/sh\nexec true\n")
    with pytest.raises(ValueError, match="no such script"):
        run._arguments(python, ["torchrun"], is_module=False)


def test_a_missing_script():
    done = command.run("run", "python", "train.py")
    assert (done.returncode, "no such script" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_report_to_an_open_descriptor(user_env):
    line = f'exec "$0" run --python "{user_env.python}" --format json -o /dev/fd/3 train.py 3> r.json'
    done = command.run("-c", line, *command.ENVDOCTOR, command=["sh"], cwd=Path(script("raise SystemExit(4)")).parent)
    assert (done.returncode, json.loads(Path("r.json").read_text())["verdict"]) == (4, "fail")


def test_a_library_that_is_imported_before_torch_is_watched():
    script("import torch\ndef scatter_max(*args, **kwargs): print('launched')", "torch_scatter.py")
    text = "import torch_scatter, torch\ntorch_scatter.scatter_max(torch.ones(2), torch.tensor([0, 5]), dim_size=5)"
    done = command.run("run", "--ignore", "data-index-out-of-range", "-o", "r.json", script(text))
    assert (done.stdout, [each.id for each in envdoctor.load("r.json").ignored]) == (
        "launched\n",
        ["data-index-out-of-range"],
    )
