"""How torchsparse lays out a SparseTensor. Version 2.1 moved the batch index from the last column to the first."""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch

from ...contracts.api import Arguments, Field, Fields, Key, Layouts, Problems, Recognised, SparseLayout, points


@functools.lru_cache(maxsize=None)
def installed_version() -> str | None:
    """Without importing it, which takes a GPU."""
    if "torchsparse" in sys.modules:
        return getattr(sys.modules["torchsparse"], "__version__", None)
    from importlib import metadata

    try:
        return metadata.version("torchsparse")
    except metadata.PackageNotFoundError:
        return None


def _version_that_saved(tensor: Fields) -> str | None:
    if "spatial_range" in tensor:
        return "2.1"
    if "cmaps" in tensor:
        return "2.0 or earlier"
    return None


def _is_batch_first(version: str) -> bool:
    return not version.startswith(("1.", "2.0"))


def _severity_of_negative_sites(version: str | None) -> str | None:
    """None where they are legal."""
    if version is None:
        return "warning"
    allowed = getattr(sys.modules.get("torchsparse.tensor"), "_allow_negative_coordinates", False)
    return "error" if _is_batch_first(version) and not allowed else None


def _has_four_columns(sites: torch.Tensor) -> bool:
    return bool(sites.dim() == 2 and sites.shape[1] == 4)


def _check_sites(name: str, sites: torch.Tensor, version: str | None, typed: bool) -> Problems:
    yield from points.sites(name, sites, typed=typed, negative=_severity_of_negative_sites(version))
    if version and _has_four_columns(sites) and len(sites) and not sites.is_floating_point():
        yield from points.batch_side(name, sites, _is_batch_first(version), f"torchsparse {version}")


def _sites(tensor: Fields) -> Any:
    return tensor.get("coords") if "feats" in tensor else None


def _contract(tensor: Fields) -> Problems:
    return _check_sites("coords", tensor["coords"], installed_version() or _version_that_saved(tensor), typed=True)


def _keep(tensor: Fields) -> Arguments:
    return {"coords": tensor["coords"], "feats": tensor["feats"].detach()}


def _recognise_coords(field: Field) -> Recognised | None:
    if not _has_four_columns(field.value):
        return None
    version = installed_version()
    noun = "set of sites" if version else "set of sites (with no torchsparse to say where the batch index goes)"
    typed = "feats" in field.beside or "features" in field.beside
    return Recognised(noun, _check_sites(field.name, field.value, version, typed))


def _looks_like_coords(tensor: torch.Tensor) -> bool:
    return _has_four_columns(tensor) and tensor.dtype == torch.int32


LAYOUTS = Layouts(
    sparse_tensors=(SparseLayout(_sites, _contract, _keep),),
    keys=(Key(("coords", "coordinates"), _recognise_coords, names_files=True, has_shape=_looks_like_coords),),
)
