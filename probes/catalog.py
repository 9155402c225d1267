"""What is known of each library without importing it. Its adapter is routes/libraries/<name>.py."""

from __future__ import annotations

from typing import NamedTuple, Tuple

CORE_OPS = ("random_walk", "scatter_max", "scatter_min", "fps")


class Library(NamedTuple):
    name: str  # as imported, and as a route
    ops: Tuple[str, ...]
    since: str  # the first version that the adapter can drive
    source: str  # what pip needs to build it
    #: (operation, version): the library gained this operation in that version.
    added: Tuple[Tuple[str, str], ...] = ()
    #: (operation, version): from that version on, this operation has no CPU code.
    gpu_only: Tuple[Tuple[str, str], ...] = ()
    #: Patterns for the binaries that it cannot work without. Empty where none of them links to torch.
    binaries: Tuple[str, ...] = ("*",)
    needs: Tuple[str, ...] = ()  # other rows that it cannot do without
    uses: Tuple[str, ...] = ()  # other rows that it imports if they are there
    conda: str = ""  # its name on conda-forge
    pyg_wheels: str = ""  # the newest torch that data.pyg.org is known to have wheels of it for
    import_needs_gpu: str = ""  # from this version on
    default_stream_only: bool = False  # it launches there whatever torch's current stream is


_SEGMENTS = ("segment_max_coo", "segment_min_coo", "segment_max_csr", "segment_min_csr")
_CONVOLUTIONS = ("sparse_conv", "strided_conv")
_GPU_FPS = (("fps", "0"),)

_ROWS = (
    Library(
        "torch_cluster", ("random_walk", "fps"), "1.5.8", "torch-cluster", conda="pytorch_cluster", pyg_wheels="2.8"
    ),
    Library(
        "torch_scatter",
        ("scatter_max", "scatter_min", *_SEGMENTS),
        "2.0.4",
        "torch-scatter",
        conda="pytorch_scatter",
        pyg_wheels="2.12",
    ),
    Library(
        "torch_sparse",
        ("random_walk", "spmm"),
        "0.6.8",
        "torch-sparse",
        needs=("torch_scatter",),
        conda="pytorch_sparse",
        pyg_wheels="2.12",
    ),
    Library(
        "pyg_lib",
        CORE_OPS,
        "0.1.0",
        "git+https://github.com/pyg-team/pyg-lib.git",
        added=(("fps", "0.6"), ("scatter_max", "0.7"), ("scatter_min", "0.7")),
        conda="pyg-lib",
        pyg_wheels="2.13",
    ),
    Library(
        "torch_geometric",
        ("message_passing",),
        "2.0",
        "torch-geometric",
        binaries=(),
        uses=("pyg_lib", "torch_scatter", "torch_sparse", "torch_cluster"),
        conda="pytorch_geometric",
    ),
    Library(
        "torchsparse",
        _CONVOLUTIONS,
        "1.4",
        "git+https://github.com/mit-han-lab/torchsparse.git",
        gpu_only=(("sparse_conv", "2.0"), ("strided_conv", "2.0")),
        conda="torchsparse",
        import_needs_gpu="2.1",
        default_stream_only=True,
    ),
    Library("spconv", _CONVOLUTIONS, "2.1", "spconv", binaries=()),
    Library(
        "pcdet",
        ("fps", "points_in_boxes", "box_iou"),
        "0.3",
        "git+https://github.com/open-mmlab/OpenPCDet.git",
        default_stream_only=True,
        gpu_only=_GPU_FPS,
    ),
    Library(
        "pointnet2_ops",
        ("fps",),
        "3.0",
        "git+https://github.com/erikwijmans/Pointnet2_PyTorch.git#subdirectory=pointnet2_ops_lib",
        gpu_only=_GPU_FPS,
    ),
    Library("pytorch3d", ("fps",), "0.6", "git+https://github.com/facebookresearch/pytorch3d.git", conda="pytorch3d"),
    Library("mmcv", ("nms", "fps"), "1.1", "mmcv", added=(("fps", "1.3.16"),), gpu_only=_GPU_FPS, conda="mmcv"),
    # Its image and video binaries are optional, and it only warns when they fail to load.
    Library("torchvision", ("nms",), "0.3", "torchvision", binaries=("_C*",), conda="torchvision"),
)
LIBRARIES = {row.name: row for row in _ROWS}
