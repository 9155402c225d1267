"""What `run` watches of pyg-lib."""

from ...contracts.api import Call, Watch, calls

_SCATTER_PARAMETERS = ("src", "index", "dim", "out", "dim_size")

WATCH = Watch(
    calls=(
        Call("pyg_lib.ops", ("fps",), ("src", "ptr"), calls.fps, calls.keep_cloud),
        Call("pyg_lib.ops", ("scatter_max", "scatter_min"), _SCATTER_PARAMETERS, calls.scatter, calls.keep_scatter),
        Call("pyg_lib.sampler", ("random_walk",), ("rowptr", "col", "seed"), calls.random_walk),
    )
)
