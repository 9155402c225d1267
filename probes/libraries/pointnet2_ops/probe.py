"""pointnet2_ops: farthest point sampling."""

from __future__ import annotations

from pointnet2_ops.pointnet2_utils import furthest_point_sample

from ...api import FPS, Probe, dense_fps

PROBES = {"fps": Probe(FPS, dense_fps(furthest_point_sample))}
