"""What `run` watches of pointnet2_ops."""

from ...contracts.api import Watch, calls

WATCH = Watch(calls=(calls.pointnet_fps("pointnet2_ops.pointnet2_utils"),))
