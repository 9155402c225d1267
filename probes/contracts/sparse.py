"""The sparse tensors of torchsparse and spconv, read through their attributes alone."""

from __future__ import annotations

import functools
import sys
from typing import Any

from . import points
from .problem import Problems, is_dense


@functools.lru_cache(maxsize=None)
def torchsparse_version() -> str | None:
    """Without importing it, which takes a GPU."""
    if "torchsparse" in sys.modules:
        return getattr(sys.modules["torchsparse"], "__version__", None)
    from importlib import metadata

    try:
        return metadata.version("torchsparse")
    except metadata.PackageNotFoundError:
        return None


def coordinates(value: Any) -> Any:
    """None unless this is a sparse tensor."""
    state = getattr(value, "__dict__", {})
    found = state.get("coords") if "feats" in state else state.get("indices") if "spatial_shape" in state else None
    return found if is_dense(found) else None


def torchsparse_sites(name: str, sites: Any, version: str | None, typed: bool) -> Problems:
    batch_first = version is not None and not version.startswith(("1.", "2.0"))
    allowed = getattr(sys.modules.get("torchsparse.tensor"), "_allow_negative_coordinates", False)
    negative = "warning" if version is None else "error" if batch_first and not allowed else None
    yield from points.sites(name, sites, typed=typed, negative=negative)
    if version and sites.dim() == 2 and sites.shape[1] == 4 and len(sites) and not sites.is_floating_point():
        yield from points.batch_side(name, sites, batch_first, f"torchsparse {version}")


def spconv_sites(name: str, sites: Any, shape: Any, batch_size: Any, typed: bool) -> Problems:
    known = shape is not None and isinstance(batch_size, int)
    limits = [batch_size, *map(int, shape)] if known else []
    return points.sites(name, sites, typed=typed, negative="error", limits=limits)


def tensor(value: Any) -> Problems:
    state = vars(value)
    if "feats" not in state:
        return spconv_sites("indices", state["indices"], state["spatial_shape"], state.get("batch_size"), typed=True)
    # With none installed, the object's own attributes tell which version saved it.
    saved_by = "2.1" if "spatial_range" in state else "2.0 or earlier" if "cmaps" in state else None
    return torchsparse_sites("coords", state["coords"], torchsparse_version() or saved_by, typed=True)
