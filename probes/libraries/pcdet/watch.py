"""What `run` watches of OpenPCDet."""

from __future__ import annotations

from typing import Any, Iterator

from ...contracts.api import Check, Fields, ModuleCall, Parameter, Watch, boxes, calls, is_dense, points


def _class_count(module: Any) -> int | None:
    classes = getattr(module, "num_class", None)
    # A head may be class-agnostic, with num_class 1. A detector has the names too.
    if isinstance(classes, int) and (classes > 1 or hasattr(module, "class_names")):
        return classes
    return None


def _check_boxes(call: ModuleCall, name: str) -> Check:
    value, training = call.arguments[name], call.module.training
    problems = boxes.ground_truth(name, value, training, _class_count(call.module))
    return Check(value, name, problems, lambda: {**call.tensors(), "training": training})


def _check_batch_dict(module: Any, batch: Fields) -> Iterator[Check]:
    """The dict that a detector passes from module to module."""
    truth, cloud = batch.get("gt_boxes"), batch.get("points")
    if is_dense(truth):
        classes = _class_count(module)
        problems = boxes.ground_truth("gt_boxes", truth, module.training, classes)
        kept = {"gt_boxes": truth, "training": module.training, "num_class": classes}
        yield Check(truth, "gt_boxes", problems, lambda: kept)
    if is_dense(cloud):
        yield Check(cloud, "points", points.cloud("points", cloud, may_be_empty=True), lambda: {"points": cloud})


WATCH = Watch(
    calls=(
        calls.pointnet_fps("pcdet.ops.pointnet2.pointnet2_batch.pointnet2_utils"),
        calls.pointnet_fps("pcdet.ops.pointnet2.pointnet2_stack.pointnet2_utils"),
    ),
    parameters=(Parameter(("gt_boxes",), _check_boxes),),
    dictionaries=(_check_batch_dict,),
)
