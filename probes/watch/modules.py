"""Which contracts hold where tensors enter a module. Only what is certain there may stop a script."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Dict, NamedTuple

import torch

from ..contracts import boxes, graphs, points, pyg, sparse
from ..contracts.problem import Problem, Problems, is_dense
from ..plurals import count

Arguments = Dict[str, Any]
_CLOUDS = ("pos", "xyz", "points")
_NODES = ("x", "h", "pos", "normal")
NAMED = {"batch", "gt_boxes", *_CLOUDS}  # parameters whose names say what they hold


class Role(NamedTuple):
    """What is the same for every call of one class of module."""

    parameters: tuple[str, ...]
    watched: bool  # one of its bare tensors may have a contract
    passes_messages: bool
    sparse_layer: bool


def _is_message_passing(kind: type) -> bool:
    return any(base.__name__ == "MessagePassing" for base in kind.__mro__)


def role_of(module: Any) -> Role:
    return _role(module.__class__)


@functools.lru_cache(maxsize=4096)
def _role(kind: Any) -> Role:
    try:
        signature = list(inspect.signature(kind.forward).parameters.values())[1:]
    except (TypeError, ValueError, AttributeError):
        signature = []
    names = tuple(parameter.name for parameter in signature if parameter.kind != parameter.VAR_POSITIONAL)
    sparse_layer = any(
        base.__module__.startswith(("torchsparse.", "spconv.")) and ("Conv" in base.__name__ or "Pool" in base.__name__)
        for base in kind.__mro__
    )
    return Role(names, "edge_index" in names or not NAMED.isdisjoint(names), _is_message_passing(kind), sparse_layer)


def _nodes(module: Any, features: Any) -> int | None:
    if not is_dense(features) or not features.dim():
        return None
    return int(features.shape[0 if features.dim() <= 2 else getattr(module, "node_dim", 0)])


def edge_sizes(module: Any, given: Arguments) -> tuple[int | None, int | None]:
    """The most sources and targets that the arguments allow for. None where they say nothing."""
    pairs = [
        each for name, each in given.items() if isinstance(each, (tuple, list)) and len(each) == 2 and name in _NODES
    ]
    single = given.get("x", given.get("pos"))
    if pairs:
        sizes = [next(filter(None, (_nodes(module, pair[side]) for pair in pairs)), None) for side in (0, 1)]
    elif type(module).__module__.startswith("torch_geometric.") and role_of(module).passes_messages:
        sizes = [_nodes(module, given.get("pos") if single is None else single)] * 2
    else:
        # In a user's layer, any matrix that is not one of edges may hold nodes, and any number may count them.
        edges = given["edge_index"].shape[-1]
        matrices = [
            (name, each)
            for name, each in given.items()
            if is_dense(each) and each.is_floating_point() and each.dim() > 1
        ]
        counts = [max(each.shape[:-1]) for name, each in matrices if len(each) != edges or name in _NODES]
        numbers = [each for each in given.values() if type(each) is int] if counts else []
        sizes = [max(counts + numbers, default=None)] * 2
    size = given.get("size")
    if isinstance(size, (tuple, list)) and len(size) == 2:
        sizes = [known if stated is None else int(stated) for known, stated in zip(sizes, size)]
    if sizes[0] != sizes[1] and getattr(module, "flow", "") == "target_to_source":
        sizes = [None if None in sizes else max(filter(None, sizes))] * 2  # versions of PyG differ on which is which
    return sizes[0], sizes[1]


def _knows_its_nodes(module: Any, compiled: bool) -> bool:
    """A model may add nodes of its own, or leave the matter to layers that will be checked exactly."""
    inner = list(module.modules())
    tables = any(isinstance(each, (torch.nn.Embedding, torch.nn.EmbeddingBag)) for each in inner)
    return not tables and (compiled or not any(role_of(each).passes_messages for each in inner))


def edges(module: Any, given: Arguments, role: Role, sizes: tuple[int | None, int | None], compiled: bool) -> Problems:
    edge_index = given["edge_index"]
    if role.passes_messages:
        yield from graphs.edge_form("edge_index", edge_index)
    for problem in graphs.edge_range("edge_index", edge_index, *sizes, sizes[0] != sizes[1]):
        # In a hand-written layer, -1 may be padding, and x may have a column for each node.
        columns = getattr(given.get("x"), "shape", [0])[-1]
        plausible = edge_index.min() < 0 or edge_index.max() + 1 == columns
        if role.passes_messages:
            yield problem
        elif not plausible and _knows_its_nodes(module, compiled):
            # With a row for each edge, x may hold the edges' features and not the nodes'.
            yield problem._replace(severity="warning") if sizes[0] == edge_index.shape[1] else problem


def suspect(problems: Problems) -> Problems:
    return (problem._replace(severity="warning") for problem in problems)


def named_tensor(name: str, value: Any, module: Any, given: Arguments) -> Problems:
    """A name is only a hint: `pos` may be an attention bias, and pooling takes a batch vector in any order."""
    if name in _CLOUDS and value.is_floating_point() and value.dim() > 1 and value.shape[-1] <= 8:
        yield from suspect(points.cloud(name, value))
    elif name == "gt_boxes":
        yield from ground_truth(module, value)
    elif name == "batch" and value.dim() == 1 and value.dtype == torch.int64 and {"edge_index", "pos"} & set(given):
        yield from graphs.ascending("data-batch-unsorted", name, value, "warning")


def class_count(module: Any) -> int | None:
    classes = getattr(module, "num_class", None)
    # A head may be class-agnostic, with num_class 1. A detector has the names too.
    return classes if isinstance(classes, int) and (classes > 1 or hasattr(module, "class_names")) else None


def ground_truth(module: Any, value: Any) -> Problems:
    return boxes.ground_truth("gt_boxes", value, module.training, class_count(module))


def graph(value: pyg.Graph) -> Problems:
    """As it is now. A batch was checked graph by graph when it was made, and its edges may have been redrawn since."""
    for problem in pyg.edges(value._replace(cuts={})):
        yield problem._replace(severity="warning") if problem.id == "data-edge-crosses-graphs" else problem
    for fields in value.stores.values():
        if is_dense(fields.get("pos")):
            yield from points.cloud("pos", fields["pos"], may_be_empty=True)


def emptied(before: Any, result: Any) -> Problems:
    after = sparse.coordinates(result)
    if after is not None and len(before) and not len(after):
        spans = [high - low + 1 for low, high in zip(before.min(dim=0)[0].tolist(), before.max(dim=0)[0].tolist())]
        yield Problem(
            "data-sites-vanished", f"{count(len(before), 'site')} in, 0 out; the columns of its input span {spans}"
        )
