"""Scatter max and min. The first position wins a tie; an empty segment gives 0 and the position len(src)."""

from __future__ import annotations

import random
from typing import Sequence

from .case import Case, Launch, Op, Outputs, floats, ints, over

MAX, MIN = 1, -1


def reference(src: Sequence[float], index: Sequence[int], segments: int, sign: int) -> tuple[list[float], list[int]]:
    empty = len(src)
    values, arg = [0.0] * segments, [empty] * segments
    for position, (value, segment) in enumerate(zip(src, index)):
        if arg[segment] == empty or sign * value > sign * values[segment]:
            values[segment], arg[segment] = value, position
    return values, arg


class Scatter(Op):
    def __init__(self, sign: int) -> None:
        self.sign = sign

    def make_case(self, name: str, src: Sequence[float], index: Sequence[int], segments: int) -> Case:
        values, arg = reference(src, index, segments, self.sign)
        scalars = {"count": len(src), "segments": segments, "sign": self.sign}
        return Case(
            name, {"src": floats(src), "index": ints(index)}, scalars, {"values": floats(values), "arg": ints(arg)}
        )

    def make_cases(self) -> list[Case]:
        spread = [7 * position % 5 for position in range(37)]
        return [
            self.make_case("five values", [3, 7, -5, -2, 4], [0, 0, 1, 1, 3], 4),
            self.make_case("all negative", [-1 - 11 * position % 37 for position in range(37)], spread, 5),
            self.make_case("all positive", [1 + 11 * position % 37 for position in range(37)], spread, 5),
            self.make_case("ties and empty segments", [2, 2, -1, -1, 2, -1, 0, 0], [1, 1, 1, 1, 4, 4, 6, 6], 9),
            self.variant(0),
        ]

    def variant(self, seed: int) -> Case:
        rng, count = random.Random(seed), 10007
        src = rng.choices(range(-4000, 4000), k=count)
        return self.make_case("10,007 values in 61 segments", src, rng.choices(range(61), k=count), 61)

    def launches(self, case: Case) -> list[Launch]:
        count, segments = case.scalars["count"], case.scalars["segments"]
        return [
            over(segments, "scatter_clear", "count segments sign values arg"),
            over(count, "scatter_max" if self.sign == MAX else "scatter_min", "src index count values"),
            over(count, "scatter_locate", "src index count values arg"),
            over(segments, "scatter_finish", "count segments arg values"),
        ]

    def nearest_legal(self, case: Case, actual: Outputs) -> Outputs:
        src, index = case.inputs["src"], case.inputs["index"]
        legal = super().nearest_legal(case, actual)
        for segment, position in enumerate(actual["arg"]):
            if position in range(len(src)) and index[position] == segment and src[position] == legal["values"][segment]:
                legal["arg"][segment] = position
        return legal
