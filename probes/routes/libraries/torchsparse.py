"""torchsparse: a plain and a strided sparse convolution, in the coordinate order of the installed version."""

from __future__ import annotations

import torchsparse
import torchsparse.nn

from ...ops.case import Case
from ..tensors import Tensors
from .shared import all_ones, by_site

# 2.1 moved the batch index from the last column to the first, and began to divide strided coordinates.
BATCH_LAST = torchsparse.__version__.startswith(("1.", "2.0"))


def convolve(case: Case, given: Tensors) -> Tensors:
    stride, sites = case.scalars["stride"], given["sites"].view(-1, 4).int()
    layer = torchsparse.nn.Conv3d(1, 1, kernel_size=case.scalars["kernel"], stride=stride, bias=False)
    tensor = torchsparse.SparseTensor(
        feats=given["features"][:, None], coords=sites.roll(-1, 1) if BATCH_LAST else sites
    )
    result = all_ones(layer, sites.device)(tensor)
    sites = result.C
    if BATCH_LAST:
        sites = sites.roll(1, 1)
        sites[:, 1:] = (sites[:, 1:].float() / stride).int()
    return by_site(sites, result.F)


FUNCTIONS = {"sparse_conv": convolve, "strided_conv": convolve}
