"""Random walks on a CSR graph. A walker on a node with no out-edge stays there."""

from __future__ import annotations

import random
from itertools import accumulate, chain
from typing import Any, Sequence

from .case import Case, Launch, Op, Outputs, ints, over

WORD = 0xFFFFFFFF


def draw(seed: int, counter: Any) -> Any:
    """The generator of kernels/random_walk.cu. No product passes 63 bits, so it works on int64 tensors too."""
    x = (seed + counter) & WORD
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & WORD
    x = ((x ^ (x >> 15)) * 0x735A2D97) & WORD
    return x ^ (x >> 15)


def reference(neighbours: Sequence[Sequence[int]], start: Sequence[int], length: int, seed: int) -> list[int]:
    walks = []
    for walker, node in enumerate(start):
        walks.append(node)
        for counter in range(walker * length, (walker + 1) * length):
            choices = neighbours[node]
            if choices:
                node = choices[draw(seed, counter) % len(choices)]
            walks.append(node)
    return walks


def make_case(name: str, neighbours: Sequence[Sequence[int]], start: Sequence[int], length: int, seed: int = 1) -> Case:
    inputs = {
        "rowptr": ints(accumulate(map(len, neighbours), initial=0)),
        "row": ints(node for node, choices in enumerate(neighbours) for _ in choices),
        "col": ints(chain.from_iterable(neighbours)),
        "start": ints(start),
    }
    scalars = {"walkers": len(start), "length": length, "seed": seed, "nodes": len(neighbours)}
    return Case(name, inputs, scalars, {"walks": ints(reference(neighbours, start, length, seed))})


class RandomWalk(Op):
    def make_cases(self) -> list[Case]:
        return [
            make_case("cycle of three", [[1], [2], [0]], [0, 1, 2], 3),
            make_case("dead ends", [[1, 2], [], [3, 4], [], [0, 4], []], [node % 6 for node in range(33)], 5),
            self.variant(0),
        ]

    def variant(self, seed: int) -> Case:
        rng, nodes = random.Random(seed), range(509)
        neighbours = [sorted(set(rng.choices(nodes, k=1 + node % 7))) for node in nodes]
        return make_case("3,331 walkers", neighbours, rng.choices(nodes, k=3331), 3, rng.getrandbits(32))

    def launches(self, case: Case) -> list[Launch]:
        return [over(case.scalars["walkers"], "random_walk", "rowptr col start walkers length seed walks")]

    def nearest_legal(self, case: Case, actual: Outputs) -> Outputs:
        rowptr, col = case.inputs["rowptr"], case.inputs["col"]
        taken, walks = actual["walks"], []
        for node in case.inputs["start"]:
            walks.append(node)
            for _ in range(case.scalars["length"]):
                choices = col[rowptr[node] : rowptr[node + 1]] or [node]
                step = taken[len(walks)]
                node = int(step) if step in choices else choices[0]
                walks.append(node)
        return {"walks": walks}
