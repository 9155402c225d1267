"""The libraries' own signatures: the commands that they fill in, and the look-alikes that they leave alone."""

import pkgutil

import pytest
from packaging.specifiers import SpecifierSet

from envdoctor.explain import changes
from envdoctor.explain.weighing import weigh

from .explain_logs import diagnosed, trace

SPCONV_ON_THE_CPU = "RuntimeError: not implemented for CPU ONLY build."
MMCV = "AssertionError: MMCV=={} is used but incompatible. Please install mmcv>={}."
STATE_DICT = (
    "RuntimeError: Error(s) in loading state_dict for Net:\n"
    '\tMissing key(s) in state_dict: "conv1.bias", "conv1.lin.weight". \n'
    '\tUnexpected key(s) in state_dict: "module.conv1.bias", "module.conv1.lin.weight". '
)
SIZES = (
    "RuntimeError: Error(s) in loading state_dict for Net:\n"
    "\tsize mismatch for conv.weight: copying a param with shape torch.Size([{}]) from checkpoint,"
    " the shape in current model is torch.Size([{}])."
)
POINTNET2_NOT_BUILT = (
    'Traceback (most recent call last):\n  File "/srv/lib/pointnet2/pointnet2_utils.py", line 30, in <module>\n'
    "    raise ImportError(\nImportError: Could not import _ext module."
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
        (trace("ImportError: cannot import name 'segment' from 'torch_geometric.utils'"), '"torch-geometric>=2.3"'),
        (trace("AttributeError: 'HGTConv' object has no attribute 'a_rel'"), '"torch-geometric<2.4"'),
        (trace("TypeError: knn() got an unexpected keyword argument 'batch_size'"), '"torch-cluster>=1.6.2"'),
        (trace("TypeError: sparse_quantize() got an unexpected keyword argument 'return_invs'"), "torchsparse <1.4"),
        (trace("TypeError: sparse_quantize() got an unexpected keyword argument 'features'"), "MinkowskiEngine>=0.5"),
        (trace("AttributeError: 'DGLGraph' object has no attribute 'in_degree'"), '"dgl<1"'),
        (trace("ImportError: cannot import name 'sync_random_seed' from 'mmdet.core'"), '"mmdet>=2.24.1,<3"'),
        (trace("ModuleNotFoundError: No module named 'mmdet3d.core'"), '"mmcv-full<1.8" "mmdet3d<=1.0.0rc6"'),
        (trace("ImportError: cannot import name 'cached_path' from 'transformers'"), '"transformers<=4.20.0"'),
        (trace("ImportError: cannot import name 'read_file' from 'torchvision.io'"), '"torchvision>=0.9"'),
        (SIZES.format("3, 3, 3, 16, 32", "32, 3, 3, 3, 16"), "permute(4, 0, 1, 2, 3)"),
        (SIZES.format("32, 3, 3, 3, 16", "3, 3, 3, 16, 32"), "permute(1, 2, 3, 4, 0)"),
        (POINTNET2_NOT_BUILT, "In /srv/lib/pointnet2,"),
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
        (SIZES.format("64, 3, 3, 3, 3", "64, 1, 3, 3, 3"), "spconv-weight-axes-of-2"),
        (SIZES.format("3, 3, 3, 16, 32", "3, 3, 3, 16, 20"), "spconv-weight-axes"),
        (trace("TypeError: __init__() got an unexpected keyword argument 'bias'"), "minkowski-0-5-code"),
        (
            trace("TypeError: __init__() missing 1 required positional argument: 'x'"),
            "spconv-voxel-generator-arguments",
        ),
        (trace("AttributeError: 'DepthwiseConv' object has no attribute 'weight'"), "pyg-subclass-reads-1-x-weights"),
        (trace("AttributeError: 'Trainer' object has no attribute 'load'"), "pyg-data-set-load-too-new"),
        (trace("TypeError: 'tuple' object is not callable"), "stylegan-gradfix-too-old"),
        (trace("KeyError: 'model_state'"), "pcdet-not-its-checkpoint"),
        (trace("TypeError: resample() takes 2 positional arguments but 3 were given"), "librosa-takes-keywords"),
        (
            trace("ModuleNotFoundError: No module named 'torch_cluster.knn_cuda'", "torch_cluster/knn.py"),
            "cluster-1-4-modules",
        ),
        (trace("ModuleNotFoundError: No module named 'torchvision.tv_tensors.widgets'"), "known-change"),
    ],
)
def test_a_look_alike_from_elsewhere_is_not_taken_for_the_librarys_error(log, signature):
    found = diagnosed(log)
    assert found.error and found.signature != signature


@pytest.mark.slow
def test_the_list_of_releases_agrees_with_the_installed_pyg():
    import torch_geometric

    def is_there(name):
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            return False
        return True

    added = [
        name
        for change in changes.listed_for("torch_geometric")
        for name in change.names
        if name.startswith("torch_geometric.") and torch_geometric.__version__ in SpecifierSet(change.versions)
    ]
    assert len(added) > 300 and [name for name in added if not is_there(name)] == []
