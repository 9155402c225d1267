"""Stands as torch_cluster/__init__.py: right answers that differ from ours as the real library's do.

FAKE_CLUSTER names a fault.
"""

import ctypes
import math
import os
import random
import time

import torch

FAULT = os.environ.get("FAKE_CLUSTER", "")
print("torch_cluster says hello")
os.write(1, b'{"value": "and so does its native code"}\n')
if "FAKE_CLUSTER_LOG" in os.environ:
    with open(os.environ["FAKE_CLUSTER_LOG"], "a") as log:
        log.write("imported\n")
if FAULT == "starts-cuda":
    ctypes.CDLL("libcuda.so.1").cuInit(0)
loaded = False
if FAULT == "stale":
    torch.pretended_cache.contents.view(torch.int64)[:12] = torch.tensor([0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2])


def random_walk(row, col, start, walk_length, num_nodes):
    global loaded
    on_gpu = getattr(torch, "pretended_gpu", None) is not None
    if FAULT == "lazy" and on_gpu:  # its kernel is loaded on first use, and it does not notice if that fails
        loaded = loaded or torch.cuda.mem_get_info()[0] >= 4 << 20
        if not loaded:
            return torch.full((len(start), walk_length + 1), -1)
    if FAULT == "no-room" and on_gpu:  # it swallows torch's own out-of-memory error
        try:
            torch.empty(512, dtype=torch.uint8)
        except RuntimeError:
            return torch.tensor([[-1] * (walk_length + 1)] * len(start))
    if FAULT == "pending" and on_gpu:  # the answer is right, but one of its launches was refused
        torch.pretended_pending_error = "no kernel image is available for execution on the device"
    if FAULT == "stale" and on_gpu and len(start) == 3:  # its kernel never runs, where an earlier one left the answer
        return torch.empty(96, dtype=torch.uint8).view(torch.int64)
    if FAULT == "noop" and torch.pretended_gpu is not None:
        return torch.full((len(start), walk_length + 1), -1)
    if FAULT == "exit":
        os.write(2, b"CUDA kernel failed : invalid device function\n")
        os._exit(255)
    if FAULT == "hang":
        time.sleep(600)
    edges = [[] for _ in range(num_nodes)]
    for source, target in zip(row.tolist(), col.tolist(), strict=True):
        edges[source].append(target)
    walks = [[node] for node in start.tolist()]
    for walk in walks:
        for _ in range(walk_length):
            walk.append(random.choice(edges[walk[-1]] or walk[-1:]))
    return torch.tensor(walks)


def fps(src, batch, ratio, random_start):
    if FAULT == "pressure" and torch.pretended_gpu is not None and torch.cuda.mem_get_info()[0] < 16 << 20:
        raise RuntimeError("Trying to create tensor with negative dimension -4611686018427387000")
    if FAULT == "honest" and torch.pretended_gpu is not None and torch.cuda.mem_get_info()[0] < 16 << 20:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 MiB")
    if FAULT == "stream" and torch.pretended_stream:
        return torch.zeros(0)
    picked = []
    for cloud in batch.unique():
        members = (batch == cloud).nonzero()[:, 0]
        nearest, last = (
            torch.full((len(members),), math.inf, device=src.device),
            random.randrange(len(members)) if random_start else 0,
        )
        for _ in range(math.ceil(len(members) * ratio)):
            picked.append(int(members[last]))
            nearest = nearest.minimum((src[members] - src[members[last]]).square().sum(1))
            last = int((nearest == nearest.max()).nonzero()[-1])  # the last wins a tie, where ours takes the first
    return torch.tensor(picked[1:] if FAULT == "flaky" and random_start else picked)
