"""torchsparse: a plain and a strided sparse convolution, in the coordinate order of the installed version."""

from __future__ import annotations

from typing import Any

import torch
import torchsparse
import torchsparse.nn

from ...api import SPARSE_CONV, STRIDED_CONV, Case, Probe, Tensors, all_ones, by_site

# 2.1 moved the batch index from the last column to the first, and began to divide strided coordinates.
BATCH_LAST = torchsparse.__version__.startswith(("1.", "2.0"))


def _convolve(case: Case, sites: Any, features: Any) -> tuple[Any, Any]:
    stride = case.scalars["stride"]
    layer = torchsparse.nn.Conv3d(1, 1, kernel_size=case.scalars["kernel"], stride=stride, bias=False)
    tensor = torchsparse.SparseTensor(feats=features, coords=sites.roll(-1, 1) if BATCH_LAST else sites)
    result = all_ones(layer, sites.device)(tensor)
    sites = result.C
    if BATCH_LAST:
        sites = sites.roll(1, 1)
        sites[:, 1:] = (sites[:, 1:].float() / stride).int()
    return sites, result.F


def convolve(case: Case, given: Tensors) -> Tensors:
    sites, features = given["sites"].view(-1, 4).int(), given["features"][:, None]
    # The CPU code of 1.4 gives every site the batch index of the first, so there each sample goes alone.
    parts = [slice(None)] if sites.is_cuda else [sites[:, 0] == sample for sample in (0, 1)]
    return by_site(*map(torch.cat, zip(*(_convolve(case, sites[part], features[part]) for part in parts))))


PROBES = {"sparse_conv": Probe(SPARSE_CONV, convolve), "strided_conv": Probe(STRIDED_CONV, convolve)}
