"""The contract for the edges of many graphs that are stored end to end, as in a batch or a data set."""

from __future__ import annotations

from typing import NamedTuple, Optional

import torch

from ..plurals import count
from .graphs import OUT_OF_RANGE, NodeCounts, edge_range
from .problem import Problem, Problems, bounds, within

_EDGES_AT_A_TIME = 1 << 20  # roughly; it keeps the memory small
_MOST_NAMED = 3


class Partition(NamedTuple):
    cuts: torch.Tensor  # graph g has the edges from cuts[g] to cuts[g + 1]
    sources: Optional[torch.Tensor]  # each graph's node count, if known
    targets: Optional[torch.Tensor]
    offsets: Optional[torch.Tensor]  # [2, graphs]: what batching added
    bipartite: bool


def edges_by_graph(name: str, edges: torch.Tensor, partition: Partition) -> Problems:
    """`edges` must be an edge list, with at least one edge."""
    graphs = len(partition.cuts) - 1
    step = max(1, graphs * _EDGES_AT_A_TIME // edges.shape[1])
    invalid: set[int] = set()
    for start in range(0, graphs, step):
        for row in (0, 1):
            invalid.update(_invalid_graphs(edges, row, partition, slice(start, min(graphs, start + step))))
    for graph in sorted(invalid)[:_MOST_NAMED]:
        yield from within(f"graph {graph}", _one_graph(name, edges, partition, graph))
    if len(invalid) > _MOST_NAMED:
        yield Problem(OUT_OF_RANGE, f"{len(invalid):,} of {count(graphs, 'graph')} have such an edge")


def _invalid_graphs(edges: torch.Tensor, row: int, partition: Partition, graphs: slice) -> list[int]:
    """Those of `graphs` that have a node out of range in this row."""
    cuts = partition.cuts[graphs.start : graphs.stop + 1].to(edges.device)
    sizes = cuts.diff()
    limits = partition.targets if row else partition.sources
    nodes = edges[row, int(cuts[0]) : int(cuts[-1])]
    if partition.offsets is not None:
        nodes = nodes - partition.offsets[row, graphs].to(edges.device).repeat_interleave(sizes)
    if not nodes.numel():
        return []
    low, high = bounds(nodes)
    if low >= 0 and (limits is None or high < int(limits[graphs].min())):
        return []
    wrong = nodes < 0
    if limits is not None:
        wrong |= nodes >= limits[graphs].to(edges.device).repeat_interleave(sizes)
    found = torch.bucketize(wrong.nonzero()[:, 0], cuts[1:] - cuts[0], right=True)
    return list((found.unique() + graphs.start).tolist())


def _one_graph(name: str, edges: torch.Tensor, partition: Partition, graph: int) -> Problems:
    own = edges[:, int(partition.cuts[graph]) : int(partition.cuts[graph + 1])]
    if partition.offsets is not None:
        own = own - partition.offsets[:, graph, None].to(edges.device)
    sources = None if partition.sources is None else int(partition.sources[graph])
    targets = None if partition.targets is None else int(partition.targets[graph])
    return edge_range(name, own, NodeCounts(sources, targets, partition.bipartite))
