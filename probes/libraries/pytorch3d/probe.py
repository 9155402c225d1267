"""PyTorch3D: farthest point sampling."""

from __future__ import annotations

from pytorch3d.ops import sample_farthest_points

from ...api import FPS, Probe, dense_fps

PROBES = {"fps": Probe(FPS, dense_fps(lambda points, samples: sample_farthest_points(points, K=samples)[1]))}
