"""Farthest point sampling over a batch of 3D clouds, in indices into the whole batch. The first point wins a tie.

Portable cases keep clear of what libraries do differently: each cloud has at least 8 points and none near the
origin, squared distances stay under 5e4, and the sampling ratio is a power of two.
"""

from __future__ import annotations

import random
from itertools import accumulate, chain
from typing import Sequence

from .case import Case, Launch, Op, Outputs, floats, ints

THREADS = 128  # FPS_THREADS in kernels/fps.cu
Cloud = Sequence[Sequence[float]]


def reference(cloud: Cloud, start: int, samples: int, prefer: Sequence[int] = ()) -> list[int]:
    """Indices of the samples. Where there is a tie, `prefer` may name the winner for each."""
    picked, nearest = [start], [float("inf")] * len(cloud)
    for sample in range(1, samples):
        x, y, z = cloud[picked[-1]]
        distances = [(a - x) * (a - x) + (b - y) * (b - y) + (c - z) * (c - z) for a, b, c in cloud]
        nearest = [new if new < old else old for new, old in zip(distances, nearest)]
        farthest = max(nearest)
        preferred = prefer[sample] if prefer else -1
        is_tied = preferred in range(len(cloud)) and nearest[preferred] == farthest
        picked.append(preferred if is_tied else nearest.index(farthest))
    return picked


def make_case(name: str, clouds: Sequence[Cloud], every: int, start: Sequence[int] = (), portable: bool = True) -> Case:
    """Sample one point in `every`, rounded up."""
    start = start or [0] * len(clouds)
    counts = [-(-len(cloud) // every) for cloud in clouds]
    ptr = ints(accumulate(map(len, clouds), initial=0))
    picked = [
        first + point
        for cloud, begin, count, first in zip(clouds, start, counts, ptr)
        for point in reference(cloud, begin, count)
    ]
    points = floats(chain.from_iterable(chain.from_iterable(clouds)))
    inputs = {"points": points, "ptr": ptr, "out_ptr": ints(accumulate(counts, initial=0)), "start": ints(start)}
    return Case(name, inputs, {"clouds": len(clouds), "every": every}, {"picked": ints(picked)}, portable)


def _scattered(rng: random.Random, size: int) -> Cloud:
    return list(zip(*(rng.choices(range(1, 121), k=size) for _ in "xyz")))


class Fps(Op):
    def make_cases(self) -> list[Case]:
        rng = random.Random(0)
        line = [(x, 0, 0) for x in (1, 32, 4, 128, 8, 2, 64, 16)]
        lattice = [(x, y, z) for x in (1, 2, 3) for y in (1, 2, 3) for z in (1, 2, 3)]
        return [
            make_case("two rows of eight points", [line, line], 2),
            make_case("ties", [lattice], 4),
            make_case("ragged batch", [_scattered(rng, size) for size in (9, 33, 8)], 8),
            make_case("one point, and repeated points", [[(5, 5, 5)], [(7, 7, 7)] * 3], 1, [0, 2], portable=False),
            self.variant(0),
        ]

    def variant(self, seed: int) -> Case:
        """Seed 0 starts each cloud at its first point, and any other at a random one."""
        rng, sizes = random.Random(seed), (131, 301, 255, 129, 517, 197, 383)
        start = [rng.randrange(size) if seed else 0 for size in sizes]
        return make_case("7 clouds of up to 517 points", [_scattered(rng, size) for size in sizes], 64, start)

    def launches(self, case: Case) -> list[Launch]:
        grid = min(5, case.scalars["clouds"])
        return [Launch("fps", grid, THREADS, "points ptr out_ptr start clouds nearest picked")]

    def workspace(self, case: Case) -> dict[str, int]:
        return {"nearest": 4 * case.inputs["ptr"][-1]}

    def nearest_legal(self, case: Case, actual: Outputs) -> Outputs:
        flat, ptr, out_ptr = case.inputs["points"], case.inputs["ptr"], case.inputs["out_ptr"]
        points = list(zip(flat[0::3], flat[1::3], flat[2::3]))
        legal: list[int] = []
        for first, end, slot, slot_end in zip(ptr, ptr[1:], out_ptr, out_ptr[1:]):
            theirs = [point - first for point in actual["picked"][slot:slot_end]]
            start = theirs[0] if any(case.inputs["start"]) and theirs[0] in range(end - first) else 0
            legal += [first + point for point in reference(points[first:end], start, len(theirs), theirs)]
        return {"picked": legal}
