"""What happens as a module is entered and left: find the inputs that have contracts, and check each only once."""

from __future__ import annotations

import weakref
from types import FunctionType
from typing import Any

import torch

from ..contracts import graphs, points, pyg, sparse
from ..contracts.problem import Problems, is_dense, within
from . import alarm, modules
from .modules import Arguments, Role
from .tracing import readable

_passed: dict[Any, tuple[Any, int]] = {}
#: A batch that was invalid when it was made. It is reported if it still is when a module is next called.
_suspects: list[Any] = []


def _is_new(tensor: Any, *context: Any) -> bool:
    """False if this very tensor, unchanged, has been checked in this context, or if its values cannot be read."""
    key = id(tensor), context
    known = _passed.get(key)
    seen = known is not None and known[0]() is tensor
    if not seen and not readable(tensor):
        return False
    version = 0 if getattr(tensor, "is_inference", bool)() else tensor._version
    if known and seen and (known[1] == version or not readable(tensor)):
        return False
    _passed[key] = weakref.ref(tensor, lambda _: _passed.pop(key, None)), version
    return True


def _describe(module: Any) -> str:
    text = repr(module)
    return text if "\n" not in text and len(text) <= 120 else type(module).__name__


def _check(problems: Problems, module: Any, value: Any) -> None:
    """`value` is what to save on an error, or a function that gives it."""
    alarm.checked += 1
    found = list(problems)
    if found:
        alarm.raise_for(found, _describe(module), value() if isinstance(value, FunctionType) else value)


def enter(module: Any, role: Role, args: tuple[Any, ...], kwargs: Arguments, compiled: bool = False) -> Any:
    """Returns the sparse tensor that enters, if one does."""
    given, entering = {**dict(zip(role.parameters, args)), **kwargs}, None
    if _suspects:
        batch = _suspects.pop()
        _check(pyg.edges(pyg.as_graph(batch) or pyg.Graph({}, {}, {})), module, batch)
    edge_index = given.get("edge_index")
    if is_dense(edge_index) and edge_index.dim():
        sizes = modules.edge_sizes(module, given)
        if _is_new(edge_index, role.passes_messages or type(module), sizes):
            _check(modules.edges(module, given, role, sizes, compiled), module, lambda: {**_kept(given), "size": sizes})
        vector = given.get("batch")
        if is_dense(vector) and vector.shape == sizes[:1] == sizes[1:] and _is_new(edge_index, "graph"):
            _check(modules.suspect(graphs.crossing("edge_index", edge_index, vector, vector)), module, None)
    for name, value in given.items():
        if is_dense(value) and name in modules.NAMED and _is_new(value, name):
            _check(
                modules.named_tensor(name, value, module, given), module, {**_kept(given), "training": module.training}
            )
    for value in (*args, *kwargs.values()):
        if isinstance(value, (torch.Tensor, str, int, float, type(None))):
            continue
        if isinstance(value, dict):
            _dictionary(value, module)
        elif (sites := sparse.coordinates(value)) is not None:
            entering = value
            if role.sparse_layer and _is_new(sites):
                _check(sparse.tensor(value), module, bare(value))
        else:
            _container(value, module)
    if type(module).__name__ in ("HeteroConv", "HGTConv", "HANConv"):
        _by_type(module, given, args)
    return entering


def note_batches(value: Any) -> None:
    """Check what a loader or Batch.from_data_list has just made, while it is known which graph each edge is from."""
    for batch in value if isinstance(value, (tuple, list)) else value.values() if isinstance(value, dict) else [value]:
        graph = pyg.as_graph(batch) if pyg.is_batch(batch) else None
        if graph and _any_new(graph, ("edge_index",)) and any(each.severity == "error" for each in pyg.edges(graph)):
            _suspects[:] = [batch]


def _any_new(graph: pyg.Graph, names: tuple[str, ...]) -> bool:
    tensors = [fields[name] for fields in graph.stores.values() for name in names if is_dense(fields.get(name))]
    return sum(_is_new(tensor, "graph") for tensor in tensors) > 0 and all(map(readable, tensors))


def _kept(given: Arguments) -> Arguments:
    return {name: value.detach() for name, value in given.items() if is_dense(value)}


def bare(tensor: Any) -> Arguments:
    """A sparse tensor without its caches, which cannot be saved."""
    state = vars(tensor)
    kept = {name: state[name] for name in ("coords", "indices", "spatial_shape", "batch_size") if name in state}
    return {**kept, "feats": state["feats"].detach()} if "feats" in state else kept


def _container(value: Any, module: Any) -> None:
    graph = pyg.as_graph(value) if pyg.is_data(value) else None
    if graph and _any_new(graph, ("edge_index", "pos")):
        _check(modules.graph(graph), module, value)


def _dictionary(batch: dict[Any, Any], module: Any) -> None:
    """As OpenPCDet passes a batch from module to module."""
    boxes, cloud = batch.get("gt_boxes"), batch.get("points")
    if is_dense(boxes) and _is_new(boxes, "gt_boxes"):
        _check(
            modules.ground_truth(module, boxes),
            module,
            {"gt_boxes": boxes, "training": module.training, "num_class": modules.class_count(module)},
        )
    if is_dense(cloud) and _is_new(cloud, "points"):
        _check(points.cloud("points", cloud, may_be_empty=True), module, {"points": cloud})


def _by_type(module: Any, given: Arguments, args: tuple[Any, ...]) -> None:
    """A heterogeneous graph, as dicts of features by node type and of edges by edge type."""
    dictionaries = [value for value in (*args, *given.values()) if isinstance(value, dict) and value]
    edges = next((each for each in dictionaries if all(isinstance(key, tuple) and len(key) == 3 for key in each)), None)
    if not edges:
        return
    nodes = dictionaries[0]
    for kind, edge_index in edges.items():
        sizes = [len(nodes[end]) if is_dense(nodes.get(end)) else None for end in (kind[0], kind[-1])]
        if is_dense(edge_index) and _is_new(edge_index, *sizes):
            saved = {"edge_index": edge_index, "size": sizes}
            _check(
                within(str(kind), graphs.edge_range("edge_index", edge_index, sizes[0], sizes[1], kind[0] != kind[-1])),
                module,
                saved,
            )


def leave(module: Any, entered: Any, before: Any, result: Any) -> None:
    after = sparse.coordinates(result)
    if after is not None and after is not before:
        if modules.role_of(module).sparse_layer:
            _is_new(after)  # a layer's own output needs no check by the next
        _check(modules.emptied(before, result), module, entered)
