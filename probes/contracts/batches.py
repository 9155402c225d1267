"""Whether batching moved each graph's edges as far as it moved the graph's nodes."""

from __future__ import annotations

import torch

from .containers import Container, StoreKey
from .edges import EdgeList, find_ends, is_edge_field
from .extremes import fit
from .graphs import OUT_OF_RANGE, is_edge_list
from .nodes import NodeSet
from .problem import Problem, Problems, is_dense

_ADVICE = (
    "Define __inc__ in the graphs' class, so that it gives each row its own node count, as in "
    "torch.tensor([[len(self.x_s)], [len(self.x_t)]])."
)


def has_edges_in_place(batch: Container) -> bool:
    """Whether each edge has both ends in its own graph. It is quick, and says no for any unusual layout."""
    for key, store in batch.stores.items():
        names = [*filter(is_edge_field, store.fields)]
        if names and (names != ["edge_index"] or not _stays_in_its_graphs(batch, key)):
            return False
    return True


def _stays_in_its_graphs(batch: Container, key: StoreKey) -> bool:
    store, ends = batch.stores[key], find_ends(batch, key, "edge_index")
    edges, cuts = store.fields["edge_index"], store.cuts.get("edge_index")
    if not (is_dense(edges) and is_dense(cuts)) or edges.dtype != torch.int64 or edges.shape[:-1] != (2,):
        return False
    graph_of_edge = torch.repeat_interleave(cuts.diff()).to(edges.device)
    if ends.bipartite:
        return _are_in(edges[0], ends.sources, graph_of_edge) and _are_in(edges[1], ends.targets, graph_of_edge)
    return _are_in(edges.reshape(-1), ends.sources, torch.cat([graph_of_edge, graph_of_edge]))


def _are_in(ids: torch.Tensor, nodes: NodeSet, graphs: torch.Tensor) -> bool:
    """Whether each of these nodes is in the graph that `graphs` has in the same place."""
    graph_of_node = nodes.store.fields.get("batch")
    if nodes.suffix or not is_dense(graph_of_node) or not fit(ids, 0, graph_of_node.numel() - 1):
        return False
    return bool(torch.equal(graph_of_node.index_select(0, ids), graphs))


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
