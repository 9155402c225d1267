"""Whether batching moved each graph's edges as far as it moved the graph's nodes."""

from __future__ import annotations

import torch

from .containers import Container
from .edges import EdgeList, find_ends, is_edge_field
from .extremes import fit
from .graphs import OUT_OF_RANGE, is_edge_list
from .problem import Problem, Problems, is_dense

_ADVICE = (
    "Define __inc__ in the graphs' class, so that it gives each row its own node count, as in "
    "torch.tensor([[len(self.x_s)], [len(self.x_t)]])."
)


def is_plainly_sound(batch: Container) -> bool:
    """The usual batch, in a few operations: one edge list, each edge of which has both its ends in its own graph."""
    store = batch.stores.get(None)
    if store is None or store.graph_sizes is not None or [*filter(is_edge_field, store.fields)] != ["edge_index"]:
        return False
    edges, graphs, cuts = store.fields["edge_index"], store.fields.get("batch"), store.cuts.get("edge_index")
    if not (is_dense(graphs) and is_dense(cuts) and "x_s" not in store.fields and "x_src" not in store.fields):
        return False
    if edges.dtype != torch.int64 or edges.dim() != 2 or edges.shape[0] != 2 or not fit(edges, 0, graphs.numel() - 1):
        return False
    graph_of_edge = torch.repeat_interleave(cuts.diff()).to(edges.device)
    found = graphs.index_select(0, edges.reshape(-1))
    return bool(torch.equal(found, torch.cat([graph_of_edge, graph_of_edge])))


def check_offsets(batch: Container) -> Problems:
    """For an edge list between two sets of nodes in one store, which PyG offsets by num_nodes unless told otherwise."""
    for key, store in batch.stores.items():
        for name, edges in store.fields.items():
            if not is_edge_field(name) or not is_dense(edges) or not is_edge_list(edges):
                continue
            ends = find_ends(batch, key, name)
            offsets = EdgeList(name, edges, store, ends, has_type=False, in_batch=True).offsets()
            if offsets is None or key is not None or not (ends.sources.suffix or ends.bipartite):
                continue
            for row, nodes in enumerate((ends.sources, ends.targets)):
                sizes = nodes.count_by_graph()
                if sizes is None or len(sizes) != offsets.shape[1]:
                    continue
                starts = sizes.cumsum(0) - sizes
                wrong = (offsets[row].cpu() != starts).nonzero()[:, 0].tolist()
                if wrong:
                    added, start = int(offsets[row, wrong[0]]), int(starts[wrong[0]])
                    message = (
                        f"batching added {added} to {name}[{row}] of the batch's graph {wrong[0]}, whose nodes begin "
                        f"at row {start} of x{nodes.suffix}"
                    )
                    yield Problem(OUT_OF_RANGE, message, advice=_ADVICE)
                    return
