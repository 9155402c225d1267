"""All that a probe.py may import, besides torch and its library. Outside envdoctor this is `envdoctor.probes.api`.

Importing a probe.py imports its library. It defines `PROBES`, which has a `Probe` for each operation that its manifest
lists. It may define `DISABLED`, the import names of the back ends that the library has switched off, and
`EXACT = True` if its answers must equal the reference even where the operation allows others.
"""

from .ops import FPS, RANDOM_WALK, SCATTER_MAX, SCATTER_MIN
from .ops.case import Case, Op, floats, ints
from .ops.random_walk import draw
from .ops.worked import NMS, SPARSE_CONV, STRIDED_CONV
from .routes.compared import compared
from .routes.conventions import all_ones, by_site, dense_fps, scatter
from .routes.library import Function, Probe, Tensors
from .worker.protocol import Skip

__all__ = [
    "FPS",
    "NMS",
    "RANDOM_WALK",
    "SCATTER_MAX",
    "SCATTER_MIN",
    "SPARSE_CONV",
    "STRIDED_CONV",
    "Case",
    "Function",
    "Op",
    "Probe",
    "Skip",
    "Tensors",
    "all_ones",
    "by_site",
    "compared",
    "dense_fps",
    "draw",
    "floats",
    "ints",
    "scatter",
]
