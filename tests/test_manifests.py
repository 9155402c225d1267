"""What each library's manifest changes in a finding or in its fix."""

from dataclasses import replace

import pytest

from envdoctor.model.options import Options
from envdoctor.model.packages import Package, Torch
from envdoctor.model.report import Probe
from envdoctor.model.steps import Step

from .support.evidence import GPU, HEALTHY, PASSED, TORCH, also, assert_fires_and_stays_quiet, extension, judged, nvcc

MMCV = extension("mmcv", "2.1.0", module="mmcv")
MMDET = Package("mmdet", "3.3.0")
DGL = extension("dgl", "2.1.0", module="dgl")
PYG = Package("torch-geometric", "2.8.1", module="torch_geometric")


def beside_torch(version, package):
    return {"packages": (replace(TORCH, version=version), package)}


def on_python(version, package):
    return {"python": replace(HEALTHY.python, version=version), **also(package)}


def pyg_probe(status):
    return {"probes": (*PASSED, Probe("message_passing", "torch_geometric", "cpu", status, detail="TypeError"))}


def mamba(version, conv):
    return also(extension("mamba-ssm", version), extension("causal-conv1d", conv))


ROWS = [
    ("python-too-new", on_python("3.15.1", PYG), on_python("3.14.2", PYG)),
    ("python-too-new", on_python("3.15.1", PYG), on_python("3.15.1", replace(PYG, version="2.4.0"))),
    ("python-too-new", on_python("3.15.1", PYG) | pyg_probe("error"), on_python("3.15.1", PYG) | pyg_probe("passed")),
    ("companion-mismatch", also(DGL, Package("torchdata", "0.11.0")), also(DGL, Package("torchdata", "0.9.0"))),
    ("companion-mismatch", also(DGL, Package("torchdata", "0.10.0")), also(DGL, Package("torchdata", "0.10.0")) | {"steps": (Step("import dgl", "passed"),)}),
    ("companion-mismatch", beside_torch("2.16.0", PYG), beside_torch("2.15.0", PYG)),
    ("companion-mismatch", beside_torch("2.16.0", PYG), beside_torch("2.16.0", replace(PYG, version="2.3.1"))),
    ("companion-feature-lost", mamba("1.0.1", "1.1.0"), mamba("1.0.1", "1.0.2")),
    ("companion-feature-lost", mamba("1.1.1", "1.2.0"), mamba("1.1.1", "1.1.3")),
    ("companion-feature-lost", mamba("2.2.4", "1.5.1"), mamba("2.2.4", "1.5.0.post8")),
    ("companion-feature-lost", mamba("2.2.5", "1.4.0"), also(extension("mamba-ssm", "2.2.5"))),
    ("companion-not-compiled", also(MMDET, Package("mmcv-lite", "2.1.0")), also(MMDET, MMCV)),
    ("companion-not-compiled", also(Package("mmsegmentation", "0.30.0"), Package("mmcv", "1.7.2")), also(Package("mmcls", "0.25.0"), Package("mmcv", "1.7.2"))),
    ("companion-not-compiled", also(MMDET, Package("mmcv", "1.7.2")), also(MMDET, Package("mmcv", "1.7.2", checkout="/src/mmcv"))),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS, ids=[row[0] for row in ROWS])
def test_fires_and_stays_quiet(kind, fires, quiet):
    assert_fires_and_stays_quiet(kind, fires, quiet)


def fix(**changes):
    (finding,) = judged(**changes).findings
    return finding.fix


def torch(version, cuda):
    return {"torch": Torch(version, cuda, archs=HEALTHY.torch.archs)}


def for_another_torch(name, version, **more):
    return also(extension(name, version, built_for="==1.12.*", **more))


@pytest.mark.parametrize(
    ("name", "version", "too_old", "oldest"),
    [
        ("flash-attn", "2.8.3", "7.5", "8.0"),
        ("mamba-ssm", "2.3.2", "7.0", "7.5"),
        ("causal-conv1d", "1.5.3", "6.1", "6.2"),
        ("gsplat", "1.5.3", "6.1", "7.0"),
        ("xformers", "0.0.20", "3.7", "5.0"),
    ],
)
def test_a_gpu_older_than_the_library_is_not_sent_to_rebuild_it(name, version, too_old, oldest):
    def finding(capability):
        build = Torch("2.5.1", "12.4", archs=("sm_" + capability.replace(".", ""),))
        package = extension(name, version, targets=("sm_90",))
        report = judged(gpus=(replace(GPU, capability=capability),), torch=build, **also(package))
        return next(each for each in report.findings if each.package == name)

    assert finding(too_old).id == "gpu-too-old"
    assert "build" not in finding(too_old).fix
    assert finding(oldest).id == "extension-missing-arch"


@pytest.mark.parametrize(
    ("name", "version", "said"),
    [
        ("flash-attn", "2.6.3", "at https://github.com/Dao-AILab/flash-attention/releases"),
        ("mamba-ssm", "2.2.4", "at https://github.com/state-spaces/mamba/releases"),
        ("causal-conv1d", "1.4.0", "at https://github.com/Dao-AILab/causal-conv1d/releases"),
        ("gsplat", "1.5.3", "at https://docs.gsplat.studio/whl"),
        ("mmcv", "2.1.0", "at https://mmcv.readthedocs.io"),
        ("mmcv", "2.1.0", "'setuptools<82'"),
        ("xformers", "0.0.22", "--only-binary xformers xformers torch==2.5.1"),
        ("bitsandbytes", "0.45.5", "--only-binary bitsandbytes bitsandbytes torch==2.5.1"),
        ("detectron2", "0.6", "git+https://github.com/facebookresearch/detectron2.git"),
        ("minkowskiengine", "0.5.4", "In a clone of https://github.com/NVIDIA/MinkowskiEngine"),
        ("nvdiffrast", "0.4.0", "git+https://github.com/NVlabs/nvdiffrast.git"),
        ("tinycudann", "1.7", "TCNN_CUDA_ARCHITECTURES=90 "),
        ("tinycudann", "1.7", "tiny-cuda-nn.git#subdirectory=bindings/torch"),
    ],
)
def test_a_fix_says_where_builds_come_from(name, version, said, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # build tools that are downloaded already get no command
    assert said in fix(**for_another_torch(name, version))


@pytest.mark.parametrize(
    ("version", "cuda", "said"),
    [
        ("2.4.1", "12.4", "-f https://data.dgl.ai/wheels/torch-2.4/cu124/repo.html"),
        ("2.1.2", None, "-f https://data.dgl.ai/wheels/torch-2.1/repo.html"),
        ("2.0.1", "11.8", "envdoctor fix"),
        ("2.5.1", "12.4", "envdoctor fix"),
    ],
)
def test_dgl_is_never_built_by_pip(version, cuda, said):
    report = judged(**for_another_torch("dgl", "2.1.0", module="dgl"), **torch(version, cuda), gpus=())
    (found,) = [finding.fix for finding in report.findings if finding.package == "dgl"]
    assert said in found
    assert "--no-binary" not in found


def test_a_setup_py_may_download_its_wheel_unless_that_wheel_lacks_the_gpu():
    assert "FORCE_BUILD" not in fix(**for_another_torch("flash-attn", "2.6.3"))
    lacking = fix(**also(extension("flash-attn", "2.6.3", targets=("sm_80",))))
    assert "FLASH_ATTENTION_FORCE_BUILD=TRUE" in lacking


@pytest.mark.parametrize(
    "name", ["diff_gaussian_rasterization", "diff_surfel_rasterization", "simple_knn", "fused_ssim"]
)
def test_a_projects_own_copy_is_never_fetched_from_an_index(name):
    for said in fix(options=Options(require=(name,))), fix(**for_another_torch(name.replace("_", "-"), "0.0.0")):
        assert f"submodules/{name.replace('_', '-')}" in said
        assert said.endswith("--no-cache-dir .")


def test_an_absent_library_is_installed_under_its_published_name_with_its_dependencies():
    assert fix(options=Options(require=("mmsegmentation",))).endswith("pip install mmsegmentation")
    assert "pip install" not in fix(options=Options(require=("mmseg",)))  # that is a stranger's project
    assert fix(options=Options(require=("flash_attn",))).endswith("&& /env/bin/python -m pip install flash-attn")


@pytest.mark.parametrize(
    ("name", "version", "wanted"), [("mmcv", "1.7.2", "mmcv-full==1.7.2"), ("mmcv-lite", "2.1.0", "mmcv==2.1.0")]
)
def test_the_compiled_variant_replaces_the_plain_one(name, version, wanted):
    said = fix(**also(MMDET, Package(name, version)))
    assert f"pip uninstall -y {name}\n" in said
    assert f" {wanted} " in said


def test_what_a_required_toolbox_rests_on_can_stop_the_job():
    def verdict(*required):
        return judged(
            options=Options(depth="quick", require=required), **also(MMDET, replace(MMCV, built_for="==1.12.*"))
        ).ok

    assert (verdict("mmdet"), verdict("torch")) == (False, True)


def test_the_oldest_gpu_holds_for_a_library_that_compiles_later_and_yields_to_a_port():
    pascal = {"gpus": (replace(GPU, capability="6.1"),), "torch": Torch("2.5.1", "12.4", archs=("sm_60",))}
    pascal |= nvcc(targets=(60, 61))
    assert "go back to a gsplat before 1," in fix(**pascal, **also(Package("gsplat", "1.5.3")))
    assert judged(**pascal, **also(Package("gsplat", "0.1.11"))).findings == ()
    assert judged(**pascal, **also(extension("gsplat", "1.5.3", targets=("sm_61",)))).findings == ()
