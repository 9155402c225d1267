"""Operations that several libraries have, and our kernels do not. Each has one case, worked by hand."""

from __future__ import annotations

from .case import Case, Op, floats, ints

# Sites are (batch, x, y, z), and every weight is 1. Kernel 3 joins the two neighbours; so does a stride of 2.
_SITES = {"sites": ints([0, 0, 0, 0, 0, 1, 0, 0, 0, 3, 3, 3, 1, 0, 0, 0]), "features": floats([1, 2, 4, 8])}
SPARSE_CONV = Op(
    Case("four sites", _SITES, {"kernel": 3, "stride": 1}, {"sites": _SITES["sites"], "features": floats([3, 3, 4, 8])})
)
STRIDED_CONV = Op(
    Case(
        "four sites",
        _SITES,
        {"kernel": 2, "stride": 2},
        {"sites": ints([0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0]), "features": floats([3, 4, 8])},
    )
)

# The first two boxes overlap by 81/119, which is over the threshold of 0.5.
NMS = Op(
    Case(
        "three boxes",
        {"boxes": floats([0, 0, 10, 10, 1, 1, 11, 11, 20, 20, 30, 30]), "scores": floats([0.9, 0.8, 0.7])},
        {},
        {"keep": ints([0, 2])},
    )
)
