"""The libraries' own signatures: the commands that they fill in, and the look-alikes that they leave alone."""

import pytest

from envdoctor.explain.weighing import weigh

from .explain_logs import diagnosed, trace

SPCONV_ON_THE_CPU = "RuntimeError: not implemented for CPU ONLY build."
MMCV = "AssertionError: MMCV=={} is used but incompatible. Please install mmcv>={}."
STATE_DICT = (
    "RuntimeError: Error(s) in loading state_dict for Net:\n"
    '\tMissing key(s) in state_dict: "conv1.bias", "conv1.lin.weight". \n'
    '\tUnexpected key(s) in state_dict: "module.conv1.bias", "module.conv1.lin.weight". '
)


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        (f"torch 2.0.1+cu117\n{SPCONV_ON_THE_CPU}", "install spconv-cu117"),
        (f"torch 1.9.1+cu111\n{SPCONV_ON_THE_CPU}", "install spconv-cu118"),
        (f"torch 2.7.1+cu128\n{SPCONV_ON_THE_CPU}", "install spconv-cu126"),
        (f"Python 3.8\n{SPCONV_ON_THE_CPU}", "install spconv-cu120"),
        (MMCV.format("1.3.9", "(1, 3, 13, 0, 0, 0), <(1, 7, 0, 0, 0, 0)"), '"mmcv-full>=1.3.13,<1.7.0"'),
        (MMCV.format("2.2.0", "2.0.0rc4, <2.2.0"), "mmcv_maximum_version"),
        (trace("ModuleNotFoundError: No module named 'rotary_emb'"), "#subdirectory=csrc/rotary"),
        (trace("ModuleNotFoundError: No module named 'dropout_layer_norm'"), "#subdirectory=csrc/layer_norm"),
        (trace("ModuleNotFoundError: No module named 'flash_attn_interface'"), "#subdirectory=hopper"),
        (trace("ImportError: cannot import name 'scatter' from 'torch_geometric.utils'"), '"torch-geometric>=2.3"'),
        (trace("ModuleNotFoundError: No module named 'torch_geometric.utils.scatter'"), '"torch-geometric<2.5"'),
        (trace("ModuleNotFoundError: No module named 'torch_geometric.nn.acts'"), '"torch-geometric<2.1"'),
        (trace("ModuleNotFoundError: No module named 'dgl.data.chem'"), '"dgl<0.5"'),
    ],
)
def test_the_first_fix_names_the_right_release_or_part(log, advice):
    assert advice in weigh(diagnosed(log), None).causes[0].fix


@pytest.mark.parametrize(
    ("log", "signature"),
    [
        (MMCV.format("2.0.1", "1.3.17, <=1.8.0"), "mmcv-range-as-tuples"),
        (STATE_DICT, "pyg-checkpoint-of-another-version"),
        (trace("urllib.error.URLError: <urlopen error timed out>"), "pyg-planetoid-not-downloaded"),
        (trace("TypeError: to_dense_adj() got an unexpected keyword argument 'ctx'"), "dgl-adjacency-matrix"),
        (trace("ModuleNotFoundError: No module named 'mxnet'"), "dgl-back-end-not-installed"),
        ("ERROR: Could not find a version that satisfies the requirement dgllife", "dgl-not-on-pypi"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_37'", "pointnet2-ops-fixed-architectures"),
        (trace("OSError: [Errno 98] Address already in use"), "rasterizer-viewer-port"),
        (trace("IndexError: map::at", "triton/compiler.py"), "mamba-2-on-an-old-gpu"),
        (trace("NameError: name '_C' is not defined"), "groundingdino-without-its-operator"),
        (trace("MissingConfigException: Cannot find primary config 'train.yaml'."), "sam2-config-not-found"),
        (trace("RuntimeError: both inputs should have same dtype"), "mace-precision-differs"),
        ("Segmentation fault (core dumped)", "open3d-with-numpy-2"),
    ],
)
def test_a_look_alike_from_elsewhere_is_not_taken_for_the_librarys_error(log, signature):
    found = diagnosed(log)
    assert found.error and found.signature != signature
