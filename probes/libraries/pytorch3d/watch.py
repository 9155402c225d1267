"""What `run` watches of PyTorch3D."""

from ...contracts.api import Arguments, Call, Problems, Watch, points


def _fps(given: Arguments) -> Problems:
    return points.cloud("points", given["points"])


WATCH = Watch(calls=(Call("pytorch3d.ops", ("sample_farthest_points",), ("points",), _fps),))
