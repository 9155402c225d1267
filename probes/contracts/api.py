"""All that a library's `contracts.py` and `watch.py` may import of envdoctor. `interface.py` says what they define."""

from ..loading.tables import NotNumbers, Table
from ..plurals import count
from . import boxes, calls, features, graphs, labels, lengths, points, scans
from .containers import NO_FIELDS, Container, Fields, Store, StoreKey
from .edges import check_edges
from .graphs import NodeCounts
from .interface import (
    WHOLE_GRAPH,
    Arguments,
    Batching,
    Call,
    Check,
    DataFile,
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
from .values import from_list, shape_of

__all__ = [
    "NO_FIELDS", "WHOLE_GRAPH", "Arguments", "Batching", "Call", "Check", "Container", "DataFile", "Field", "Fields",
    "Key", "Layers", "Layouts", "ModuleCall", "NodeCounts", "NotNumbers", "Parameter", "Problem", "Problems",
    "Recognised", "SparseLayout", "Store", "StoreKey", "Table", "Watch", "as_warnings", "boxes", "calls", "check_edges",
    "count", "features", "from_list", "graphs", "in_range", "is_dense", "labels", "lengths", "points", "scans",
    "shape_of", "within",
]  # fmt: skip
