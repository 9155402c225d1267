"""All that a library's `contracts.py` and `watch.py` may import of envdoctor. `interface.py` says what they define."""

from ..plurals import count
from . import boxes, calls, graphs, labels, points
from .containers import NO_FIELDS, Container, Fields, Store, StoreKey
from .graphs import NodeCounts
from .interface import (
    WHOLE_GRAPH,
    Arguments,
    Batching,
    Call,
    Check,
    Field,
    Key,
    Layers,
    Layouts,
    ModuleCall,
    Parameter,
    Recognised,
    SparseLayout,
    Watch,
)
from .problem import Problem, Problems, as_warnings, in_range, is_dense, within

__all__ = [
    "NO_FIELDS", "WHOLE_GRAPH", "Arguments", "Batching", "Call", "Check", "Container", "Field", "Fields", "Key",
    "Layers", "Layouts", "ModuleCall", "NodeCounts", "Parameter", "Problem", "Problems", "Recognised", "SparseLayout",
    "Store", "StoreKey", "Watch", "as_warnings", "boxes", "calls", "count", "graphs", "in_range", "is_dense", "labels",
    "points", "within",
]  # fmt: skip
