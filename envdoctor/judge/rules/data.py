"""The findings of `data` and `run`. The contracts behind them are in probes/contracts."""

from collections.abc import Iterator

from ..evidence import InputEvidence
from ..registry import Detection, Kind, input_rule

_CONTRACTS: dict[str, tuple[Kind, str]] = {}


def _kind(name: str, meaning: str, fix: str) -> None:
    _CONTRACTS[name] = Kind(name, "error", "data", meaning), fix


_kind(
    "data-edge-out-of-range",
    "An edge names a node that its graph does not have.",
    "Number each graph's nodes from 0, and relabel after taking a subgraph. If x does not have a row for every node, "
    "set num_nodes.",
)
_kind(
    "data-edge-shape",
    "edge_index is not [2, edges]. A warning when edge_attr has another length.",
    "Store edges as two rows, as edge_index.t().contiguous() does, and keep edge_attr in step.",
)
_kind(
    "data-edge-crosses-graphs",
    "An edge joins two graphs of a batch.",
    "Number each graph's nodes from 0 before batching, and pass batch to knn_graph and radius_graph.",
)
_kind(
    "data-index-type",
    "Indices are not integers. A warning for an edge_index of integers other than int64.",
    "Convert it with .long().",
)
_kind(
    "data-index-out-of-range",
    "An index is out of range for what it selects from, or scatters into.",
    "Correct the index, or pass a dim_size that covers it.",
)
_kind(
    "data-index-shape",
    "A mask or an index has another length than what it is applied to (`run`).",
    "Use the mask or the index that was made for this tensor, or filter both in the same way.",
)
_kind(
    "data-value-out-of-range",
    "A probability, a target or a weight is outside what its operation allows (`run`).",
    "Correct the value where it is made.",
)
_kind(
    "data-loss-not-finite",
    "A loss that is NaN or infinite reached `backward`, or the script died of a NaN (`run`). "
    "A warning where it is only evaluated, or is skipped.",
    "Correct the place where it began.",
)
_CONTRACTS["extension-launch-failed"] = (
    Kind(
        "extension-launch-failed",
        "error",
        "extension",
        "A call into an extension left a CUDA error unchecked, so its output cannot be trusted (`run`).",
    ),
    "Run `envdoctor check`. If the extension has no code for this GPU, build it again with TORCH_CUDA_ARCH_LIST set.",
)
_kind(
    "data-batch-invalid",
    "A batch vector has the wrong length, or a value out of range.",
    "Give each item the number of its graph, counted from 0.",
)
_kind(
    "data-batch-unsorted",
    "A batch vector or a segment index decreases. A warning where that may be legal.",
    "Sort it, and put the items in the same order.",
)
_kind(
    "data-ptr-invalid",
    "A pointer decreases, or does not span its items.",
    "Make it the running total of the sizes, beginning with 0.",
)
_kind("data-empty", "A point cloud or a sparse tensor is empty.", "Drop or redraw samples that filtering leaves empty.")
_kind(
    "data-not-finite",
    "A coordinate or a feature is NaN or infinite.",
    "Drop or fill in such values when loading, or find the division that makes them.",
)
_kind(
    "data-points-shape",
    "A kernel that reads three values a point is given another number.",
    "Pass points[..., :3].contiguous().",
)
_kind("data-sites-type", "Sparse coordinates are not int32.", "Quantize them, then convert with .int().")
_kind(
    "data-sites-out-of-range",
    "A site (a sparse tensor's coordinate) is negative, or outside the spatial shape or the batch.",
    "Subtract the least coordinate, and drop sites outside the range.",
)
_kind("data-sites-repeated", "Two sites have the same coordinates.", "Merge them first, as sparse_quantize does.")
_kind(
    "data-batch-column",
    "The batch index is on the wrong side for the installed torchsparse.",
    "torchsparse 2.1 takes (batch, x, y, z), and earlier versions (x, y, z, batch). sparse_collate gets it right.",
)
_kind(
    "data-sites-vanished",
    "A layer dropped every site of a sparse tensor (`run`).",
    "An axis is too thin for this stride: check the order of the columns, add padding, use smaller voxels or skip "
    "the sample.",
)
_kind(
    "data-frame-without-boxes",
    "A frame's gt_boxes are all zero. An error in training, and otherwise a warning.",
    "Redraw frames that the class and range filters leave empty, as OpenPCDet does from 0.5.0. Check CLASS_NAMES and "
    "POINT_CLOUD_RANGE.",
)
_kind(
    "data-box-size",
    "A box has a size that is not positive.",
    "Drop such boxes, and check the order of the columns: centre, size, heading.",
)
_kind(
    "data-database-file",
    "A file of an OpenPCDet gt_database is missing, or has the wrong size.",
    "Create the infos and the database again, on a disk with room.",
)
_kind(
    "data-label-out-of-range",
    "A label or a box's class is out of range. A warning for a negative label that may be masked out.",
    "Renumber the labels, size the last layer to fit, or set ignore_index. Only in gt_boxes do classes count from 1.",
)
_kind(
    "data-embedding-out-of-range",
    "An id is out of range for its embedding.",
    "Make the embedding as large as the greatest id plus one, or renumber the ids.",
)
_kind(
    "data-num-nodes",
    "num_nodes is not the number of rows of the nodes' features.",
    "Set num_nodes to the number of rows, or delete it. Batching shifts each graph's edges by num_nodes, so they would "
    "attach to another graph's nodes.",
)
_kind(
    "data-length-mismatch",
    "Labels, a mask or features do not have a row for each node, point or edge. A warning where they may be for a "
    "whole graph.",
    "Apply every filter, subgraph and sampling step to all the fields alike.",
)
_kind(
    "data-split-out-of-range",
    "A split names an item that the data does not have.",
    "Count from 0, and make the split again after dropping items.",
)
_kind(
    "data-split-overlap",
    "The training and the test split share items. Always a warning.",
    "Take the shared items out of one of them, or the test score will be too good.",
)
_kind(
    "data-scan-layout",
    "A file of bare LiDAR points or labels is cut short. A warning when its values do not seem to be float32.",
    "Copy or download it again. If you wrote it, use points.astype('float32').tofile(path).",
)
_kind(
    "data-file-missing",
    "An infos file lists a scan or a mask that is not with the others.",
    "Restore the file, or create the infos again.",
)
_kind(
    "data-item-raised",
    "A data set in memory raised an exception for one of its items (`check_data`).",
    "Load that item on its own to see the traceback.",
)
_kind("data-unreadable", "A file is damaged.", "Save or download it again.")
NOT_RECOGNISED = Kind(
    "data-not-recognised",
    "warning",
    "data",
    "A file was not checked: nothing in it has a known name or shape, it is past a limit, or it needs a library.",
    incomplete=True,
)
MOSTLY_UNREAD = Kind(
    "data-mostly-unread",
    "warning",
    "data",
    "Most of a folder's data is unsupported or not recognised.",
    incomplete=True,
)
_BY_HAND = (
    "load the data yourself, and pass envdoctor.check_data a dict whose keys say what each tensor is: edge_index, x, "
    "pos, batch, coords, gt_boxes, y."
)


@input_rule
def invalid_inputs(e: InputEvidence) -> Iterator[Detection]:
    for invalid in e.invalid:
        kind, fix = _CONTRACTS[invalid.id]
        yield kind(f"{invalid.message}.", invalid.evidence, invalid.advice or fix, severity=invalid.severity)


@input_rule
def unchecked(e: InputEvidence) -> Iterator[Detection]:
    if failed := [step for step in e.steps if step.failed]:
        fix = "Check that there is memory enough for the file, and that torch can load it."
        yield NOT_RECOGNISED("Some files could not be examined.", [step.detail for step in failed], fix, cites=failed)
    if e.unchecked:
        yield NOT_RECOGNISED(
            "Some of it was not checked.", e.unchecked, f"Where a line gives no other remedy: {_BY_HAND}"
        )
    if e.mostly_unread:
        fix = f"Name only the files or subfolders to check. For the others, {_BY_HAND}"
        yield MOSTLY_UNREAD("Too little of the folder was checked to call it sound.", e.mostly_unread, fix)
