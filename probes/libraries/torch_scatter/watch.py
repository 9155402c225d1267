"""What `run` watches of torch_scatter."""

from __future__ import annotations

from ...contracts.api import Arguments, Call, Problems, Watch, calls, graphs

_REDUCTIONS = ("sum", "add", "mean", "min", "max")
_SOFTMAXES = ("scatter_softmax", "scatter_log_softmax")
_SCATTERS = ("scatter", "scatter_mul", *(f"scatter_{reduction}" for reduction in _REDUCTIONS))
_COO_SEGMENTS = ("segment_coo", *(f"segment_{reduction}_coo" for reduction in _REDUCTIONS))
_CSR_SEGMENTS = ("segment_csr", *(f"segment_{reduction}_csr" for reduction in _REDUCTIONS))


def _segment_coo(given: Arguments) -> Problems:
    yield from calls.scatter(given, default_dim=given["index"].dim() - 1)
    yield from graphs.ascending("data-batch-unsorted", "index", given["index"])


def _segment_csr(given: Arguments) -> Problems:
    return graphs.pointer("indptr", given["indptr"], len(given["src"]), whole=False)


WATCH = Watch(
    calls=(
        Call("torch_scatter", _SOFTMAXES, ("src", "index", "dim", "dim_size"), calls.scatter, calls.keep_scatter),
        Call("torch_scatter", _SCATTERS, ("src", "index", "dim", "out", "dim_size"), calls.scatter, calls.keep_scatter),
        Call("torch_scatter", _COO_SEGMENTS, ("src", "index", "out", "dim_size"), _segment_coo),
        Call("torch_scatter", _CSR_SEGMENTS, ("src", "indptr"), _segment_csr),
    )
)
