"""torch: the operations of our kernels from torch's own, then what training uses."""

from __future__ import annotations

import torch

from ...api import FPS, RANDOM_WALK, SCATTER_MAX, SCATTER_MIN, Case, Probe, Skip, Tensors, draw
from . import answers, compiled, training
from .answers import Seeded


def random_walk(case: Case, given: Tensors) -> Tensors:
    rowptr, node, length = given["rowptr"], given["start"], case.scalars["length"]
    col = torch.cat([given["col"], node[:1]])  # a dead end at the last node reads one past the edges
    counter = torch.arange(len(node), device=node.device) * length
    path = [node]
    for step in range(length):
        first = rowptr[node]
        degree = rowptr[node + 1] - first
        node = torch.where(
            degree > 0, col[first + draw(case.scalars["seed"], counter + step) % degree.clamp(min=1)], node
        )
        path.append(node)
    return {"walks": torch.stack(path, dim=1)}


def scatter(case: Case, given: Tensors) -> Tensors:
    if not hasattr(torch.Tensor, "scatter_reduce_"):
        raise Skip("torch has no scatter_reduce before 1.12")
    src, index, count, segments = given["src"], given["index"], case.scalars["count"], case.scalars["segments"]
    reduction = "amax" if case.scalars["sign"] > 0 else "amin"
    values = src.new_zeros(segments).scatter_reduce_(0, index, src, reduction, include_self=False)
    # As floats, which are exact at this size: on a GPU, torch 1.12 cannot reduce integers.
    positions = torch.arange(count, device=src.device).masked_fill(src != values[index], count).float()
    return {
        "values": values,
        "arg": src.new_full((segments,), count).scatter_reduce_(0, index, positions, "amin").long(),
    }


def fps(case: Case, given: Tensors) -> Tensors:
    points, ptr, out_ptr = given["points"].view(-1, 3), case.inputs["ptr"], case.inputs["out_ptr"]
    picked = []
    for number in range(case.scalars["clouds"]):
        cloud, last = points[ptr[number] : ptr[number + 1]], given["start"][number : number + 1]
        nearest = torch.full_like(cloud[:, 0], float("inf"))
        for _ in range(out_ptr[number], out_ptr[number + 1]):
            picked.append(last + ptr[number])
            gap = cloud - cloud[last]
            nearest = torch.min(nearest, (gap * gap).sum(dim=1))
            last = (nearest == nearest.max()).nonzero()[0]
    return {"picked": torch.cat(picked)}


EXACT = True  # these follow our kernels step by step
PROBES = {
    "random_walk": Probe(RANDOM_WALK, random_walk),
    "scatter_max": Probe(SCATTER_MAX, scatter),
    "scatter_min": Probe(SCATTER_MIN, scatter),
    "fps": Probe(FPS, fps),
    "matmul": Probe(Seeded(answers.matmul), training.matmul(torch.float32)),
    "matmul_half": Probe(Seeded(answers.matmul), training.matmul(torch.float16)),
    "matmul_bfloat16": Probe(Seeded(answers.matmul), training.matmul(torch.bfloat16)),
    "backward": Probe(Seeded(answers.backward), training.backward),
    "convolution": Probe(Seeded(answers.convolution), training.convolution),
    "convolution_backward": Probe(Seeded(answers.convolution_backward), training.convolution_backward),
    "attention_without_cudnn": Probe(Seeded(answers.attention), training.attention_without_cudnn),
    "attention": Probe(Seeded(answers.attention), training.attention),
    "sparse_matmul": Probe(Seeded(answers.sparse_matmul), training.sparse_matmul),
    "fft": Probe(Seeded(answers.fft), training.fft),
    "solve": Probe(Seeded(answers.solve), training.solve),
    "triton": Probe(Seeded(answers.row_sums), compiled.triton),
    "compile": Probe(Seeded(answers.row_sums), compiled.torch_compile),
}
