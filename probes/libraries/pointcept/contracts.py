"""How Pointcept lays out a scene: a folder with a .npy for each field, or in its older versions a dict in a .pth."""

from __future__ import annotations

from itertools import chain

from ...contracts.api import (
    Field,
    Key,
    Layouts,
    Problem,
    Problems,
    Recognised,
    count,
    features,
    graphs,
    labels,
    lengths,
    points,
    shape_of,
)

#: The class counts that the names state.
_CLASSES = {"segment20": 20, "segment200": 200, "semantic_gt20": 20, "semantic_gt200": 200}
_UNLABELLED = -1


def _is_in_a_scene(field: Field) -> bool:
    return shape_of(field.beside.get("coord"))[1:] == (3,) and field.value.dim() > 0


def _one_for_each_point(field: Field) -> Problems:
    rows, expected = len(field.value), len(field.beside["coord"])
    if rows != expected:
        yield Problem(lengths.MISMATCH, f"{field.name} has {count(rows, 'row')}, but coord has {expected:,}")


def _coordinates(field: Field) -> Recognised | None:
    return Recognised("point cloud", points.cloud(field.name, field.value)) if _is_in_a_scene(field) else None


def _features(field: Field) -> Recognised | None:
    if not _is_in_a_scene(field):
        return None
    return Recognised("set of features", chain(_one_for_each_point(field), features.finite(field.name, field.value)))


def _segments(field: Field) -> Recognised | None:
    if not _is_in_a_scene(field):
        return None
    classes = _CLASSES.get(field.name, field.options.classes)
    values = field.value.nan_to_num(_UNLABELLED).long() if field.value.is_floating_point() else field.value
    # A config may ignore another label, so any other negative one is only suspect.
    in_range = labels.labels(field.name, values.long().masked_fill(values.long() == _UNLABELLED, 0), classes)
    noun = "set of labels" if classes else "set of labels (with no class count to compare)"
    return Recognised(noun, chain(_one_for_each_point(field), in_range))


def _instances(field: Field) -> Recognised | None:
    return Recognised("set of labels", _one_for_each_point(field)) if _is_in_a_scene(field) else None


def _offsets(field: Field) -> Recognised | None:
    """Of a batch: where each scene ends."""
    if not _is_in_a_scene(field) or field.value.dim() != 1 or field.value.is_floating_point():
        return None
    pointer = field.value.new_zeros(len(field.value) + 1)
    pointer[1:] = field.value
    return Recognised("pointer", graphs.pointer("[0, *offset]", pointer, len(field.beside["coord"])))


LAYOUTS = Layouts(
    keys=(
        Key(("coord",), _coordinates),
        Key(("color", "normal", "strength"), _features),
        Key(("segment", "semantic_gt", *_CLASSES), _segments),
        Key(("instance", "instance_gt", "superpoint"), _instances),
        Key(("offset",), _offsets),
    )
)
