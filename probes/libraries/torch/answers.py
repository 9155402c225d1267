"""Cases for the operations that training uses, with answers worked out in plain Python.

Inputs are small integers, which every floating-point type holds exactly, TF32 included. Where an operation only
multiplies and adds them, every partial sum is such an integer too, so the answer is exact in any order of summation.
Each other case says where its tolerance comes from. Matrices are flat, row after row.
"""

from __future__ import annotations

import cmath
import itertools
import math
import operator
import random
from typing import Callable, Iterator, Sequence

from ...ops.case import Case, Op, floats, ints


class Seeded(Op):
    """An operation whose inputs are drawn at random, so that the repeats of --deep get new ones."""

    def __init__(self, make: Callable[[random.Random], Case]) -> None:
        self.make = make

    def make_cases(self) -> list[Case]:
        return [self.variant(0)]

    def variant(self, seed: int) -> Case:
        return self.make(random.Random(seed))


def _integers(rng: random.Random, count: int, largest: int) -> list[int]:
    return rng.choices(range(-largest, largest + 1), k=count)


def _rows(matrix: Sequence[int], width: int) -> list[Sequence[int]]:
    return [matrix[first : first + width] for first in range(0, len(matrix), width)]


def _transposed(matrix: Sequence[int], width: int) -> list[int]:
    return [value for column in range(width) for value in matrix[column::width]]


def _product(left: Sequence[int], right: Sequence[int], inner: int) -> list[int]:
    width = len(right) // inner
    columns = [right[column::width] for column in range(width)]
    return [sum(map(operator.mul, row, column)) for row in _rows(left, inner) for column in columns]


#: Multiples of 8, as tensor cores want. No sum passes INNER * 2 * 2 + 2, and bfloat16 holds every integer up to 256.
ROWS, INNER, COLUMNS = 24, 48, 32


def matmul(rng: random.Random) -> Case:
    left, right = _integers(rng, ROWS * INNER, 2), _integers(rng, INNER * COLUMNS, 2)
    bias, product = _integers(rng, COLUMNS, 2), _product(left, right, INNER)
    return Case(
        f"{ROWS}x{INNER} by {INNER}x{COLUMNS}",
        {"left": floats(left), "right": floats(right), "bias": floats(bias)},
        {},
        {"products": floats(product), "products with bias": floats(map(operator.add, product, bias * ROWS))},
    )


def backward(rng: random.Random) -> Case:
    """The gradients of sum(relu(left @ right) * weights)."""
    left, right = _integers(rng, ROWS * INNER, 2), _integers(rng, INNER * COLUMNS, 2)
    weights = _integers(rng, ROWS * COLUMNS, 2)
    passed_back = [weight if value > 0 else 0 for weight, value in zip(weights, _product(left, right, INNER))]
    return Case(
        "a product and a ReLU",
        {"left": floats(left), "right": floats(right), "weights": floats(weights)},
        {},
        {
            "input gradients": floats(_product(passed_back, _transposed(right, COLUMNS), COLUMNS)),
            "weight gradients": floats(_product(_transposed(left, INNER), passed_back, ROWS)),
        },
    )


def sparse_matmul(rng: random.Random) -> Case:
    places = sorted(rng.sample(range(ROWS * INNER), 100))
    values, right = rng.choices([-2, -1, 1, 2], k=len(places)), _integers(rng, INNER * COLUMNS, 2)
    stored = dict(zip(places, values))
    left = [stored.get(place, 0) for place in range(ROWS * INNER)]
    indices = [place // INNER for place in places] + [place % INNER for place in places]
    return Case(
        f"{len(places)} entries in {ROWS}x{INNER}",
        {"indices": ints(indices), "values": floats(values), "right": floats(right)},
        {},
        {"products": floats(_product(left, right, INNER))},
    )


IMAGES, CHANNELS, SIDE = 2, 8, 6
PIXELS, FILTER_VALUES = IMAGES * CHANNELS * SIDE * SIDE, CHANNELS * CHANNELS * 3 * 3
#: cuDNN may choose Winograd's algorithm or an FFT, and neither is exact. The coarsest, Winograd on 4x4 tiles in TF32,
#: is off by under 0.1 on inputs of -1, 0 and 1. A term that is lost or misplaced changes an answer by at least 1.
CONVOLUTION_TOLERANCE = 0.4


def _convolution_terms() -> Iterator[tuple[int, int, int]]:
    """The positions in the output, the input and the filters, of each term of a 3x3 convolution with padding 1."""
    along_a_side = [(at, at + tap - 1, tap) for at in range(SIDE) for tap in range(3) if 0 <= at + tap - 1 < SIDE]
    in_a_plane = [
        (y * SIDE + x, from_y * SIDE + from_x, tap_y * 3 + tap_x)
        for (y, from_y, tap_y), (x, from_x, tap_x) in itertools.product(along_a_side, repeat=2)
    ]
    for image, out_channel, in_channel in itertools.product(range(IMAGES), range(CHANNELS), range(CHANNELS)):
        out_plane = (image * CHANNELS + out_channel) * SIDE * SIDE
        in_plane = (image * CHANNELS + in_channel) * SIDE * SIDE
        kernel = (out_channel * CHANNELS + in_channel) * 3 * 3
        for at, source, tap in in_a_plane:
            yield out_plane + at, in_plane + source, kernel + tap


def convolution(rng: random.Random) -> Case:
    images, filters, result = _integers(rng, PIXELS, 1), _integers(rng, FILTER_VALUES, 1), [0] * PIXELS
    for at, source, tap in _convolution_terms():
        result[at] += images[source] * filters[tap]
    inputs = {"images": floats(images), "filters": floats(filters)}
    return Case("3x3 filters", inputs, {}, {"pixels": floats(result)}, absolute=CONVOLUTION_TOLERANCE)


def convolution_backward(rng: random.Random) -> Case:
    """The gradients of sum(convolution * weights)."""
    images, filters, weights = _integers(rng, PIXELS, 1), _integers(rng, FILTER_VALUES, 1), _integers(rng, PIXELS, 1)
    of_images, of_filters = [0] * PIXELS, [0] * FILTER_VALUES
    for at, source, tap in _convolution_terms():
        of_images[source] += weights[at] * filters[tap]
        of_filters[tap] += weights[at] * images[source]
    return Case(
        "3x3 filters",
        {"images": floats(images), "filters": floats(filters), "weights": floats(weights)},
        {},
        {"input gradients": floats(of_images), "weight gradients": floats(of_filters)},
        absolute=CONVOLUTION_TOLERANCE,
    )


#: Sizes that every fused attention kernel takes.
HEADS, TOKENS, FEATURES = 2, 128, 64
#: Each query and key has this value in one feature, and 0 in the rest.
PEAK = 6


def attention(rng: random.Random) -> Case:
    """A query scores PEAK² / √FEATURES with the two keys that share its feature, and 0 with every other."""
    extra_weight = math.exp(PEAK * PEAK / math.sqrt(FEATURES)) - 1
    all_weights = TOKENS + 2 * extra_weight
    asked = rng.choices(range(FEATURES), k=TOKENS)
    offered = rng.sample(range(FEATURES), FEATURES) * 2
    values = _integers(rng, HEADS * TOKENS * FEATURES, 4)
    result = []
    for head in _rows(values, TOKENS * FEATURES):
        rows = _rows(head, FEATURES)
        totals = [sum(column) for column in zip(*rows)]
        for feature in asked:
            first = offered.index(feature)
            matches = map(operator.add, rows[first], rows[first + FEATURES])
            result += [(total + extra_weight * match) / all_weights for total, match in zip(totals, matches)]
    # Half precision rounds by 1 part in 2,000. On the score of 4.5 that moves a weight by up to 0.7%, and so an
    # average of values up to 4 by under 0.02. A wrong key moves it by about 0.3 for each unit of value.
    return Case(
        f"{HEADS} heads of {TOKENS} tokens",
        {"asked": ints(asked), "offered": ints(offered), "values": floats(values)},
        {},
        {"averages": floats(result)},
        absolute=0.05,
    )


SAMPLES = 64


def fft(rng: random.Random) -> Case:
    signals = _integers(rng, 2 * SAMPLES, 4)
    roots = [cmath.exp(-2j * math.pi * step / SAMPLES) for step in range(SAMPLES)]
    parts = []
    for signal in _rows(signals, SAMPLES):
        for frequency in range(SAMPLES // 2 + 1):
            term = sum(value * roots[frequency * at % SAMPLES] for at, value in enumerate(signal))
            parts += [term.real, term.imag]
    # Six stages of float32 rounding, on terms of at most 256, come to 0.0001.
    return Case(f"two signals of {SAMPLES}", {"signals": floats(signals)}, {}, {"terms": floats(parts)}, absolute=0.01)


#: With one matrix of 9 to 64 rows and few right-hand sides, cuSOLVER both factors and solves. Otherwise cuBLAS may.
UNKNOWNS = 16


def solve(rng: random.Random) -> Case:
    """Each row has one dominant entry, in a column of its own, so the solver has to pivot."""
    matrix, solution = _integers(rng, UNKNOWNS * UNKNOWNS, 1), _integers(rng, UNKNOWNS * 2, 4)
    for row, column in enumerate(rng.sample(range(UNKNOWNS), UNKNOWNS)):
        matrix[row * UNKNOWNS + column] = 4 * UNKNOWNS
    # The condition number is under 2. Even TF32, which rounds by 1 part in 2,000, then leaves unknowns of at most 4
    # within about 0.01.
    return Case(
        f"{UNKNOWNS} equations",
        {"matrix": floats(matrix), "sides": floats(_product(matrix, solution, UNKNOWNS))},
        {},
        {"unknowns": floats(solution)},
        absolute=0.1,
    )


def row_sums(rng: random.Random) -> Case:
    """The sum of each row of relu(left * right), which a compiler fuses into one kernel."""
    left, right = _integers(rng, ROWS * INNER, 9), _integers(rng, ROWS * INNER, 9)
    terms = [max(product, 0) for product in map(operator.mul, left, right)]
    sums = map(sum, _rows(terms, INNER))
    return Case(f"{ROWS} rows of {INNER}", {"left": floats(left), "right": floats(right)}, {}, {"sums": floats(sums)})
