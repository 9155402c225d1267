"""How OpenPCDet lays out a batch dict, and its database of cut-out objects."""

from __future__ import annotations

from ...contracts.api import Field, Key, Layouts, Recognised, boxes, points
from . import database


def _recognise_boxes(field: Field) -> Recognised:
    beside = field.beside
    classes = beside.get("num_class") or len(beside.get("class_names") or ()) or field.options.classes
    training = field.options.training or beside.get("training") is True
    return Recognised("set of boxes", boxes.ground_truth(field.name, field.value, training, classes))


def _recognise_voxels(field: Field) -> Recognised:
    shape, batch_size = field.beside.get("spatial_shape"), field.beside.get("batch_size")
    # They stay floats until the first layer.
    return Recognised("set of sites", points.grid_sites(field.name, field.value, shape, batch_size, typed=False))


LAYOUTS = Layouts(
    files=(database.recognise,),
    keys=(
        Key(("gt_boxes", "gt_boxes_lidar"), _recognise_boxes, names_files=True),
        Key(("voxel_coords",), _recognise_voxels, names_files=True),
    ),
)
