"""Operations that only libraries have. Each has one case, worked by hand."""

from __future__ import annotations

from .case import Case, Op, floats, ints

# The cycle 0 -> 1 -> 2 -> 0.
_CYCLE = {"row": ints([0, 1, 2]), "col": ints([1, 2, 0]), "x": floats([1, 10, 100])}
SPMM = Op(Case("weighted cycle", {**_CYCLE, "weight": floats([2, 3, 4])}, {}, {"product": floats([20, 300, 4])}))

# The cycle and an edge 0 -> 2; each node takes the largest value sent to it.
MESSAGE_PASSING = Op(
    Case(
        "cycle with a chord",
        {"edge_index": ints([0, 1, 2, 0, 1, 2, 0, 2]), "x": floats([1, 10, 100])},
        {},
        {"x": floats([100, 1, 10])},
    )
)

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

# A box is (centre x, y, z, size x, y, z, heading).
_A, _B, _C = [0, 0, 0, 2, 2, 2, 0], [1, 1, 1, 2, 2, 2, 0], [10, 0, 0, 2, 2, 2, 0]
POINTS_IN_BOXES = Op(
    Case(
        "three points, two boxes",
        {"points": floats([0.5, 0, 0, 10, 0.5, 0, 5, 5, 5]), "boxes": floats(_A + _C)},
        {},
        {"box": ints([0, 1, -1])},
    )
)
# Seen from above, A and B share 1 of 7 square units. The answer is rounded to thousandths, so that it is exact.
BOX_IOU = Op(Case("three boxes", {"a": floats(_A), "b": floats(_B + _C)}, {}, {"thousandths": ints([143, 0])}))

# The first two boxes overlap by 81/119, which is over the threshold of 0.5.
NMS = Op(
    Case(
        "three boxes",
        {"boxes": floats([0, 0, 10, 10, 1, 1, 11, 11, 20, 20, 30, 30]), "scores": floats([0.9, 0.8, 0.7])},
        {},
        {"keep": ints([0, 2])},
    )
)
