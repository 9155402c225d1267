"""MinkowskiEngine: a plain and a strided sparse convolution."""

from __future__ import annotations

from MinkowskiEngine import MinkowskiConvolution, SparseTensor

from ...api import SPARSE_CONV, STRIDED_CONV, Case, Probe, Tensors, all_ones, by_site


def convolve(case: Case, given: Tensors) -> Tensors:
    stride, sites = case.scalars["stride"], given["sites"].view(-1, 4).int()
    layer = MinkowskiConvolution(1, 1, kernel_size=case.scalars["kernel"], stride=stride, dimension=3)
    result = all_ones(layer, sites.device)(SparseTensor(given["features"][:, None], coordinates=sites))
    # Its coordinates keep the scale of the input.
    coarse = [[batch, x // stride, y // stride, z // stride] for batch, x, y, z in result.C.tolist()]
    return by_site(sites.new_tensor(coarse), result.F)


PROBES = {"sparse_conv": Probe(SPARSE_CONV, convolve), "strided_conv": Probe(STRIDED_CONV, convolve)}
