"""spconv 2: a submanifold and a strided sparse convolution."""

from __future__ import annotations

import spconv.pytorch as spconv

from ...ops.case import Case
from ...routes.conventions import all_ones, by_site
from ...routes.tensors import Tensors


def convolve(case: Case, given: Tensors) -> Tensors:
    stride, sites = case.scalars["stride"], given["sites"].view(-1, 4).int()
    kind = spconv.SubMConv3d if stride == 1 else spconv.SparseConv3d
    # The native algorithm is the only one that also runs on the CPU.
    layer = kind(1, 1, case.scalars["kernel"], stride=stride, bias=False, algo=spconv.ConvAlgo.Native)
    result = all_ones(layer, sites.device)(spconv.SparseConvTensor(given["features"][:, None], sites, [4, 4, 4], 2))
    return by_site(result.indices, result.features)


FUNCTIONS = {"sparse_conv": convolve, "strided_conv": convolve}
