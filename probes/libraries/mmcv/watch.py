"""What `run` watches of mmcv."""

from ...contracts.api import Watch, calls

WATCH = Watch(calls=(calls.pointnet_fps("mmcv.ops"),))
