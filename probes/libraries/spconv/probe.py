"""spconv 2: a submanifold and a strided sparse convolution."""

from __future__ import annotations

import spconv.pytorch as spconv

from ...api import SPARSE_CONV, STRIDED_CONV, Case, Probe, Tensors, all_ones, by_site


def convolve(case: Case, given: Tensors) -> Tensors:
    stride, sites = case.scalars["stride"], given["sites"].view(-1, 4).int()
    kind = spconv.SubMConv3d if stride == 1 else spconv.SparseConv3d
    # On a GPU, None lets spconv choose, as it does for its users. Only the native algorithm runs on the CPU.
    algorithm = None if sites.is_cuda else spconv.ConvAlgo.Native
    layer = kind(1, 1, case.scalars["kernel"], stride=stride, bias=False, algo=algorithm)
    result = all_ones(layer, sites.device)(spconv.SparseConvTensor(given["features"][:, None], sites, [4, 4, 4], 2))
    return by_site(result.indices, result.features)


PROBES = {"sparse_conv": Probe(SPARSE_CONV, convolve), "strided_conv": Probe(STRIDED_CONV, convolve)}
