"""Adding a library is one new folder, and each part of the source keeps to its own imports."""

import ast
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from envdoctor.checking import plan
from envdoctor.gather import manifests
from envdoctor.model import codec
from envdoctor.model.manifest import Manifest
from envdoctor.probes import libraries

from .support import command
from .support.command import ROOT
from .support.evidence import HEALTHY, also, extension


def test_the_documented_library_needs_its_folder_and_no_other_edit(user_env, machine, tmp_path):
    shutil.copytree(ROOT / "envdoctor", tmp_path / "copy/envdoctor")  # follows the link to probes/
    folder = tmp_path / "copy/envdoctor/probes/libraries/my_ops"
    folder.mkdir()
    for file in ("manifest.toml", "probe.py"):
        (folder / file).write_text(command.documented("architecture.md", f"# probes/libraries/my_ops/{file}"))
    wrong_on_a_gpu = "import torch\ndef double(x): return x * (2 if torch.pretended_gpu is None else 3)"
    user_env.add_working_torch().add_extension("my-ops", "1.2", source="", init=wrong_on_a_gpu)
    variables = machine(PYTHONPATH=tmp_path / "copy")
    result = command.check("--python", user_env.python, command=[sys.executable, "-m", "envdoctor"], env=variables)
    assert result.errors == [("extension-probe-failed", "my-ops")]
    assert [(probe["device"], probe["status"]) for probe in result.probes(op="double")] == [("cuda:0", "mismatch"), ("cpu", "passed")]  # fmt: skip


def source_files(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*.py")]


def test_no_code_outside_a_librarys_folder_compares_with_its_name():
    names = "|".join(name.replace("_", "[-_]") for name in libraries.names() if name != "torch")
    for path in source_files("envdoctor", "probes"):
        if "libraries" not in path.relative_to(ROOT).parts[:-1]:
            texts = [node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)]
            assert [text for text in texts if re.fullmatch(rf"({names})([-.][\w.]*)?", str(text))] == [], path


def imports_of_ours(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom) and node.level]
    return {"." * node.level + (node.module or "") for node in nodes}


def test_a_probe_imports_only_the_api_and_the_model_only_itself():
    for path in libraries.having("probe.py").values():
        assert {name for name in imports_of_ours(Path(path)) if name.startswith("..")} == {"...api"}, path
    for path in source_files("envdoctor/model"):
        allowed = {"..report"} if path.name == "report.py" else set()  # in the methods that show and save a Report
        assert {name for name in imports_of_ours(path) if name.startswith("..")} == allowed, path
        assert [node.module for node in ast.parse(path.read_text()).body if getattr(node, "level", 0) > 1] == [], path


def test_each_manifest_agrees_with_its_folder():
    known = manifests.everything()
    assert {name for name, manifest in known.items() if manifest.probe} == set(libraries.having("probe.py"))
    for name, manifest in known.items():
        assert {*manifest.needs, *(backend.module for backend in manifest.backends)} <= set(known)
        for op in manifest.probe.ops if manifest.probe else ():
            assert f'"{op}"' in Path(libraries.having("probe.py")[name]).read_text()


def test_a_mistyped_key_in_a_manifest_is_refused():
    with pytest.raises(TypeError, match="no key 'sinse'"):
        codec.load(Manifest, {"module": "x", "probe": {"ops": {}, "sinse": "2"}}, strict=True)


@pytest.mark.parametrize(
    ("module", "version", "planned"),
    [
        ("torch_cluster", "1.5.7", [("cpu", 2, True), ("cuda:0", 2, True)]),
        ("torch_cluster", "1.5.8", [("cpu", 2, False), ("cuda:0", 2, False)]),
        ("pyg_lib", "0.4.0", [("cpu", 1, False), ("cuda:0", 1, False)]),
        ("pyg_lib", None, [("cpu", 4, False), ("cuda:0", 4, False)]),
        ("torchsparse", "2.0.0", [("cpu", 0, False), ("cuda:0", 2, False)]),
    ],
)
def test_a_library_is_probed_for_what_its_version_has(module, version, planned):
    package = extension(module, version, module=module)
    tasks = plan.library_tasks(replace(HEALTHY, **also(package)), package)
    assert [(task.device, len(task.ops), bool(task.skip)) for task in tasks] == planned


FAKE_SPCONV = """
import torch, types
ConvAlgo = types.SimpleNamespace(Native="native")
SparseConvTensor = lambda *arguments: None
def SubMConv3d(*arguments, algo, **more): raise RuntimeError(f"algorithm {algo}")
SparseConv3d = SubMConv3d
"""


@pytest.mark.slow
def test_spconv_chooses_its_own_algorithm_on_a_gpu(user_env, machine):
    user_env.add_working_torch().write("spconv/__init__.py")
    user_env.write("spconv/pytorch.py", FAKE_SPCONV)
    user_env.register("spconv-cu126", "2.3.8", module="spconv")
    probes = command.check("--python", user_env.python, env=machine()).probes(route="spconv", op="sparse_conv")
    assert [(probe["device"], probe["detail"].split()[-1]) for probe in probes] == [
        ("cuda:0", "None"),
        ("cpu", "native"),
    ]
