"""PyTorch3D: farthest point sampling."""

from __future__ import annotations

from pytorch3d.ops import sample_farthest_points

from ...routes.conventions import dense_fps

FUNCTIONS = {"fps": dense_fps(lambda points, samples: sample_farthest_points(points, K=samples)[1])}
