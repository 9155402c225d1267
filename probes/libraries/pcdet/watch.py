"""What `run` watches of OpenPCDet."""

from __future__ import annotations

from typing import Any, Iterator

from ...contracts.api import (
    Check,
    Fields,
    ModuleCall,
    Parameter,
    Problems,
    Watch,
    as_warnings,
    boxes,
    calls,
    is_dense,
    points,
)

_TRUE_OF_ANY_BOXES = ("data-frame-without-boxes", "data-not-finite")


def _class_count(module: Any) -> int | None:
    classes = getattr(module, "num_class", None)
    # A head may be class-agnostic, with num_class 1. A detector has the names too.
    if isinstance(classes, int) and (classes > 1 or hasattr(module, "class_names")):
        return classes
    return None


def _is_detector(module: Any) -> bool:
    """A module of OpenPCDet's, or of one of its many forks, which keep its interface."""
    if any(base.__module__.startswith("pcdet.") for base in type(module).__mro__):
        return True
    forward = getattr(module.forward, "__code__", None)
    return hasattr(module, "num_class") and forward is not None and "batch_dict" in forward.co_varnames


def _ground_truth(module: Any, name: str, value: Any) -> Problems:
    problems = boxes.ground_truth(name, value, module.training, _class_count(module))
    if _is_detector(module):
        return problems
    # Elsewhere, eight columns may be the corners of a quadrilateral.
    return as_warnings(problem for problem in problems if problem.id in _TRUE_OF_ANY_BOXES)


def _check_boxes(call: ModuleCall, name: str) -> Check:
    value, training = call.arguments[name], call.module.training
    return Check(value, name, _ground_truth(call.module, name, value), lambda: {**call.tensors(), "training": training})


def _check_batch_dict(module: Any, batch: Fields) -> Iterator[Check]:
    """The dict that a detector passes from module to module."""
    truth, cloud = batch.get("gt_boxes"), batch.get("points")
    if is_dense(truth):
        kept = {"gt_boxes": truth, "training": module.training, "num_class": _class_count(module)}
        yield Check(truth, "gt_boxes", _ground_truth(module, "gt_boxes", truth), lambda: kept)
    if is_dense(cloud):
        problems = points.cloud("points", cloud, may_be_empty=True)
        yield Check(cloud, "points", problems, lambda: {"points": cloud}, is_guess=not _is_detector(module))


WATCH = Watch(
    calls=(
        calls.pointnet_fps("pcdet.ops.pointnet2.pointnet2_batch.pointnet2_utils"),
        calls.pointnet_fps("pcdet.ops.pointnet2.pointnet2_stack.pointnet2_utils"),
    ),
    parameters=(Parameter(("gt_boxes",), _check_boxes),),
    dictionaries=(_check_batch_dict,),
)
