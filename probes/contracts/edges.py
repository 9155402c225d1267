"""Checks the edge lists of a container against the nodes at their ends."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from ..plurals import count
from . import graphs
from .containers import NO_FIELDS, Container, Fields, Store, StoreKey
from .graphs import NodeCounts
from .nodes import NodeSet, node_count
from .partitions import Partition, edges_by_graph
from .problem import Problem, Problems, as_warnings, is_dense, within

_CANDIDATE_LINKS = ("edge_label_index", "pos_edge_label_index", "neg_edge_label_index")
#: The suffixes of the sources and the targets of a bipartite graph that is kept in one store.
_SIDES = (("_s", "_t"), ("_src", "_dst"))
_SIDE_FEATURES = ("x_s", "x_t", "x_src", "x_dst")
_MISSING_STORE = Store(NO_FIELDS)
_NO_LIMIT = 1 << 62


class Ends(NamedTuple):
    sources: NodeSet
    targets: NodeSet
    bipartite: bool


class EdgeList(NamedTuple):
    name: str
    edges: torch.Tensor  # integers of shape [2, edges], with at least one edge
    store: Store
    ends: Ends
    has_type: bool  # its store is that of an edge type
    in_batch: bool

    def cuts(self) -> torch.Tensor | None:
        """Where each graph's edges begin. None for one graph, or if the number of edges has changed since."""
        cuts = self.store.cuts.get(self.name)
        return cuts if is_dense(cuts) and len(cuts) > 1 and cuts[-1] == self.edges.shape[1] else None

    def offsets(self) -> torch.Tensor | None:
        """What batching added, as [2, graphs]."""
        added = self.store.offsets.get(self.name)
        return added.reshape(len(added), -1).t().expand(2, -1) if is_dense(added) else None


def is_edge_field(name: Any) -> bool:
    if isinstance(name, str) and name.startswith("edge_index"):
        return not name.endswith(("_batch", "_ptr"))
    return name in _CANDIDATE_LINKS


def check_edges(container: Container) -> Problems:
    for key, store in container.stores.items():
        for name, value in store.fields.items():
            if is_edge_field(name) and is_dense(value):
                yield from within(str(key or ""), _check_field(container, key, name))


def _check_field(container: Container, key: StoreKey, name: str) -> Problems:
    store = container.stores[key]
    edges = store.fields[name]
    yield from graphs.edge_form(name, edges)
    if not graphs.is_edge_list(edges):
        return
    if name == "edge_index" and not store.has_hyperedges:
        yield from _check_attributes(store.fields.get("edge_attr"), edges)
    ends = find_ends(container, key, name)
    problems = _check_range(EdgeList(name, edges, store, ends, isinstance(key, tuple), container.is_batch))
    if problems and _other_nodes_would_fit(store.fields, edges):
        yield from as_warnings(problems)
    else:
        yield from problems


def _check_attributes(attributes: Any, edges: torch.Tensor) -> Problems:
    if is_dense(attributes) and attributes.dim() and len(attributes) != edges.shape[1]:
        message = f"edge_attr has {count(len(attributes), 'row')}, but there are {count(edges.shape[1], 'edge')}"
        yield Problem("data-edge-shape", message, "warning")


def find_ends(container: Container, key: StoreKey, name: str) -> Ends:
    if isinstance(key, tuple):
        sources = container.stores.get(key[0], _MISSING_STORE)
        targets = container.stores.get(key[-1], _MISSING_STORE)
        return Ends(NodeSet(sources), NodeSet(targets), bipartite=key[0] != key[-1])
    store = container.stores[key]
    if store.has_hyperedges:
        return Ends(NodeSet(store), NodeSet(store, "_hyperedges"), bipartite=True)
    suffix = name[len("edge_index") :] if name.startswith("edge_index") else ""
    if not suffix and "x" not in store.fields:
        for source, target in _SIDES:
            if "x" + source in store.fields and "x" + target in store.fields:
                return Ends(NodeSet(store, source), NodeSet(store, target), bipartite=True)
    nodes = NodeSet(store, suffix)
    return Ends(nodes, nodes, bipartite=False)


def _node_counts(edge_list: EdgeList) -> NodeCounts:
    size = edge_list.store.fields.get("size")
    if isinstance(size, (tuple, list)) and len(size) == 2:
        sources, targets = (stated if isinstance(stated, int) else None for stated in size)
        return NodeCounts(sources, targets, bipartite=True)
    ends = edge_list.ends
    sources = ends.sources.total()
    targets = ends.targets.total() if ends.bipartite else sources
    return NodeCounts(sources, targets, ends.bipartite)


def _check_range(edge_list: EdgeList) -> list[Problem]:
    """First as one graph. Then graph by graph, which finds more, and names the graph."""
    if _rows_are_offset_apart(edge_list):
        return _check_against_offsets(edge_list)
    nodes, cuts = _node_counts(edge_list), edge_list.cuts()
    problems = list(graphs.edge_range(edge_list.name, edge_list.edges, nodes))

    source_graphs = edge_list.ends.sources.batch_vector(nodes.sources)
    target_graphs = edge_list.ends.targets.batch_vector(nodes.targets)
    if not problems and source_graphs is not None and target_graphs is not None:
        if "label" not in edge_list.name:  # candidate links may be drawn across a batch on purpose
            problems = list(graphs.crossing(edge_list.name, edge_list.edges, source_graphs, target_graphs))
        if not problems and cuts is not None and _batch_keeps_its_edges(edge_list, cuts, source_graphs):
            return []

    if cuts is None:
        return problems
    return _check_each_graph(edge_list, cuts, nodes) or problems


def _batch_keeps_its_edges(edge_list: EdgeList, cuts: torch.Tensor, source_graphs: torch.Tensor) -> bool:
    """Whether each graph of a batch still has its own number of edges, in whatever order they now are."""
    if not edge_list.in_batch:
        return False
    graph_of_edge = source_graphs.index_select(0, edge_list.edges[0].long())
    found = torch.bincount(graph_of_edge, minlength=len(cuts) - 1)
    return bool(torch.equal(found.cpu(), cuts.diff().cpu()))


def _check_each_graph(edge_list: EdgeList, cuts: torch.Tensor, nodes: NodeCounts) -> list[Problem]:
    sources, targets = edge_list.ends.sources.count_by_graph(), edge_list.ends.targets.count_by_graph()
    if edge_list.in_batch:
        for by_graph, total in ((sources, nodes.sources), (targets, nodes.targets)):
            if by_graph is not None and by_graph.sum() != total:
                return []  # nodes were added or removed since batching
    partition = Partition(cuts, sources, targets, edge_list.offsets(), nodes.bipartite)
    return list(edges_by_graph(edge_list.name, edge_list.edges, partition))


def _rows_are_offset_apart(edge_list: EdgeList) -> bool:
    """As by a class of the user's that has two sets of nodes, under names that are not known here."""
    if edge_list.has_type or edge_list.ends.bipartite:
        return False
    added = edge_list.store.offsets.get(edge_list.name)
    return is_dense(added) and added.dim() > 1


def _check_against_offsets(edge_list: EdgeList) -> list[Problem]:
    """The step from one graph's offset to the next is its node count. Nothing gives the last graph's."""
    cuts, offsets = edge_list.cuts(), edge_list.offsets()
    if cuts is None or offsets is None:
        return []
    steps = offsets.diff(dim=1)
    sources, targets = torch.cat([steps, offsets.new_full((2, 1), _NO_LIMIT)], dim=1)
    partition = Partition(cuts, sources, targets, offsets, bipartite=True)
    return list(edges_by_graph(edge_list.name, edge_list.edges, partition))


def _other_nodes_would_fit(fields: Fields, edges: torch.Tensor) -> bool:
    """Nodes may lie along the second axis of x, or be the rows of a matrix under a name that is not known here."""
    if "size" in fields or edges.min() < 0:
        return False
    most = 0
    for key, value in fields.items():
        if not (is_dense(value) and value.is_floating_point()):
            continue
        if key == "x" and value.dim() > 2:
            most = max(most, value.shape[1])
        elif str(key).startswith("x_") and key not in _SIDE_FEATURES and value.dim() > 1:
            most = max(most, len(value))
    return (node_count(fields) or 0) <= int(edges.max()) < most
