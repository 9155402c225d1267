"""How spconv lays out a SparseConvTensor."""

from __future__ import annotations

from typing import Any

from ...contracts.api import Arguments, Field, Fields, Key, Layouts, Problems, Recognised, SparseLayout, points


def _sites(tensor: Fields) -> Any:
    return tensor.get("indices") if "spatial_shape" in tensor else None


def _contract(tensor: Fields) -> Problems:
    return points.grid_sites(
        "indices", tensor["indices"], tensor["spatial_shape"], tensor.get("batch_size"), typed=True
    )


def _keep(tensor: Fields) -> Arguments:
    return {name: tensor[name] for name in ("indices", "spatial_shape", "batch_size") if name in tensor}


def _recognise_indices(field: Field) -> Recognised | None:
    return Recognised("set of sites", _contract(field.beside)) if "spatial_shape" in field.beside else None


LAYOUTS = Layouts(
    sparse_tensors=(SparseLayout(_sites, _contract, _keep),),
    keys=(Key(("indices",), _recognise_indices),),
)
