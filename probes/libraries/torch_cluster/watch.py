"""What `run` watches of torch_cluster."""

from ...contracts.api import Call, Watch, calls

_FPS_PARAMETERS = ("src", "batch", "ratio", "random_start", "batch_size", "ptr")
_WALK_PARAMETERS = ("row", "col", "start", "walk_length", "p", "q", "coalesced", "num_nodes")

WATCH = Watch(
    calls=(
        Call("torch_cluster", ("fps",), _FPS_PARAMETERS, calls.fps, calls.keep_cloud),
        Call("torch_cluster", ("random_walk",), _WALK_PARAMETERS, calls.random_walk),
        *calls.neighbour_searches("torch_cluster"),
    )
)
