"""Stands as torch_scatter/__init__.py, for tensors of one dimension."""

import functools

import torch


def _scatter(best, src, index, dim=-1, out=None, dim_size=None):
    members = [[] for _ in range(dim_size)]
    for position, segment in enumerate(index.tolist()):
        members[segment].append(position)
    values = [*src.tolist(), 0]  # an empty segment points past the end, and holds 0
    arg = [best(positions, key=values.__getitem__, default=len(src)) for positions in members]
    return torch.tensor([values[position] for position in arg], dtype=src.dtype), torch.tensor(arg)


def _segment_csr(best, src, indptr):
    return _scatter(best, src, torch.repeat_interleave(indptr.diff()), dim_size=len(indptr) - 1)


scatter_max = segment_max_coo = functools.partial(_scatter, max)
scatter_min = segment_min_coo = functools.partial(_scatter, min)
segment_max_csr = functools.partial(_segment_csr, max)
segment_min_csr = functools.partial(_segment_csr, min)
