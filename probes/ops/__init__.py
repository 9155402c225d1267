"""The operations that we have kernels for, by the names that reports give them."""

from __future__ import annotations

from .case import Op
from .fps import Fps
from .random_walk import RandomWalk
from .scatter import MAX, MIN, Scatter

RANDOM_WALK, SCATTER_MAX, SCATTER_MIN, FPS = RandomWalk(), Scatter(MAX), Scatter(MIN), Fps()
OPS: dict[str, Op] = {"random_walk": RANDOM_WALK, "scatter_max": SCATTER_MAX, "scatter_min": SCATTER_MIN, "fps": FPS}
