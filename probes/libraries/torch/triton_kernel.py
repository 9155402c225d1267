"""A Triton kernel. Triton reads its source from this file."""

import triton
import triton.language as tl


# It has no annotations, because Triton 2.0 takes every annotated parameter for a constant.
@triton.jit
def row_sums(left, right, sums, width):  # type: ignore[no-untyped-def]
    row = tl.program_id(0)
    columns = tl.arange(0, 64)
    inside = columns < width
    first = tl.load(left + row * width + columns, mask=inside, other=0.0)
    second = tl.load(right + row * width + columns, mask=inside, other=0.0)
    tl.store(sums + row, tl.sum(tl.maximum(first * second, 0.0), axis=0))
