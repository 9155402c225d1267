"""Whether batching moved each graph's edges as far as it moved the graph's nodes."""

from __future__ import annotations

from .containers import Container
from .edges import EdgeList, _find_ends, is_edge_field
from .graphs import OUT_OF_RANGE, is_edge_list
from .problem import Problem, Problems, is_dense

_ADVICE = (
    "Define __inc__ in the graphs' class, so that it gives each row its own node count, as in "
    "torch.tensor([[len(self.x_s)], [len(self.x_t)]])."
)


def check_offsets(batch: Container) -> Problems:
    """For an edge list between two sets of nodes in one store, which PyG offsets by num_nodes unless told otherwise."""
    for key, store in batch.stores.items():
        for name, edges in store.fields.items():
            if not is_edge_field(name) or not is_dense(edges) or not is_edge_list(edges):
                continue
            ends = _find_ends(batch, key, name)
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
